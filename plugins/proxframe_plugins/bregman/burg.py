import math
from dataclasses import dataclass
from typing import Any

from numba import njit

from proxframe.contracts import BregmanProx, Vector, kernel
from proxframe.maths import larger
from proxframe_plugins.bregman.within_bounds import WithinBounds


@dataclass(frozen=True)
class BurgSimplex(BregmanProx):
    """x+ = 1 / (level - dual), with the level that makes it sum to `total`."""

    name = "burg+simplex"

    @kernel
    def prox(self, mirror: Any, penalty: Any, dual: Vector, step: float, out: Vector) -> None:
        largest, total = -math.inf, penalty.total
        for j in range(dual.size):
            largest = larger(largest, dual[j])
        for j in range(dual.size):
            dual[j] -= largest
        # 1 / sum is concave in the level, so Newton's method climbs to the root from below.
        level, mass = 1.0 / total, total
        for _ in range(100):
            mass = squares = 0.0
            for j in range(dual.size):
                out[j] = 1.0 / (level - dual[j])
                mass += out[j]
                squares += out[j] * out[j]
            rise = (mass / total - 1.0) * mass / squares
            if not rise > 1e-15 * level:
                break
            level += rise
        for j in range(dual.size):
            out[j] *= total / mass
            dual[j] -= level


@dataclass(frozen=True)
class BurgBox(WithinBounds):
    """x+ = -1 / dual, clipped; the upper bound where the dual is not negative."""

    name = "burg+box"

    @njit
    def prox(self, mirror: Any, penalty: Any, dual: Vector, step: float, out: Vector) -> None:
        mirror.to_primal(dual, out)
        for j in range(dual.size):
            out[j] = penalty.clip_at(out[j], j)
        mirror.to_dual(out, dual)
