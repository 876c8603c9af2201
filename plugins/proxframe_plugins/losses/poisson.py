import math
from dataclasses import dataclass

from numba import njit

from proxframe.maths import exp, xlogx
from proxframe_plugins.losses.log_link import LogLink


@dataclass(frozen=True)
class Poisson(LogLink):
    """loss(z, y) = exp(z) - y z, for counts y >= 0. The prediction is exp(z)."""

    name = "poisson"
    target = "non-negative"

    @njit
    def value(self, z: float, y: float) -> float:
        return exp(z) - y * z

    @njit
    def derivative(self, z: float, y: float) -> float:
        return exp(z) - y

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return exp(z)

    @njit
    def conjugate(self, u: float, y: float) -> float:
        mean = u + y
        return xlogx(mean) - mean if mean >= 0.0 else math.inf
