import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss
from proxframe.maths import clip


@dataclass(frozen=True)
class Absolute(Loss):
    """loss(z, y) = |z - y|, for median regression: the mean is the MAE."""

    name = "absolute"
    smooth = False

    @njit
    def value(self, z: float, y: float) -> float:
        return abs(z - y)

    @njit
    def derivative(self, z: float, y: float) -> float:
        return 1.0 if z > y else -1.0 if z < y else 0.0

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return 0.0

    @njit
    def conjugate(self, u: float, y: float) -> float:
        return u * y if abs(u) <= 1.0 else math.inf

    @njit
    def prox(self, z: float, step: float, y: float) -> float:
        return clip(y, z - step, z + step)
