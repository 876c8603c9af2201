from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss


@dataclass(frozen=True)
class Squared(Loss):
    """loss(z, y) = (z - y)^2 / 2, for least squares: the mean is half the MSE."""

    name = "squared"
    curvature_bound = 1.0
    quadratic = True

    @njit
    def value(self, z: float, y: float) -> float:
        return 0.5 * (z - y) * (z - y)

    @njit
    def derivative(self, z: float, y: float) -> float:
        return z - y

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return 1.0

    @njit
    def conjugate(self, u: float, y: float) -> float:
        return u * (0.5 * u + y)

    @njit
    def prox(self, z: float, step: float, y: float) -> float:
        return (z + step * y) / (1.0 + step)
