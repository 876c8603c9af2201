import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Positive, Prox, Vector, kernel
from proxframe.maths import clip
from proxframe_plugins.prox.selection import water_level


@kernel(reorders=False)
def project_on_simplex(x: Vector, total: float) -> None:
    """Replace x by max(x - level, 0), with the level that makes it sum to `total`."""
    largest, depth = water_level(x, total, False)
    for j in range(x.size):
        x[j] = clip(x[j] - largest + depth, 0.0, math.inf)


@dataclass(frozen=True)
class Simplex(Prox):
    """g(x) = 0 for x >= 0 with sum x_j = total, else infinity."""

    name = "simplex"
    in_own_units = True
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
