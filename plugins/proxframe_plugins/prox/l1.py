from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative
from proxframe.maths import entry, soft_threshold
from proxframe_plugins.prox.bounded import Bounded, Weights


@dataclass(frozen=True)
class L1(Bounded):
    """g(x) = alpha * sum w_j |x_j| for lower <= x <= upper, the lasso penalty. The weights w default to 1."""

    name = "l1"
    alpha: NonNegative = 1.0
    weights: Weights | None = None

    @property
    def concave_in_size(self) -> bool:  # type: ignore[override]
        return self.lower is None and self.upper is None

    @njit
    def value_at(self, x: float, j: int) -> float:
        return self.alpha * entry(self.weights, j, 1.0) * abs(x) + self.barrier_at(x, j)

    @njit
    def prox_at(self, x: float, step: float, j: int) -> float:
        return self.clip_at(soft_threshold(x, step * (self.alpha * entry(self.weights, j, 1.0))), j)

    @njit
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        return self.nearest_slope_at(x, v, 0.0, self.alpha * entry(self.weights, j, 1.0), j)
