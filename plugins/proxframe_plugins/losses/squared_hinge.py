import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss
from proxframe.maths import clip


@dataclass(frozen=True)
class SquaredHinge(Loss):
    """loss(z, y) = max(0, 1 - y z)^2, with y = +1 for the larger label and -1 for the smaller."""

    name = "squared-hinge"
    target = "binary"
    curvature_bound = 2.0

    @njit
    def value(self, z: float, y: float) -> float:
        shortfall = clip(1.0 - y * z, 0.0, math.inf)
        return shortfall * shortfall

    @njit
    def derivative(self, z: float, y: float) -> float:
        return -2.0 * y * clip(1.0 - y * z, 0.0, math.inf)

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return 2.0 if y * z < 1.0 else 0.0

    @njit
    def conjugate(self, u: float, y: float) -> float:
        return u * (0.25 * u + y) if y * u <= 0.0 else math.inf

    @njit
    def prox(self, z: float, step: float, y: float) -> float:
        return z - step * self.derivative(z, y) / (1.0 + 2.0 * step)
