"""Several iterations in one compiled call, for problems so small that Python would take most of their time."""

from proxframe.arrays import Indices, Vector
from proxframe.engine.history import Log
from proxframe.engine.working_set.ranking import Ranking
from proxframe.engine.working_set.steps import Steps
from proxframe.fusion import Given, Link, Record, kernel, portable

_PROGRESS = 0.8  # each step must take the stationarity below this share of the last


@portable
def enough_decrease(stationarity: float, wanted: float, scale: float) -> float:
    """What an epoch may gain and still be the last, where the stationarity should fall to `wanted` times the scale."""
    return 1e-3 * (stationarity if stationarity < wanted * scale else wanted * scale) + 1e-32 * scale + 1e-300


class Sprint(Record):
    """Steps on the whole objective. A set with room to spare trades its idle units for better ones, in place."""

    steps: Steps
    ranking: Ranking
    penalty: Link[[Vector], float]
    stepped: Vector
    units: Indices  # the set's, which its Gram matrix is built from
    most_support: Given[int]  # for a trade; negative if there can be none
    open_accuracy: Given[float]
    covered_accuracy: Given[float]
    wanted: Given[float]
    goal: Given[float]  # the stationarity, relative to F, at which a certificate may pass
    least_scale: Given[float]
    scale: float
    stationarity: float
    covered: bool

    @kernel
    def run(self, iterations: int, log: Log) -> bool:
        """Returns whether it is over: it has reached its goal, slowed down or outgrown the set."""
        steps, ranking, units = self.steps, self.ranking, self.units
        for _ in range(iterations):
            accuracy = self.covered_accuracy if self.covered else self.open_accuracy
            steps.take(accuracy, enough_decrease(self.stationarity, self.wanted, self.scale))
            objective = steps.position.value + self.penalty(steps.point)
            log.add(objective, steps.position.length, False, steps.objective)
            self.scale, last = (
                abs(objective) if abs(objective) > self.least_scale else self.least_scale,
                self.stationarity,
            )
            self.stationarity = ranking.prox_step(steps.point, steps.gradient, 1.0, self.stepped)
            if not self.goal * self.scale < self.stationarity < _PROGRESS * last:
                return True
            self.covered = units.size == ranking.scores.size or ranking.missing(self.stepped, units) == 0
            if not self.covered:
                most = self.most_support
                if most < 0 or ranking.score(steps.point, steps.gradient, self.stepped, units) > most:
                    return True
                ranking.choose(units)
                for t in range(units.size):
                    steps.places[t - units.size] = units[t]
                steps.approximation.age = -1
        return False
