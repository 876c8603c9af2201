import math
from dataclasses import dataclass

import numpy as np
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
        self.keep_largest(x, x)

    def pool(self, curvatures: Vector) -> Vector:
        return curvatures

    @njit
    def scaled_prox(self, x: Vector, step: float, scales: Vector) -> None:
        """It keeps the entries that would cost most to drop, so the columns' units do not decide."""
        sizes = np.empty(x.size)
        for j in range(x.size):
            sizes[j] = x[j] / math.sqrt(scales[j])
        self.keep_largest(x, sizes)

    @njit
    def keep_largest(self, x: Vector, sizes: Vector) -> None:
        least, ties = kth_magnitude(sizes, self.k)
        for j in range(x.size):
            size = abs(sizes[j])
            ties -= size == least
            x[j] = 0.0 if (size < least) | ((size == least) & (ties < 0)) else x[j]
