import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Mirror, Vector, kernel
from proxframe.maths import log


@dataclass(frozen=True)
class Burg(Mirror):
    """h(x) = -sum log x_j, for x > 0, which suits objectives with logarithms. 1 / x+ = 1 / x + t grad f(x).

    h is not strongly convex, so momentum has no 1/k^2 guarantee.
    """

    name = "burg"
    positive = True
    strongly_convex = False

    @kernel
    def value(self, x: Vector) -> float:
        total = 0.0
        for j in range(x.size):
            total -= log(x[j])
        return total

    @njit
    def to_dual(self, x: Vector, out: Vector) -> None:
        for j in range(x.size):
            out[j] = -1.0 / x[j]

    @njit
    def to_primal(self, dual: Vector, out: Vector) -> None:
        for j in range(dual.size):
            out[j] = -1.0 / dual[j] if dual[j] < 0.0 else math.inf
