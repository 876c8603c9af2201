from dataclasses import dataclass

from numba import njit

from proxframe.contracts import ACCEPT, GIVE_UP, Fraction, Search, Vector
from proxframe_plugins.steps.backtracking import Backtracking


@dataclass(frozen=True)
class Monotone(Backtracking):
    """Multiply t by `shrink` until F(x+) < F(x). It has no guarantee of convergence.

    Below `minimum` times the first length it gives up: x stays, the momentum restarts and t is reset.
    Two resets in a row end the run as stalled.
    """

    name = "monotone"
    default_momentum = None
    holds_point = True

    minimum: Fraction = 1e-8

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        if search.rise < 0.0:
            return ACCEPT
        shorter = search.length * self.shrink
        return shorter if shorter >= self.minimum * self.first(search) else GIVE_UP
