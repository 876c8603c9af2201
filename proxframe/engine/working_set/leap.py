"""The start for the next alpha of a path, predicted from the last few solutions.

Their points and gradients are extrapolated alike, which gives a point near the next solution and about its
gradient, without reading the data. The working set's model is minimised from there, so that coordinates enter
and leave where a polynomial alone would run past the kink. A few more steps on the set's own columns correct it,
and the result is usually certified after one pass over the data.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.engine.working_set.steps import Steps
from proxframe.fusion import Given, Record, kernel, portable
from proxframe.matrix.vectors import copy

_POINTS, _LINEAR_POINTS = 4, 2  # a lasso's path is straight between its kinks, which more points would magnify
_CORRECTIONS = 5
_LEAST_RATIO, _LEAST_SPAN = 0.6, 1e-3  # of an alpha to the last, and to the oldest
_MOST_GAIN = 2.0**_POINTS + 4  # by which the weights may magnify the errors of the points


class Trail(Record):
    """The last few solutions, in a ring."""

    past: NDArray  # for each, the whole problem's point and its gradient
    alphas: Vector
    weights: Vector
    linear: Given[bool]  # it extrapolates in alpha, and not in its logarithm
    count: int = 0  # of all that it has been told

    @classmethod
    def of(cls, size: int, linear: bool) -> Trail:
        alphas, weights = np.zeros((2, _LINEAR_POINTS if linear else _POINTS))
        return cls(past=np.zeros((alphas.size, 2, size)), alphas=alphas, weights=weights, linear=linear)

    @kernel
    def remember(self, alpha: float, x: Vector, gradient: Vector) -> None:
        row = self.count % self.alphas.size
        copy(x, self.past[row, 0])
        copy(gradient, self.past[row, 1])
        self.alphas[row], self.count = alpha, self.count + 1

    @kernel
    def aim(self, alpha: float) -> bool:
        """Set Lagrange's weights. False if the alphas are too far apart or too uneven to extrapolate."""
        alphas, gain = self.alphas[: self.count], 0.0
        if alphas.size < 2:
            return False
        newest, oldest = alphas[(self.count - 1) % alphas.size], alphas[self.count % alphas.size]
        for a in range(alphas.size):
            self.weights[a], own = 1.0, self._node(alphas[a] / alpha)
            for b in range(alphas.size):
                other = self._node(alphas[b] / alpha)
                self.weights[a] *= 1.0 if a == b else other / (other - own)
            gain += abs(self.weights[a])
        return alpha > _LEAST_RATIO * newest and alpha > _LEAST_SPAN * oldest and gain < _MOST_GAIN

    @kernel(inline=True)
    def _node(self, ratio: float) -> float:
        return ratio - 1.0 if self.linear else math.log(ratio)

    @kernel
    def extrapolate(self, places: Indices, values: Vector, slopes: Vector, newest: Vector) -> None:
        """At these places, once it is aimed. `newest` receives the values of the last solution."""
        past, last = self.past, (self.count - 1) % self.alphas.size
        for t in range(places.size):
            values[t], slopes[t], newest[t] = 0.0, 0.0, past[last, 0, places[t]]
        for row in range(len(past)):
            weight = self.weights[row]
            for t in range(places.size):
                values[t] += weight * past[row, 0, places[t]]
                slopes[t] += weight * past[row, 1, places[t]]


class Leap(Record):
    """The work on one set, which is one compiled call wherever its steps are compiled."""

    steps: Steps
    stationarity: Callable[[Vector, Vector], float]
    trail: Trail
    places: Indices  # of the set's coordinates in the whole problem
    values: Vector  # predicted
    slopes: Vector
    renews: Given[bool]  # the model has no secant updates to keep it fresh
    levels: Given[bool]  # the intercept
    accuracy: Given[float]
    enough: Given[float]  # these two are shares of F
    goal: Given[float]

    @portable
    def take(self) -> float:
        """Returns F on the set, or infinity if the prediction is worse than the last solution, which then stays."""
        steps = self.steps
        model, position, objective = steps.approximation, steps.position, steps.objective
        self.trail.extrapolate(self.places, self.values, self.slopes, steps.values)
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
