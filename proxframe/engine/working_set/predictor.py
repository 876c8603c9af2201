"""The start for the next alpha of a path, predicted from the last few solutions.

Their points and gradients are extrapolated alike, which gives a point near the next solution and about its
gradient, without reading the data. The working set's model is minimised from there, so that coordinates enter
and leave where a polynomial alone would run past the kink. A few more steps on the set's own columns correct it,
and the result is usually certified after one pass over the data.
"""

import functools
import math
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.engine.history import Log
from proxframe.engine.parts import Run
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.subproblem import Subproblem
from proxframe.engine.working_set.run import WorkingSetRun, copying_pays
from proxframe.engine.working_set.stepper import Stepper
from proxframe.engine.working_set.steps import Steps
from proxframe.fusion import Given, Record, kernel, portable

_POINTS, _QUADRATIC_POINTS = 4, 2  # a lasso's path is straight between its kinks, which more points would magnify
_CORRECTIONS, _ACCURACY = 5, 1e-6
_SETTLED = 0.05  # stationarity over tol^2 F, below which the gap is likely to be within tol
_LEAST_RATIO, _LEAST_SPAN = 0.6, 1e-3  # of an alpha to the last, and to the oldest
_MOST_GAIN = 2.0**_POINTS + 4  # by which the weights may magnify the errors of the points


class Leap(Record):
    """The work on one set, which is one compiled call wherever its steps are compiled."""

    steps: Steps
    stationarity: Callable[[Vector, Vector], float]
    past: NDArray  # a ring of solutions: the whole problem's point, and its gradient
    places: Indices  # of the set's coordinates in those
    values: Vector  # predicted
    slopes: Vector
    renews: Given[bool]  # the model has no secant updates to keep it fresh
    levels: Given[bool]  # the intercept
    accuracy: Given[float]
    enough: Given[float]  # these two are shares of F
    goal: Given[float]

    @portable
    def take(self, weights: Vector, newest: int) -> float:
        """Returns F on the set, or infinity if the prediction is worse than the `newest` solution, which then stays."""
        steps = self.steps
        model, position, objective = steps.approximation, steps.position, steps.objective
        self._extrapolate(weights, newest)
        before, trial = position.value + model.penalty(steps.values), 1 - position.slot
        enough = self.enough * abs(before) + 1e-300
        if self.renews:
            model.renew(objective, position.slot, position.floor)
        model.propose(self.values, self.slopes, self.accuracy, enough, steps.proposal)
        steps.place(1.0)
        value = objective.gradient(steps.point, trial, steps.gradient)
        if not value + model.penalty(steps.proposal) <= before + 1e-14 * abs(before):
            steps.place(0.0)
            return math.inf
        position.value, position.slot, position.length = value, trial, 1.0
        steps.solve(self.accuracy, enough, self.stationarity, self.goal * abs(before), 0, _CORRECTIONS)
        if self.levels:
            steps.level_intercept()
        return position.value + model.penalty(steps.values)

    @kernel
    def _extrapolate(self, weights: Vector, newest: int) -> None:
        """The `weights` go from the newest solution back. Its own values become those of the steps."""
        past, places, values, slopes, own = self.past, self.places, self.values, self.slopes, self.steps.values
        for t in range(places.size):
            values[t], slopes[t], own[t] = 0.0, 0.0, past[newest, 0, places[t]]
        for age in range(weights.size):
            row = (newest + len(past) - age) % len(past)
            for t in range(places.size):
                values[t] += weights[age] * past[row, 0, places[t]]
                slopes[t] += weights[age] * past[row, 1, places[t]]


class Predictor:
    def __init__(self, run: WorkingSetRun, tol: float) -> None:
        self.run, self.tol, self.quadratic = run, tol, run.planner.loss.quadratic
        points = _QUADRATIC_POINTS if self.quadratic else _POINTS
        self.alphas: deque[float] = deque(maxlen=points)  # newest first
        self.past, self.newest = np.empty((points, 2, run.point.size)), 0
        self._on_set: tuple[Stepper, Any] | None = None  # with the `take` of its leap

    @classmethod
    def of(cls, run: Run, tol: float) -> Predictor | None:
        """None unless the run has working sets and a better start would save it time."""
        if not isinstance(run, WorkingSetRun):
            return None
        # A factor solves a smooth quadratic from anywhere, and on a cluster any quadratic takes one round.
        outright = run.problem.penalty.prox.has_gradient or run.problem.model.sample.remote
        return None if run.planner.loss.quadratic and outright else cls(run, tol)

    def remember(self, alpha: float) -> None:
        """The run has solved for `alpha`."""
        self.alphas.appendleft(alpha)
        self.newest = newest = (self.newest + 1) % len(self.past)
        self.past[newest, 0], self.past[newest, 1] = self.run.point, self.run.gradient

    def leap(self, alpha: float, log: Log) -> None:
        """Move the run, which has been resumed under `alpha`, to the prediction if that is better than its point."""
        run = self.run
        if run.sub is None or (weights := self._weights(alpha)) is None:
            return
        if self.quadratic:  # one step will do, if the set has all that it needs
            run.plan_ahead()
        if not (self._on_set and self._on_set[0].sub is run.sub):
            self._on_set = self._prepare(run.sub)
        stepper, take = self._on_set
        if (value := take(weights, self.newest)) < math.inf:
            stepper.finish()
            log.add(value, 1.0, False, run.problem.objective)
        else:  # the certificate reads the last derivatives
            run.problem.objective.gradient(run.point, run.position.slot, run.gradient)

    def _prepare(self, sub: Subproblem) -> tuple[Stepper, Any]:
        sample, secants = sub.model.sample, isinstance(sub, GramSubproblem) and not sub.quadratic
        apart = not (sub.chosen.features is None or sample.matrix.mapped or sample.remote)
        stepper = self.run.stepper(sub, copying_pays(sub) if sub.quadratic else apart)
        values, slopes = np.empty((2, sub.places.size))
        leap = Leap(
            steps=stepper.steps,
            stationarity=stepper.stationarity,
            past=self.past,
            places=sub.places,
            values=values,
            slopes=slopes,
            renews=not secants,
            levels=stepper.can_level,
            accuracy=_ACCURACY if secants else sub.accuracy(True),
            enough=min(max(1e-3 * self.tol**2, 1e-15), 1e-10),  # the gap falls as its root
            goal=_SETTLED * self.tol**2,
        )
        return stepper, stepper.fuse(leap.take)

    def _weights(self, alpha: float) -> Vector | None:
        """None where the alphas are too far apart to extrapolate."""
        if len(self.alphas) < 2 or not alpha > max(_LEAST_RATIO * self.alphas[0], _LEAST_SPAN * self.alphas[-1]):
            return None
        return _lagrange(tuple([int(past / alpha * 2**40 + 0.5) / 2**40 for past in self.alphas]), self.quadratic)


@functools.lru_cache(8)
def _lagrange(ratios: tuple[float, ...], linear: bool) -> Vector | None:
    """Weights that extrapolate to a ratio of 1, in alpha or else its logarithm. None if the ratios are too uneven."""
    nodes = [ratio - 1 if linear else math.log(ratio) for ratio in ratios]
    if len(set(nodes)) < len(nodes):
        return None
    weights = [math.prod(other / (other - node) for other in nodes if other != node) for node in nodes]
    return np.array(weights) if sum(map(abs, weights)) < _MOST_GAIN else None
