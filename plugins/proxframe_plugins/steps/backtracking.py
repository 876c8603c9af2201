from dataclasses import dataclass
from typing import Annotated, ClassVar

from numba import njit

from proxframe.contracts import ACCEPT, Fraction, Range, Search, Vector
from proxframe_plugins.steps.first_length import StartsAtLength


@dataclass(frozen=True)
class Backtracking(StartsAtLength):
    """Multiply t by `shrink` until f(x+) <= f(v) + grad f(v).(x+ - v) + |x+ - v|^2 / (2t).

    Each search starts from `grow` times the last length. grow=1 is the textbook form, in which t only shrinks.
    """

    name = "backtracking"
    safeguarded = False
    default_momentum: ClassVar[str | None] = "nesterov"

    shrink: Fraction = 0.5
    grow: Annotated[float, Range(1, 10, "[]")] = 1.1

    @property
    def growth(self) -> float:  # type: ignore[override]
        return self.grow

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        return self.first(search) if search.iteration == 0 else search.last * self.grow

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        return ACCEPT if search.bound_holds() else search.length * self.shrink
