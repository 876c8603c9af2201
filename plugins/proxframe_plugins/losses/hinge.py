import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss
from proxframe.maths import clip


@dataclass(frozen=True)
class Hinge(Loss):
    """loss(z, y) = max(0, 1 - y z), for an SVM. y is +1 for the larger label, -1 for the smaller."""

    name = "hinge"
    target = "binary"
    smooth = False

    @njit
    def value(self, z: float, y: float) -> float:
        return 0.0 if y * z >= 1.0 else 1.0 - y * z

    @njit
    def derivative(self, z: float, y: float) -> float:
        return 0.0 if y * z >= 1.0 else -y

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return 0.0

    @njit
    def conjugate(self, u: float, y: float) -> float:
        return u * y if (u * y >= -1.0) & (u * y <= 0.0) else math.inf

    @njit
    def prox(self, z: float, step: float, y: float) -> float:
        return z + y * clip(1.0 - y * z, 0.0, step)
