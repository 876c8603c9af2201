import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss, Positive
from proxframe.maths import clip


@dataclass(frozen=True)
class SmoothedHinge(Loss):
    """loss(z, y) = 0 for s <= 0, s^2 / (2 gamma) for s <= gamma, else s - gamma / 2, with s = 1 - y z.

    y is +1 for the larger label and -1 for the smaller.
    """

    name = "smoothed-hinge"
    target = "binary"
    gamma: Positive = 1.0

    @property
    def curvature_bound(self) -> float:  # type: ignore[override]
        return 1.0 / self.gamma

    @njit
    def value(self, z: float, y: float) -> float:
        share = -y * self.derivative(z, y)
        return share * (1.0 - y * z - 0.5 * self.gamma * share) + 0.0  # adding zero turns -0 into 0

    @njit
    def derivative(self, z: float, y: float) -> float:
        return -y * clip((1.0 - y * z) * (1.0 / self.gamma), 0.0, 1.0)

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return 1.0 / self.gamma if (y * z < 1.0) & (y * z >= 1.0 - self.gamma) else 0.0

    @njit
    def conjugate(self, u: float, y: float) -> float:
        return u * (0.5 * self.gamma * u + y) if (y * u <= 0.0) & (y * u >= -1.0) else math.inf

    @njit
    def prox(self, z: float, step: float, y: float) -> float:
        return z + step * y * clip((1.0 - y * z) / (self.gamma + step), 0.0, 1.0)
