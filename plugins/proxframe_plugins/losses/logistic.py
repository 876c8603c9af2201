import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from proxframe.contracts import Loss
from proxframe.maths import exp, softplus, xlogx


@dataclass(frozen=True)
class Logistic(Loss):
    """loss(z, y) = log(1 + exp(-y z)), with y = +1 for the larger label and -1 for the smaller."""

    name = "logistic"
    target = "binary"
    curvature_bound = 0.25
    attains_minimum = False

    # exp(-|z|) cannot overflow. The derivative writes it as `softplus` does, so that it is computed once for both.
    @njit
    def value(self, z: float, y: float) -> float:
        return softplus(-y * z)

    @njit
    def derivative(self, z: float, y: float) -> float:
        small = exp(-abs(-y * z))
        return -y * (small if y * z > 0.0 else 1.0) / (1.0 + small)

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        small = exp(-abs(z))
        return small / ((1.0 + small) * (1.0 + small))

    @njit
    def conjugate(self, u: float, y: float) -> float:
        miss = -y * u
        entropy = xlogx(miss) + xlogx(1.0 - miss)
        return entropy if (miss >= 0.0) & (miss <= 1.0) else math.inf

    def probabilities(self, scores: NDArray) -> NDArray:
        return np.exp(-np.logaddexp(0.0, np.column_stack([scores, -scores])))
