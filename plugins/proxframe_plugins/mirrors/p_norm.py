import math
from dataclasses import dataclass
from typing import Annotated

from numba import njit

from proxframe.contracts import Mirror, Range, Vector, kernel
from proxframe.maths import exp, larger, log


@dataclass(frozen=True)
class PNorm(Mirror):
    """h(x) = |x|_p^2 / 2. A p near 1 suits sparse solutions. The inverse of its gradient is that of the dual norm."""

    name = "p-norm"
    p: Annotated[float, Range(1, 2, "(]")] = 1.5

    @njit
    def value(self, x: Vector) -> float:
        return 0.5 * _norm(x, self.p) ** 2

    @njit
    def to_dual(self, x: Vector, out: Vector) -> None:
        _gradient(x, self.p, out)

    @njit
    def to_primal(self, dual: Vector, out: Vector) -> None:
        _gradient(dual, self.p / (self.p - 1.0), out)


@kernel
def _norm(x: Vector, p: float) -> float:
    largest = total = 0.0
    for j in range(x.size):
        largest = larger(largest, abs(x[j]))
    for j in range(x.size):
        total += exp(p * log(abs(x[j]) / largest))
    return 0.0 if largest == 0.0 else largest * total ** (1.0 / p)


@kernel(reorders=False)
def _gradient(x: Vector, p: float, out: Vector) -> None:
    norm = _norm(x, p)
    for j in range(x.size):
        out[j] = 0.0 if x[j] == 0.0 else math.copysign(norm * exp((p - 1.0) * log(abs(x[j]) / norm)), x[j])
