import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, Search, Vector
from proxframe_plugins.steps.first_length import Schedule


@dataclass(frozen=True)
class ExponentialDecay(Schedule):
    """t = length * exp(-rate k), for k = 0, 1, ... The lengths have a finite sum, so a run can stall."""

    name = "exponential-decay"
    decays_fast = True
    rate: NonNegative = 1e-3

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        exponent = self.rate * search.iteration
        # A length that underflowed to 0 would count as a failed search, which starts the schedule again.
        return self.first(search) * math.exp(-exponent if exponent < 200.0 else -200.0)
