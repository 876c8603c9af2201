import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss, Positive
from proxframe.maths import clip


@dataclass(frozen=True)
class Huber(Loss):
    """loss(z, y) = r^2 / 2 for |r| <= delta, else delta (|r| - delta / 2), with r = z - y. For robust regression."""

    name = "huber"
    curvature_bound = 1.0
    delta: Positive = 1.0

    @njit
    def value(self, z: float, y: float) -> float:
        slope = self.derivative(z, y)
        return slope * (z - y - 0.5 * slope)

    @njit
    def derivative(self, z: float, y: float) -> float:
        return clip(z - y, -self.delta, self.delta)

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return 1.0 if abs(z - y) <= self.delta else 0.0

    @njit
    def conjugate(self, u: float, y: float) -> float:
        return u * (0.5 * u + y) if abs(u) <= self.delta else math.inf

    @njit
    def prox(self, z: float, step: float, y: float) -> float:
        return z - step * clip((z - y) / (1.0 + step), -self.delta, self.delta)
