"""Many points of a path in one compiled call, where Python would take most of their time."""

import math

from proxframe.arrays import Indices, Vector
from proxframe.engine.certificates.plain_gap import PlainGap
from proxframe.engine.history import Log
from proxframe.engine.working_set.leap import Leap
from proxframe.engine.working_set.sprint import OUTGROWN, TRADED
from proxframe.engine.working_set.stepper import Whole
from proxframe.fusion import Given, Link, Record, kernel


class Stride(Record):
    """Leaps from one alpha to the next, for as long as each lands within the tolerance."""

    leap: Leap
    take: Link[[], float]  # the leap's, which is compiled already
    whole: Whole
    gap: PlainGap
    penalty: Link[[Vector], float]
    prox_step: Link[[Vector, Vector, float, Vector], float]
    review: Link[[Vector, Vector, Vector], int]
    stepped: Vector
    looks_ahead: Given[bool]  # whether the set is reviewed before each leap
    log: Log  # a row for each point
    certificates: Vector
    # The points' non-zeros, end to end.
    places: Indices
    values: Vector
    starts: Indices
    missed: float = math.nan  # what the last leap returned, if its point is left unfinished

    @kernel
    def run(self, alphas: Vector, dial: Vector) -> int:
        """`dial` holds the prox's alpha. Returns how many points it has certified and kept."""
        leap, x, gradient = self.leap, self.whole.point, self.whole.gradient
        steps, trail, certificates = leap.steps, leap.trail, self.certificates
        self.missed, self.log.count = math.nan, 0
        for k in range(alphas.size):
            dial[0] = alphas[k]
            if not (trail.aim(alphas[k]) and self._has_room(x, gradient)):
                return k
            self.missed = self.take()
            if self.missed == math.inf:
                return k
            self.whole.catch_up(steps)
            value = steps.position.value
            objective = value + self.penalty(x)
            certificates[k] = self.gap.certificate(x, gradient, steps.position.slot, value, objective)
            if not (certificates[k] <= self.gap.yardstick.tol and self._keep(k, x)):
                return k
            trail.remember(alphas[k], x, gradient)
            self.log.add(objective, 1.0, False, self.whole.objective)
            self.missed = math.nan
        return alphas.size

    @kernel
    def _keep(self, k: int, x: Vector) -> bool:
        """Returns whether there was room."""
        places, values, end = self.places, self.values, self.starts[k]
        for j in range(x.size):
            if x[j] != 0.0:
                if end == places.size:
                    return False
                places[end], values[end], end = j, x[j], end + 1
        self.starts[k + 1] = end
        return True

    @kernel
    def _has_room(self, x: Vector, gradient: Vector) -> bool:
        if not self.looks_ahead:
            return True
        self.prox_step(x, gradient, 1.0, self.stepped)
        verdict = self.review(x, gradient, self.stepped)
        if verdict == TRADED:
            self.leap.steps.approximation.age = -1
        return verdict != OUTGROWN
