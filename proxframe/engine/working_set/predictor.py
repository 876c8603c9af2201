"""The start for the next alpha of a path, predicted from the last few solutions.

Their points and gradients are extrapolated alike, which gives a point near the next solution and about its
gradient, without reading the data. The working set's model is minimised from there, so that coordinates enter
and leave where a polynomial alone would run past the kink. The result is often certified as it stands.
"""

import math
from collections import deque

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.engine.history import Log
from proxframe.engine.working_set.gram_subproblem import GramSubproblem
from proxframe.engine.working_set.run import WorkingSetRun
from proxframe.engine.working_set.subproblem import Subproblem

_POINTS = 4
_LONGEST_STRIDE = 0.5  # in log alpha
_MOST_GAIN = 2.0**_POINTS + 4  # by which the weights may magnify the errors of the points


class Predictor:
    def __init__(self, run: WorkingSetRun, tol: float) -> None:
        self.run = run
        # Under a quadratic loss and a norm the path is about linear in alpha; otherwise it is smoother in its log.
        self.linear = run.problem.model.loss.quadratic
        # The gap falls as the root of this share of F. Only a quadratic loss's model is worth solving to the end.
        self.enough = min(max(1e-3 * tol**2, 1e-30 if self.linear else 1e-15), 1e-10)
        self.past: deque[tuple[float, Vector, Vector]] = deque(maxlen=2 if self.linear else _POINTS)
        self._gathered: tuple[Subproblem | None, deque[Vector]] = None, deque()

    def remember(self, alpha: float) -> None:
        """The run has solved for `alpha`."""
        run, (sub, rows) = self.run, self._gathered
        self.past.append((alpha, run.point, run.gradient))
        if sub:
            rows.append(np.concatenate([run.point[sub.places], run.gradient[sub.places]]))

    def leap(self, alpha: float, log: Log) -> None:
        """Move the run, which has been resumed under `alpha`, to the prediction if that is better than its point."""
        run, sub = self.run, self.run.sub
        if sub is None or not sub.built or (weights := self._weights(alpha)) is None:
            return
        objective, table, size = run.problem.objective, self._table(sub), sub.places.size
        guess, present = np.einsum("k,kj", weights, table), table[-1, :size]
        if not isinstance(sub, GramSubproblem):
            sub.renew(objective, run.slot, run.floor)
        before = run.value + sub.penalty(present)
        values = sub.minimise(guess[:size], guess[size:], 0.0, self.enough * abs(before) + 1e-300)
        point, gradient = np.zeros(run.point.size), np.empty(run.point.size)
        point[sub.places] = values
        value = objective.gradient(point, 1 - run.slot, gradient)
        if (after := value + sub.penalty(values)) <= before:
            log.add(after, 1.0, False, objective)
            run.point, run.gradient, run.value, run.slot = point, gradient, value, 1 - run.slot
        else:  # the certificate reads the derivatives of the last request
            objective.gradient(run.point, run.slot, gradient)

    def _weights(self, alpha: float) -> list[float] | None:
        """Lagrange's, or None where the alphas are too far apart or too uneven to extrapolate."""
        alphas = [past[0] for past in self.past]
        if len(alphas) < 2 or len(set(alphas)) < len(alphas) or not alpha > math.exp(-_LONGEST_STRIDE) * alphas[-1]:
            return None
        nodes = [node - alpha if self.linear else math.log(node / alpha) for node in alphas]
        weights = [math.prod([other / (other - node) for other in nodes if other != node]) for node in nodes]
        return weights if sum(map(abs, weights)) < _MOST_GAIN else None

    def _table(self, sub: Subproblem) -> Table:
        """For each past solution, its values on the set and then its slopes."""
        if self._gathered[0] is not sub:
            rows = (np.concatenate([x[sub.places], gradient[sub.places]]) for _, x, gradient in self.past)
            self._gathered = sub, deque(rows, self.past.maxlen)
        return np.array(self._gathered[1])
