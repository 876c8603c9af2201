import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from proxframe.contracts import Positive, Prox, Vector, kernel


@kernel(allocates=True, reorders=False)
def project_on_simplex(x: Vector, total: float) -> None:
    """Replace x by max(x - level, 0), with the level that makes it sum to `total`.

    Michelot's method: the level that would be right if every candidate stayed positive is a lower bound, so
    the candidates below it drop out. Rounds shrink the list geometrically in practice.
    """
    largest = -math.inf
    for j in range(x.size):
        largest = x[j] if x[j] > largest else largest
    candidates = np.empty(x.size)
    for j in range(x.size):
        x[j] -= largest  # keeps huge inputs from swamping the total
        candidates[j] = x[j]
    count, level, settled = x.size, -total, False
    while not settled:
        kept, mass = 0, 0.0
        for j in range(count):
            value = candidates[j]
            candidates[kept] = value
            kept += value > level
            mass += value if value > level else 0.0
        raised = (mass - total) / kept
        count, level, settled = kept, raised, not raised > level
    for j in range(x.size):
        x[j] = 0.0 if x[j] < level else x[j] - level


@dataclass(frozen=True)
class Simplex(Prox):
    """g(x) = 0 for x >= 0 with sum x_j = total, else infinity."""

    name = "simplex"
    total: Positive = 1.0

    @kernel
    def value(self, x: Vector) -> float:
        mass, negatives = 0.0, 0
        for j in range(x.size):
            mass += x[j]
            negatives += x[j] < 0.0
        return 0.0 if negatives == 0 and abs(mass - self.total) <= (1e-10 + 1e-15 * x.size) * self.total else math.inf

    @njit
    def prox(self, x: Vector, step: float) -> None:
        project_on_simplex(x, self.total)

    @njit
    def conjugate(self, v: Vector) -> float:
        return self.total * v.max()
