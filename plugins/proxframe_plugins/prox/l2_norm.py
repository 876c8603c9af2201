from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, Prox, Vector
from proxframe_plugins.prox.norms import mark_all, nearest_norm_slope, norm, ratio, shrink_norm


@dataclass(frozen=True)
class L2Norm(Prox):
    """g(x) = alpha * |x|_2, not squared."""

    name = "l2-norm"
    alpha: NonNegative = 1.0

    @njit
    def value(self, x: Vector) -> float:
        return self.alpha * norm(x)

    @njit
    def prox(self, x: Vector, step: float) -> None:
        shrink_norm(x, step * self.alpha)

    @njit
    def subgradient(self, x: Vector, v: Vector) -> None:
        nearest_norm_slope(x, v, self.alpha)

    @njit
    def dual_norm(self, v: Vector) -> float:
        return ratio(norm(v), self.alpha)

    @njit
    def mark_unbounded(self, out: Vector) -> None:
        mark_all(out, self.alpha == 0.0)
