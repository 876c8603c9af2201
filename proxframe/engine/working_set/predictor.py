"""The start for the next alpha of a path, predicted from the last few solutions.

Their points and gradients are extrapolated alike, which gives a point near the next solution and about its
gradient, without reading the data. The working set's model is minimised from there, so that coordinates enter
and leave where a polynomial alone would run past the kink. A few more steps on the set's own columns correct it,
and the result is usually certified after one pass over the data. A quadratic loss needs none of this: its model
is exact.
"""

import functools
import math
from collections import deque

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.engine.history import Log
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.subproblem import Subproblem
from proxframe.engine.working_set.run import WorkingSetRun
from proxframe.engine.working_set.stepper import Stepper

_POINTS = 4
_CORRECTIONS, _ACCURACY = 3, 1e-6
_SETTLED = 0.05  # stationarity over tol^2 F, below which the gap is likely to be within tol
_LEAST_RATIO = 0.6  # of an alpha to the last
_MOST_GAIN = 2.0**_POINTS + 4  # by which the weights may magnify the errors of the points


class Predictor:
    def __init__(self, run: WorkingSetRun, tol: float) -> None:
        self.run, self.tol = run, tol
        # The gap falls as the root of this share of F.
        self.enough = min(max(1e-3 * tol**2, 1e-15), 1e-10)
        self.past: deque[tuple[float, Vector, Vector]] = deque(maxlen=_POINTS)
        self._stepper: Stepper | None = None
        self._rows, self._added = np.empty((0, 0)), 0  # the last table on its set, and the solutions since

    def remember(self, alpha: float) -> None:
        """The run has solved for `alpha`."""
        self.past.append((alpha, self.run.point.copy(), self.run.gradient.copy()))
        self._added += 1

    def leap(self, alpha: float, log: Log) -> None:
        """Move the run, which has been resumed under `alpha`, to the prediction if that is better than its point."""
        run, sub, position = self.run, self.run.sub, self.run.position
        if sub is None or (weights := self._weights(alpha)) is None:
            return
        if self._stepper is None or self._stepper.sub is not sub:
            sample = sub.model.sample
            apart = not (sub.chosen.features is None or sample.matrix.mapped or sample.remote)
            self._stepper, self._rows = run.stepper(sub, apart), np.empty((0, 0))
        stepper, objective, table, size = self._stepper, run.problem.objective, self._table(sub), sub.places.size
        guess, before = np.add.reduce(weights * table), position.value + sub.penalty(table[-1, :size])
        accuracy, enough = _ACCURACY, self.enough * abs(before) + 1e-300
        if not isinstance(sub, GramSubproblem):  # it has no secant updates to keep it fresh
            sub.renew(stepper.steps.objective, position.slot, position.floor)
            accuracy = sub.accuracy(True)
        if not stepper.jump(sub.minimise(guess[:size], guess[size:], accuracy, enough), before):
            objective.gradient(run.point, position.slot, run.gradient)  # the certificate reads the last derivatives
            return
        stepper.solve(accuracy, enough, _SETTLED * self.tol**2 * abs(before), 0, _CORRECTIONS)
        stepper.finish(levels=True)
        log.add(position.value + sub.penalty(run.point[sub.places]), 1.0, False, objective)

    def _weights(self, alpha: float) -> Table | None:
        """None where the alphas are too far apart to extrapolate."""
        if len(self.past) < 2 or not alpha > _LEAST_RATIO * self.past[-1][0]:
            return None
        return _lagrange(tuple([int(past[0] / alpha * 2**40 + 0.5) / 2**40 for past in self.past]))

    def _table(self, sub: Subproblem) -> Table:
        """For each past solution, its values on the set and then its slopes."""
        size, table = sub.places.size, self._rows
        stale = range(len(self.past))
        if self._added == 1 and len(table) == len(stale):
            table[:-1], stale = table[1:], stale[-1:]
        else:
            table = np.empty((len(stale), 2 * size))
        for row in stale:
            _, x, gradient = self.past[row]
            table[row, :size], table[row, size:] = x[sub.places], gradient[sub.places]
        self._rows, self._added = table, 0
        return table


@functools.lru_cache(8)
def _lagrange(ratios: tuple[float, ...]) -> Table | None:
    """A column of weights that extrapolate in log alpha to a ratio of 1, or None if the ratios are too uneven."""
    nodes = [math.log(ratio) for ratio in ratios]
    if len(set(nodes)) < len(nodes):
        return None
    weights = [math.prod(other / (other - node) for other in nodes if other != node) for node in nodes]
    return np.array(weights)[:, np.newaxis] if sum(map(abs, weights)) < _MOST_GAIN else None
