from dataclasses import dataclass
from typing import Annotated

from numba import njit

from proxframe.contracts import ACCEPT, Fraction, Range, Search, Vector
from proxframe.maths import entry
from proxframe_plugins.steps.first_length import StartsAtLength


@dataclass(frozen=True)
class Armijo(StartsAtLength):
    """Multiply t by `shrink` until F(x+) <= F(x) + c (grad f(x).(x+ - x) + g(x+) - g(x)).

    Each search starts from `length` if one is given, else from `grow` times the last length.
    """

    name = "armijo"

    c: Fraction = 1e-4
    shrink: Fraction = 0.5
    grow: Annotated[float, Range(1, 10, "[]")] = 1.5

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        return entry(self.length, 0, search.last * self.grow if search.iteration else search.first)

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        return ACCEPT if search.decreases(self.c) else search.length * self.shrink
