import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Mirror, Positive, Vector


# It runs with no prox. Each other prox needs a BregmanProx for the pair.
@dataclass(frozen=True)
class Template(Mirror):
    """h(x) = sum x_j asinh(x_j / scale) - sqrt(x_j^2 + scale^2), the hyperbolic entropy."""

    name = "template"
    positive = False  # true if h is defined for x > 0 only

    scale: Positive = 1.0

    @njit
    def value(self, x: Vector) -> float:
        total = 0.0
        for j in range(x.size):
            total += x[j] * math.asinh(x[j] / self.scale) - math.hypot(x[j], self.scale)
        return total

    @njit
    def to_dual(self, x: Vector, out: Vector) -> None:
        """out = grad h(x)"""
        for j in range(x.size):
            out[j] = math.asinh(x[j] / self.scale)

    @njit
    def to_primal(self, dual: Vector, out: Vector) -> None:
        """The inverse of `to_dual`."""
        for j in range(dual.size):
            out[j] = self.scale * math.sinh(dual[j])
