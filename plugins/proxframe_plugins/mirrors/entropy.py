from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Mirror, Vector, kernel
from proxframe.maths import exp, log

# A weight never shows as less than exp of this, about 1e-148: it stays in the domain, and its square is no
# subnormal number. Its dual coordinate goes on falling, so nothing is forgotten.
_LOWEST = -340.0


@kernel(inline=True, reorders=False)
def weight_of(dual: float) -> float:
    return exp(_LOWEST if dual < _LOWEST else dual)


@dataclass(frozen=True)
class Entropy(Mirror):
    """h(x) = sum x_j log x_j - x_j, for x > 0. Steps multiply: x+ = x exp(-t grad f(x)), before the prox."""

    name = "entropy"
    positive = True

    @kernel
    def value(self, x: Vector) -> float:
        total = 0.0
        for j in range(x.size):
            total += x[j] * (log(x[j]) - 1.0)
        return total

    @njit
    def to_dual(self, x: Vector, out: Vector) -> None:
        for j in range(x.size):
            out[j] = log(x[j])

    @njit
    def to_primal(self, dual: Vector, out: Vector) -> None:
        for j in range(dual.size):
            out[j] = weight_of(dual[j])

    @kernel
    def distance(self, x: Vector, x_dual: Vector, y: Vector, y_dual: Vector) -> float:
        total = 0.0
        for j in range(x.size):
            total += _divergence(x[j], y[j], x_dual[j] - y_dual[j])
        return total


@kernel(inline=True, reorders=False)
def _divergence(x: float, y: float, d: float) -> float:
    """x d - x + y, where d = log(x / y); by its series where that would cancel."""
    series = y * d * d * (1 / 2 + d * (1 / 3 + d * (1 / 8 + d * (1 / 30 + d * (1 / 144)))))
    return series if abs(d) < 0.01 else abs(x * (d - 1.0) + y)
