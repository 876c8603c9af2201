from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, Share, Vector
from proxframe.maths import entry, soft_threshold
from proxframe_plugins.prox.bounded import Bounded, Weights


@dataclass(frozen=True)
class ElasticNet(Bounded):
    """g(x) = alpha * sum w_j (l1_ratio |x_j| + (1 - l1_ratio) x_j^2 / 2) for lower <= x <= upper.

    The weights w default to 1.
    """

    name = "elastic-net"
    alpha: NonNegative = 1.0
    l1_ratio: Share = 0.5
    weights: Weights | None = None

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return self.l1_ratio == 0 and self.lower is None and self.upper is None

    @property
    def strong_convexity(self) -> float | Vector:  # type: ignore[override]
        return self.alpha * (1.0 - self.l1_ratio) * (1.0 if self.weights is None else self.weights)

    @njit
    def strengths_at(self, j: int) -> tuple[float, float]:
        """Of the l1 and the l2 term."""
        strength = self.alpha * entry(self.weights, j, 1.0)
        return strength * self.l1_ratio, strength * (1.0 - self.l1_ratio)

    @njit
    def value_at(self, x: float, j: int) -> float:
        l1, l2 = self.strengths_at(j)
        return l1 * abs(x) + 0.5 * l2 * x * x + self.barrier_at(x, j)

    @njit
    def prox_at(self, x: float, step: float, j: int) -> float:
        l1, l2 = self.strengths_at(j)
        return self.clip_at(soft_threshold(x, step * l1) / (1.0 + step * l2), j)

    @njit
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        l1, l2 = self.strengths_at(j)
        return self.nearest_slope_at(x, v, l2 * x, l1, j)
