import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Count, Prox, Vector
from proxframe_plugins.prox.selection import kth_magnitude


@dataclass(frozen=True)
class TopK(Prox):
    """g(x) = 0 if at most k entries are non-zero, else infinity. It is not convex. Ties go to the earlier entry."""

    name = "top-k"
    convex = False
    k: Count = 1

    @njit
    def value(self, x: Vector) -> float:
        count = 0
        for j in range(x.size):
            count += x[j] != 0.0
        return 0.0 if count <= self.k else math.inf

    @njit
    def prox(self, x: Vector, step: float) -> None:
        least, ties = kth_magnitude(x, self.k)
        for j in range(x.size):
            size = abs(x[j])
            ties -= size == least
            x[j] = 0.0 if (size < least) | ((size == least) & (ties < 0)) else x[j]
