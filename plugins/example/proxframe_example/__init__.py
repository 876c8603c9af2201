import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss, Positive
from proxframe.maths import log1p


@dataclass(frozen=True)
class Fair(Loss):
    """loss(z, y) = c^2 (r - log(1 + r)) with r = |z - y| / c: quadratic for errors below c, and linear beyond."""

    name = "fair"
    curvature_bound = 1.0

    c: Positive = 1.4

    @njit
    def value(self, z: float, y: float) -> float:
        r = abs(z - y) / self.c
        return self.c**2 * (r - log1p(r))

    @njit
    def derivative(self, z: float, y: float) -> float:
        return (z - y) / (1.0 + abs(z - y) / self.c)

    # The rest is optional. This one spares Newton's method a difference of two derivatives.
    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return 1.0 / (1.0 + abs(z - y) / self.c) ** 2

    # This one unlocks `sdca`, and makes the duality gap quicker to take.
    @njit
    def conjugate(self, u: float, y: float) -> float:
        share = abs(u) / self.c
        return u * y - self.c**2 * (share + log1p(-share)) if share < 1.0 else math.inf


def proxframe_plugins() -> list[type]:
    return [Fair]
