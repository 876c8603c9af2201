import math
from dataclasses import dataclass
from typing import Any

from numba import njit

from proxframe.contracts import BregmanProx, Vector, kernel
from proxframe.maths import entry, larger, log
from proxframe_plugins.bregman.within_bounds import WithinBounds
from proxframe_plugins.mirrors.entropy import weight_of


@dataclass(frozen=True)
class EntropySimplex(BregmanProx):
    """x+ = total * softmax(dual): multiplicative weights, or Hedge."""

    name = "entropy+simplex"
    fades = True

    @njit
    def prox(self, mirror: Any, penalty: Any, dual: Vector, step: float, out: Vector) -> None:
        mass = _exponentiate(dual, out)
        if not 1e-3 < mass / penalty.total < 1e3:  # rare, since the last point was normalised
            largest = -math.inf
            for j in range(dual.size):
                largest = larger(largest, dual[j])
            for j in range(dual.size):
                dual[j] -= largest
            mass = _exponentiate(dual, out)
        factor = penalty.total / mass
        shift = math.log(factor)  # of one number, which the next round waits for, the library's is the quicker
        for j in range(dual.size):
            out[j] *= factor
            dual[j] += shift


@kernel
def _exponentiate(dual: Vector, out: Vector) -> float:
    """Returns the sum. On a short vector, two loops are a tenth faster than one."""
    for j in range(dual.size):
        out[j] = weight_of(dual[j])
    mass = 0.0
    for j in range(dual.size):
        mass += out[j]
    return mass


@dataclass(frozen=True)
class EntropyBox(WithinBounds):
    """x+ = exp(dual), clipped."""

    name = "entropy+box"

    @njit
    def prox(self, mirror: Any, penalty: Any, dual: Vector, step: float, out: Vector) -> None:
        _clip(penalty, dual, out)


@dataclass(frozen=True)
class EntropyL1(WithinBounds):
    """x+ = exp(dual - t alpha w), clipped. It solves the lasso with x >= 0."""

    name = "entropy+l1"

    @njit
    def prox(self, mirror: Any, penalty: Any, dual: Vector, step: float, out: Vector) -> None:
        for j in range(dual.size):
            dual[j] -= step * penalty.alpha * entry(penalty.weights, j, 1.0)
        _clip(penalty, dual, out)


@kernel(reorders=False)
def _clip(penalty: Any, dual: Vector, out: Vector) -> None:
    for j in range(dual.size):
        free = weight_of(dual[j])
        out[j] = penalty.clip_at(free, j)
        dual[j] = dual[j] if out[j] == free else log(out[j])
