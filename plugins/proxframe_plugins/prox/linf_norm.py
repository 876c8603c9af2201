from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, Prox, Vector
from proxframe.maths import clip
from proxframe_plugins.prox.norms import absolute_sum, largest_magnitude, mark_all, ratio
from proxframe_plugins.prox.selection import water_level


@dataclass(frozen=True)
class LInfinityNorm(Prox):
    """g(x) = alpha * max |x_j|."""

    name = "linf-norm"
    alpha: NonNegative = 1.0

    @njit
    def value(self, x: Vector) -> float:
        return self.alpha * largest_magnitude(x)

    @njit
    def prox(self, x: Vector, step: float) -> None:
        if step * self.alpha > 0.0:
            largest, depth = water_level(x, step * self.alpha, True)
            ceiling = max(largest - depth, 0.0)
            for j in range(x.size):
                x[j] = clip(x[j], -ceiling, ceiling) + 0.0

    @njit
    def dual_norm(self, v: Vector) -> float:
        return ratio(absolute_sum(v), self.alpha)

    @njit
    def mark_unbounded(self, out: Vector) -> None:
        mark_all(out, self.alpha == 0.0)
