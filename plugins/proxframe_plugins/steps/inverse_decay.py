from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, Search, Vector
from proxframe_plugins.steps.first_length import Schedule


@dataclass(frozen=True)
class InverseDecay(Schedule):
    """t = length / (1 + rate k), for k = 0, 1, ..."""

    name = "inverse-decay"
    decays_fast = True
    rate: NonNegative = 1e-3

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        return self.first(search) / (1.0 + self.rate * search.iteration)
