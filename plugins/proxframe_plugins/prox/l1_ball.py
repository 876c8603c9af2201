import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Positive, Prox, Vector
from proxframe.maths import clip
from proxframe_plugins.prox.norms import SLACK, absolute_sum, largest_magnitude
from proxframe_plugins.prox.selection import water_level


@dataclass(frozen=True)
class L1Ball(Prox):
    """g(x) = 0 for |x|_1 <= radius, else infinity."""

    name = "l1-ball"
    sparsifying = True
    radius: Positive = 1.0

    @njit
    def value(self, x: Vector) -> float:
        return 0.0 if absolute_sum(x) <= (1.0 + SLACK + 1e-15 * x.size) * self.radius else math.inf

    @njit
    def prox(self, x: Vector, step: float) -> None:
        if absolute_sum(x) > self.radius:
            largest, depth = water_level(x, self.radius, True)
            for j in range(x.size):
                x[j] = math.copysign(clip(abs(x[j]) - largest + depth, 0.0, math.inf), x[j]) + 0.0

    @njit
    def conjugate(self, v: Vector) -> float:
        return self.radius * largest_magnitude(v)
