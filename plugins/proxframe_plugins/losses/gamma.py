import math
from dataclasses import dataclass

from numba import njit

from proxframe.maths import exp, log, xlogx
from proxframe_plugins.losses.log_link import LogLink


@dataclass(frozen=True)
class Gamma(LogLink):
    """loss(z, y) = z + y exp(-z), for amounts y > 0. The prediction is exp(z)."""

    name = "gamma"
    target = "positive"

    @njit
    def value(self, z: float, y: float) -> float:
        return z + y * exp(-z)

    @njit
    def derivative(self, z: float, y: float) -> float:
        return 1.0 - y * exp(-z)

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return y * exp(-z)

    @njit
    def conjugate(self, u: float, y: float) -> float:
        ratio = 1.0 - u
        return xlogx(ratio) - ratio * (1.0 + log(y)) if ratio >= 0.0 else math.inf
