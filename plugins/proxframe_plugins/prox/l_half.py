import math
from dataclasses import dataclass

from numba import njit

from proxframe_plugins.prox.concave import Concave


@dataclass(frozen=True)
class LHalf(Concave):
    """g(x) = alpha * sum w_j sqrt(|x_j|). It is not convex. The weights w default to 1."""

    name = "l-half"

    @njit
    def cost(self, size: float) -> float:
        return self.alpha * math.sqrt(size)

    @njit
    def slope(self, size: float) -> float:
        return 0.5 * self.alpha / math.sqrt(size)

    @njit
    def shrink(self, size: float, step: float) -> float:
        """size * r^2, for the largest root r of r^3 - r + pull. It beats 0 until r^2 has fallen to 2 / 3."""
        pull, r = 0.5 * step * self.alpha / (size * math.sqrt(size)), 1.0
        for _ in range(6):  # Newton's method reaches rounding level; unlike the cosine formula, it vectorises
            r = (2.0 * r * r * r - pull) / (3.0 * r * r - 1.0)
        return size * r * r if pull < math.sqrt(2.0 / 27.0) else 0.0 * size
