import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import ACCEPT, Search, Vector
from proxframe.maths import entry
from proxframe_plugins.steps.first_length import Schedule


@dataclass(frozen=True)
class Fixed(Schedule):
    """t = length, taken on trust. Without a length, t = 1/L, lowered for good if the descent inequality fails."""

    name = "fixed"
    safeguarded = False
    default_momentum = "nesterov"

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        return entry(self.length, 0, search.last)

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        given = math.isfinite(entry(self.length, 0, math.inf))
        return ACCEPT if given or search.bound_holds() else search.shorter()
