import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Fraction, Loss
from proxframe.maths import clip


@dataclass(frozen=True)
class Quantile(Loss):
    """loss(z, y) = max(q (y - z), (q - 1) (y - z)), the pinball loss, which fits the `quantile` q of y."""

    name = "quantile"
    smooth = False

    quantile: Fraction = 0.5

    @njit
    def value(self, z: float, y: float) -> float:
        return (self.quantile if y > z else self.quantile - 1.0) * (y - z)

    @njit
    def derivative(self, z: float, y: float) -> float:
        return 1.0 - self.quantile if z > y else -self.quantile if z < y else 0.0

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return 0.0

    @njit
    def conjugate(self, u: float, y: float) -> float:
        return u * y if (u >= -self.quantile) & (u <= 1.0 - self.quantile) else math.inf

    @njit
    def prox(self, z: float, step: float, y: float) -> float:
        return clip(y, z - step * (1.0 - self.quantile), z + step * self.quantile)
