import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Positive, Prox, Vector
from proxframe_plugins.prox.norms import SLACK, largest_magnitude, multiply, norm


@dataclass(frozen=True)
class L2Ball(Prox):
    """g(x) = 0 for |x|_2 <= radius, else infinity."""

    name = "l2-ball"
    radius: Positive = 1.0

    @njit
    def value(self, x: Vector) -> float:
        return 0.0 if norm(x) <= (1.0 + SLACK) * self.radius else math.inf

    @njit
    def prox(self, x: Vector, step: float) -> None:
        length = norm(x)
        if length == math.inf:  # the squares overflowed
            multiply(x, 1.0 / largest_magnitude(x))
            multiply(x, self.radius / norm(x))
        elif length > self.radius:
            multiply(x, self.radius / length)

    @njit
    def conjugate(self, v: Vector) -> float:
        return self.radius * norm(v)
