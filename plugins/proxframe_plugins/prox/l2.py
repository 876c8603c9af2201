from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, SeparableProx


@dataclass(frozen=True)
class L2(SeparableProx):
    """g(x) = alpha * sum x_j^2 / 2, the ridge penalty."""

    name = "l2"
    smooth = True
    alpha: NonNegative = 1.0

    @property
    def strong_convexity(self) -> float:  # type: ignore[override]
        return self.alpha

    @njit
    def value_at(self, x: float, j: int) -> float:
        return 0.5 * self.alpha * x * x

    @njit
    def prox_at(self, x: float, step: float, j: int) -> float:
        return x * (1.0 / (1.0 + step * self.alpha))  # a loop divides only once

    @njit
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        return self.alpha * x
