import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import ACCEPT, Search, Vector
from proxframe_plugins.steps.first_length import StartsAtLength


@dataclass(frozen=True)
class Adaptive(StartsAtLength):
    """t+ = min(sqrt(1 + t / t_before) t, |s| / (2 |r|)), from the last move s and gradient change r.

    This is Malitsky and Mishchenko's rule. It has no line search: it retries only where F is not finite.
    """

    name = "adaptive"
    needs_secant = True
    memory_size = 1  # t_before; 0 until there is one

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        if search.iteration == 0:
            return self.first(search)
        grown = math.sqrt(1.0 + search.last / memory[0]) * search.last
        local = 0.5 * math.sqrt(search.ss / search.rr)
        memory[0] = search.last
        length = local if 0.0 < local < grown else grown
        return length if length < math.inf else 2.0 * search.last

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        return ACCEPT if search.rise < math.inf else 0.1 * search.length
