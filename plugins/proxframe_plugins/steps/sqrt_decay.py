import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Search, Vector
from proxframe_plugins.steps.first_length import Schedule


@dataclass(frozen=True)
class SqrtDecay(Schedule):
    """t = length / sqrt(k + 1), for k = 0, 1, ..."""

    name = "sqrt-decay"

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        return self.first(search) / math.sqrt(search.iteration + 1.0)
