import math
from dataclasses import dataclass

from numba import njit

from proxframe_plugins.prox.concave import Concave


@dataclass(frozen=True)
class L0(Concave):
    """g(x) = alpha * sum of w_j over the non-zero x_j. It is not convex. The weights w default to 1."""

    name = "l0"

    @njit
    def cost(self, size: float) -> float:
        return 0.0 if size == 0.0 else self.alpha

    @njit
    def slope(self, size: float) -> float:
        return math.inf if size == 0.0 else 0.0

    @njit
    def shrink(self, size: float, step: float) -> float:
        return 0.0 if size * size <= 2.0 * step * self.alpha else size
