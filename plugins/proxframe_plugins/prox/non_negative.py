import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import SeparableProx


@dataclass(frozen=True)
class NonNegativeOrthant(SeparableProx):
    """g(x) = 0 for x >= 0, else infinity."""

    name = "non-negative"

    @njit
    def value_at(self, x: float, j: int) -> float:
        return math.inf if x < 0.0 else 0.0

    @njit
    def prox_at(self, x: float, step: float, j: int) -> float:
        return 0.0 if x < 0.0 else x + 0.0  # a bare x would compile to a masked store, which is slow on AMD

    @njit
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        return v if (x <= 0.0) & (v < 0.0) else 0.0
