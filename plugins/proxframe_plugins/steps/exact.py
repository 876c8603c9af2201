import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import ACCEPT, Fraction, Search, Vector
from proxframe_plugins.steps.first_length import StartsAtLength

# After this many trials the slopes are probably rounding, so the tolerance doubles with each further one.
_PATIENCE = 10


@dataclass(frozen=True)
class Exact(StartsAtLength):
    """t = argmin F(x + t p), found when the slope has fallen to `tolerance` times its first value.

    It brackets the minimum, then takes secant steps on the slope, which are exact for a quadratic.
    """

    name = "exact"
    needs_slope = True
    memory_size = 5  # the bracket's ends (a far end of 0 is still open), the last trial, its slope and its stride

    tolerance: Fraction = 1e-8

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        return self.first(search) if search.iteration == 0 else search.last

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        length, slope = search.length, search.slope
        if search.attempt == 0:
            memory[0], memory[1], memory[2], memory[3], memory[4] = 0.0, 0.0, 0.0, search.start_slope, math.inf
        tolerance = self.tolerance * (2.0 ** (search.attempt - _PATIENCE) if search.attempt > _PATIENCE else 1.0)
        lower = search.change < 0.0
        if lower and abs(slope) <= -tolerance * search.start_slope:
            return ACCEPT
        memory[0 if lower and slope < 0.0 else 1] = length
        near, far = memory[0], memory[1]
        if lower and far > 0.0 and far - near <= tolerance * far:
            return ACCEPT
        guess = length - slope * (length - memory[2]) / (slope - memory[3])
        if far == 0.0:
            guess = guess if near < guess < 100.0 * near else 100.0 * near if guess > near else 4.0 * near
        elif not (near < guess < far and abs(guess - length) < 0.5 * memory[4]):
            guess = math.sqrt(near * far) if near > 0.0 else 0.1 * far
        memory[2], memory[3], memory[4] = length, slope, abs(guess - length) if search.attempt else math.inf
        return guess
