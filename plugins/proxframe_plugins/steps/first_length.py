"""What the rules that take a first length share."""

from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Positive, Search, Step
from proxframe.maths import entry


@dataclass(frozen=True)
class StartsAtLength(Step):
    """`length` is the first length to try. Without it, the engine estimates one from the problem."""

    length: Positive | None = None

    @property
    def explicit_length(self) -> bool:  # type: ignore[override]
        return self.length is not None

    @njit
    def first(self, search: Search) -> float:
        return entry(self.length, 0, search.first)


@dataclass(frozen=True)
class Schedule(StartsAtLength):
    """Lengths that are set in advance. Without a `length`, they start from 1/L."""

    scheduled = True
    needs_lipschitz = True
