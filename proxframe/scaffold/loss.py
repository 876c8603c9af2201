import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss, Positive


@dataclass(frozen=True)
class Template(Loss):
    """loss(z, y) = sqrt(width^2 + (z - y)^2) - width, a smooth form of the absolute error."""

    name = "template"
    target = "real"  # or "binary" (y is then -1 or +1), "non-negative", "positive", "none"
    convex = True
    smooth = True

    width: Positive = 1.0

    # z is the score a.x + b of one row. For exp and log, those of proxframe.maths are the fast ones.
    @njit
    def value(self, z: float, y: float) -> float:
        return math.sqrt(self.width**2 + (z - y) ** 2) - self.width

    @njit
    def derivative(self, z: float, y: float) -> float:
        return (z - y) / math.sqrt(self.width**2 + (z - y) ** 2)

    # Optional: second_derivative(z, y) and conjugate(u, y) are faster than their stand-ins.
