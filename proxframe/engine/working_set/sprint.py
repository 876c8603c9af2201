"""Several iterations in one compiled call, for problems so small that Python would take most of their time."""

from proxframe.arrays import Indices, Vector
from proxframe.engine.history import Log
from proxframe.engine.working_set.steps import Steps
from proxframe.fusion import Given, Link, Record, kernel, portable

_PROGRESS = 0.8  # each step must take the stationarity below this share of the last
COVERED, TRADED, OUTGROWN = range(3)


@portable
def enough_decrease(stationarity: float, wanted: float, scale: float) -> float:
    """What an epoch may gain and still be the last, where the stationarity should fall to `wanted` times the scale."""
    return 1e-3 * (stationarity if stationarity < wanted * scale else wanted * scale) + 1e-32 * scale + 1e-300


class Trade(Record):
    """A set with room to spare trades its idle units for better ones, in place. The links are a `Ranking`'s.

    It rewrites the set's units and the subproblem's places, so nothing derived from them may have been kept.
    """

    missing: Link[[Vector, Indices], int]
    score: Link[[Vector, Vector, Vector, Indices], int]
    choose: Link[[Indices], int]
    units: Indices  # the set's, which its Gram matrix is built from
    places: Indices  # they end with the same
    most_support: Given[int]  # negative if the set cannot change in place

    @kernel
    def review(self, x: Vector, gradient: Vector, stepped: Vector) -> int:
        units = self.units
        if self.missing(stepped, units) == 0:
            return COVERED
        if self.most_support < 0 or self.score(x, gradient, stepped, units) > self.most_support:
            return OUTGROWN
        self.choose(units)
        for t in range(units.size):
            self.places[t - units.size] = units[t]
        return TRADED


class WholeSet(Record):
    """What stands for a `Trade` if the set holds every unit."""

    verdict: Given[int] = COVERED

    @kernel
    def review(self, x: Vector, gradient: Vector, stepped: Vector) -> int:
        return self.verdict


class Sprint(Record):
    """Steps on the whole objective, each followed by a look at every unit."""

    steps: Steps
    penalty: Link[[Vector], float]
    prox_step: Link[[Vector, Vector, float, Vector], float]
    review: Link[[Vector, Vector, Vector], int]
    stepped: Vector
    open_accuracy: Given[float]
    covered_accuracy: Given[float]
    wanted: Given[float]  # for `enough_decrease`
    goal: Given[float]  # the stationarity, relative to F, at which a certificate may pass
    least_scale: Given[float]
    scale: float
    stationarity: float
    covered: bool

    @kernel
    def run(self, iterations: int, log: Log) -> bool:
        """Returns whether it is over: it has reached its goal, slowed down or outgrown the set."""
        steps = self.steps
        for _ in range(iterations):
            accuracy, last = self.covered_accuracy if self.covered else self.open_accuracy, self.stationarity
            steps.take(accuracy, enough_decrease(last, self.wanted, self.scale))
            objective = steps.position.value + self.penalty(steps.point)
            log.add(objective, steps.position.length, False, steps.objective)
            self.scale = abs(objective) if abs(objective) > self.least_scale else self.least_scale
            self.stationarity = self.prox_step(steps.point, steps.gradient, 1.0, self.stepped)
            if not self.goal * self.scale < self.stationarity < _PROGRESS * last:
                return True
            verdict = self.review(steps.point, steps.gradient, self.stepped)
            if verdict == OUTGROWN:
                return True
            self.covered = verdict == COVERED
            if verdict == TRADED:
                steps.approximation.age = -1
        return False
