"""Plugins with only the required kernels: no curvature, no conjugate and no traits."""

import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Loss, Prox


@dataclass(frozen=True)
class PseudoHuber(Loss):
    """loss(z, y) = sqrt(1 + (z - y)^2) - 1"""

    name = "pseudo-huber"

    @njit
    def value(self, z: float, y: float) -> float:
        return (z - y) ** 2 / (math.sqrt(1.0 + (z - y) ** 2) + 1.0)

    @njit
    def derivative(self, z: float, y: float) -> float:
        return (z - y) / math.sqrt(1.0 + (z - y) ** 2)


@dataclass(frozen=True)
class BareLasso(Prox):
    """g(x) = alpha * sum |x_j|"""

    name = "bare-lasso"
    alpha: float = 1.0

    @njit
    def value(self, x):
        total = 0.0
        for entry in x:
            total += abs(entry)
        return self.alpha * total

    @njit
    def prox(self, x, step):
        for j in range(x.size):
            x[j] = math.copysign(max(abs(x[j]) - step * self.alpha, 0.0), x[j])
