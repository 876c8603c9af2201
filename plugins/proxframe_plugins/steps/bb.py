from dataclasses import dataclass
from typing import Literal

from numba import njit

from proxframe.contracts import ACCEPT, Search, Vector, derived
from proxframe_plugins.steps.first_length import StartsAtLength


@dataclass(frozen=True)
class BarzilaiBorwein(StartsAtLength):
    """t = s.s / s.r (long) or s.r / r.r (short) or the two in turn, from the last move s and gradient change r.

    A non-monotone search guards it; guard=false is the bare formula.
    """

    name = "bb"
    needs_secant = True

    variant: Literal["long", "short", "alternate"] = "alternate"
    guard: bool = True
    long_every: int = derived(0)  # kernels cannot read words

    def __post_init__(self) -> None:
        object.__setattr__(self, "long_every", {"short": 0, "long": 1, "alternate": 2}[self.variant])

    @property
    def safeguarded(self) -> bool:  # type: ignore[override]
        return self.guard

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        if search.iteration == 0:
            return self.first(search)
        if not search.sr > 0.0:  # no curvature along the last move
            return 2.0 * search.last
        long = self.long_every > 0 and (search.iteration - 1) % self.long_every == 0
        return search.ss / search.sr if long else search.sr / search.rr

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        return search.non_monotone_verdict() if self.guard else ACCEPT
