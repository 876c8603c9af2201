from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, SeparableProx
from proxframe.maths import clip, soft_threshold


# If g is not a sum over coordinates, subclass Prox instead, with value(x) and prox(x, step) in place.
@dataclass(frozen=True)
class Template(SeparableProx):
    """g(x) = alpha * sum max(|x_j| - free, 0), a lasso that leaves small coefficients alone."""

    name = "template"
    convex = True

    alpha: NonNegative = 0.1
    free: NonNegative = 0.5

    @njit
    def value_at(self, x: float, j: int) -> float:
        return self.alpha * max(abs(x) - self.free, 0.0)

    @njit
    def prox_at(self, x: float, step: float, j: int) -> float:
        """argmin_u value_at(u) + (u - x)^2 / (2 step)"""
        kept = clip(x, -self.free, self.free)
        return kept + soft_threshold(x - kept, step * self.alpha)
