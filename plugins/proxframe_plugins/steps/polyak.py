import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import ACCEPT, Positive, Search, Step, Vector
from proxframe.maths import entry


@dataclass(frozen=True)
class Polyak(Step):
    """t = (F(x) - F*) / |G|^2, where G is a subgradient of F at x.

    F* is `optimum` if given, else the best proven lower bound. The guard is a non-monotone search, with a level
    that caps F(x) - F* and follows the steps that the search accepts, so a poor or missing F* does no harm.
    Where no trial is judged, as in the subgradient method, the level instead falls while progress is slow.
    guard=false is the bare formula. `length`, if given, is the first step.
    """

    name = "polyak"
    needs_subgradient = True
    memory_size = 3  # the level, 0 until it is set; the best objective when it was last changed, and the steps since

    optimum: float | None = None
    guard: bool = True
    length: Positive | None = None

    @property
    def needs_lower_bound(self) -> bool:  # type: ignore[override]
        return self.optimum is None

    @property
    def safeguarded(self) -> bool:  # type: ignore[override]
        return self.guard

    @property
    def explicit_length(self) -> bool:  # type: ignore[override]
        return self.length is not None

    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        given = entry(self.length, 0, 0.0)
        if search.iteration == 0 and given > 0.0:
            return given
        height = search.objective - entry(self.optimum, 0, search.lower_bound)
        if self.guard and not search.judged:
            capped = search.objective - search.best + self._level(memory, search, height)
            height = height if 0.0 < height < capped else capped
        elif self.guard:
            # A true F* is about half a natural step's decrease away or more. One that is too high would halt the run.
            natural = search.first * search.subgradient_square
            if not 1e-3 * natural < height < (memory[0] if memory[0] > 0.0 else math.inf):
                height = memory[0] if memory[0] > 0.0 else natural
        length = height / search.subgradient_square
        if self.guard and not search.judged and length > 1e3 * search.last:  # G has cancelled to rounding
            return search.last
        return length if 0.0 < length < math.inf else search.last

    @njit
    def _level(self, memory: Vector, search: Search, height: float) -> float:
        """How far below the best objective to aim."""
        memory[2] += 1.0
        if memory[0] == 0.0:
            memory[0] = height if 0.0 < height < math.inf else search.first * search.subgradient_square
        elif memory[1] - search.best >= 0.5 * memory[0]:
            memory[0] *= 1.5
        elif memory[2] > 20.0 + search.iteration / 20:
            memory[0] *= 0.5
        else:
            return memory[0]
        memory[1], memory[2] = search.best, 0.0
        return memory[0]

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        if not self.guard:
            return ACCEPT
        verdict = search.non_monotone_verdict()
        height = search.length * search.subgradient_square
        if verdict != ACCEPT or search.attempt > 0:
            memory[0] = height
        elif memory[0] > 0.0 or not math.isfinite(entry(self.optimum, 0, search.lower_bound)):
            memory[0] = 1.5 * height
        return verdict

    def review(self, lowest_objective: float) -> str | None:
        if self.optimum is None or lowest_objective >= self.optimum - 1e-9 * abs(self.optimum):
            return None
        return (
            f"{self.label}: the objective fell to {lowest_objective:.10g}, below the given optimum {self.optimum:.10g}"
        )
