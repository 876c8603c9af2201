from dataclasses import dataclass

from numba import njit

from proxframe.contracts import ACCEPT, Fraction, Search, SpecError, Vector
from proxframe.maths import clip
from proxframe_plugins.steps.first_length import StartsAtLength


@dataclass(frozen=True)
class Wolfe(StartsAtLength):
    """Find t with F(x + t p) <= F(x) + c t F'(0) and F'(t) >= sigma F'(0), where F' is the slope along p.

    The `strong` form asks |F'(t)| <= sigma |F'(0)|. The search widens until it has a bracket, then zooms in.
    """

    name = "wolfe"
    needs_slope = True
    memory_size = 4  # the bracket's ends and the slopes there; a far end of 0 is still open

    c: Fraction = 1e-4
    sigma: Fraction = 0.9
    strong: bool = False

    def __post_init__(self) -> None:
        if self.c >= self.sigma:
            raise SpecError(f"{self.label}: c must be less than sigma")

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        memory[0], memory[2] = 0.0, 0.0
        return self.first(search) if search.iteration == 0 else 1.5 * search.last

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        if search.attempt == 0:
            memory[1] = search.start_slope
        steepness = -self.sigma * search.start_slope
        if not search.decreases(self.c) or (self.strong and search.slope > steepness):
            memory[2], memory[3] = search.length, search.slope
        elif search.slope < -steepness:
            memory[0], memory[1] = search.length, search.slope
        else:
            return ACCEPT
        near, near_slope, far, far_slope = memory[0], memory[1], memory[2], memory[3]
        if far == 0.0:
            return 4.0 * near if search.attempt < 100 else ACCEPT  # F seems to fall for ever
        root = near_slope / (near_slope - far_slope) if far_slope > near_slope else 0.5
        return near + clip(root, 0.1, 0.9) * (far - near)
