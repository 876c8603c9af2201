import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from proxframe.contracts import Loss, kernel
from proxframe.maths import clip, exp, log, log1p

# (1 + 2t) exp(t^2) erfc(t) as a polynomial in (t - 4) / (t + 4), highest power first: its truncated Chebyshev series.
_SERIES = np.array([
    -7.002159691182897e-09, -7.713784725638107e-09, 9.30017258724547e-08, 5.0585847020556684e-08,
    -8.021259823181026e-07, 3.25623948356224e-07, 5.689667666217701e-06, -1.1248116145793575e-05,
    -2.4387887623518623e-05, 0.00015063541957557902, -0.00019926090786393403, -0.0007577779438467189,
    0.005031970989141815, -0.016197733073404264, 0.03716751538860063, -0.06633036593382569,
    0.09373283501058227, -0.1010390660285902, 0.06809705425422599, 0.01537965210242867,
    -0.13962111684055725, 1.2329951186255532,
])  # fmt: skip
_TERMS = _SERIES.size
_DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)


@kernel(inline=True, reorders=False)
def _scaled_tail(z: float) -> float:
    """exp(z^2 / 2) Phi(-|z|), which never underflows. Unlike `math.erfc`, it lets the caller's loop vectorise."""
    t = abs(z) * math.sqrt(0.5)
    q, odd, even = 1.0 - 8.0 / (t + 4.0), 0.0, 0.0
    for k in range(_TERMS // 2):  # two short chains, which run side by side
        odd, even = odd * (q * q) + _SERIES[2 * k], even * (q * q) + _SERIES[2 * k + 1]
    return (odd * q + even) / (2.0 + 4.0 * t)


@dataclass(frozen=True)
class Probit(Loss):
    """loss(z, y) = -log Phi(y z), with Phi the normal distribution function.

    y is +1 for the larger label and -1 for the smaller.
    """

    name = "probit"
    target = "binary"
    curvature_bound = 1.0
    attains_minimum = False

    @njit
    def value(self, z: float, y: float) -> float:
        tail = _scaled_tail(z)
        right, wrong = -log1p(-tail * exp(-0.5 * z * z)), 0.5 * z * z - log(tail)
        return right if y * z > 0.0 else wrong

    @njit
    def derivative(self, z: float, y: float) -> float:
        tail, bell = _scaled_tail(z), exp(-0.5 * z * z)
        return -y * _DENSITY_AT_ZERO * (bell if y * z > 0.0 else 1.0) / (1.0 - tail * bell if y * z > 0.0 else tail)

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        slope = self.derivative(z, y)
        return clip(slope * (slope - z), 0.0, 1.0) if y * z > -1e4 else 1.0  # further out, the difference cancels

    def probabilities(self, scores: NDArray) -> NDArray:
        from scipy.special import ndtr

        return ndtr(np.column_stack([-scores, scores]))
