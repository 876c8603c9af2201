import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss
from proxframe.maths import log


@dataclass(frozen=True)
class Portfolio(Loss):
    """loss(z) = -log(z), where z = a.x is one period's growth under price ratios a. It takes no target.

    With prox `simplex` it gives the best constant portfolio, whose wealth is exp(-rows * objective).
    """

    name = "portfolio"
    target = "none"
    allows_intercept = False
    needed_prox = "simplex"

    @njit
    def value(self, z: float, y: float) -> float:
        return -log(z) if z > 0.0 else math.inf

    @njit
    def derivative(self, z: float, y: float) -> float:
        return -1.0 / z

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        return 1.0 / (z * z)

    @njit
    def conjugate(self, u: float, y: float) -> float:
        return -1.0 - log(-u) if u < 0.0 else math.inf
