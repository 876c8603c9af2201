"""Proximal Newton steps on one working set."""

from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.line_root import line_root
from proxframe.engine.objective import Objective
from proxframe.engine.problem import Problem, rounding
from proxframe.fusion import Given, Record, kernel, portable
from proxframe.maths import dot

_STEEPEST = 100
# A step this short, whose decrease is within this many roundings of f, would only leave specks in the place of zeros.
_SPECK, _UNSEEN = 1e-5, 1e3
_LEVELLINGS, _NEARLY_LEVEL, _LEVEL = 3, 1e-7, 1e-28  # what the intercept may gain, as a share of f
_NEARLY_PERFECT = 1e-6  # F over that of the null model


class Position(Record):
    """What passes from one step to the next, whatever the set."""

    value: float  # of f
    slot: int = 0
    length: float = 1.0  # of the last step, as a share of its proposal
    floor: float = 0.0  # under the loss's second derivative, raised while steps overshoot
    failures: int = 0  # how many steps were cut to next to nothing
    cuts: int = 0  # how many were cut at all
    convex: Given[bool]  # whether g is
    bend: Given[float]
    null_value: Given[float]
    origin_value: Given[float]

    @classmethod
    def of(cls, problem: Problem, value: float) -> Position:
        # From the null model of rare events the curvature rises steeply, so that a full Newton step would overshoot.
        bound = problem.model.loss.curvature_bound if value == problem.null_value else 0.0
        return cls(
            floor=bound if 1.5 * problem.bend < bound < _STEEPEST * problem.bend else 0.0,
            value=value,
            convex=problem.penalty.prox.convex,
            bend=problem.bend,
            null_value=problem.null_value,
            origin_value=problem.origin_value,
        )

    @portable
    def adjust_floor(self, objective: float) -> None:
        self.failures += self.length < 1e-3
        self.cuts += self.length < 1
        if self.length < 0.3:
            # Near a perfect fit, the curvature that matters has fallen with the objective.
            share = 10 * objective / self.null_value if 0 < objective < 0.01 * self.null_value else 0.1
            self.floor = 10 * self.floor if 10 * self.floor > self.bend * share else self.bend * share
        elif self.length == 1:
            self.floor *= 0.1


class Steps(Record):
    """`objective` is on the set's columns or on all. `point` and `gradient` are its, and are changed in place."""

    approximation: Any
    position: Position
    objective: Objective
    point: Vector
    gradient: Vector
    places: Indices  # of the set's coordinates in those two
    values: Vector  # on the set
    slopes: Vector
    proposal: Vector
    move: Vector
    change: Vector

    @classmethod
    def on(cls, places: Indices, **fields: Any) -> Steps:
        values, slopes, proposal, move, change = np.empty((5, places.size))
        return cls(places=places, values=values, slopes=slopes, proposal=proposal, move=move, change=change, **fields)

    @portable
    def solve(self, accuracy: float, enough: float, stationarity: Any, goal: float, least: int, most: int) -> None:
        """Take from `least` to `most` steps, until the set's `stationarity(values, slopes)` is down to `goal`."""
        if least == 0:  # else the first step reads them
            self.read()
        for taken in range(most):
            if taken >= least and stationarity(self.values, self.slopes) <= goal:
                break
            self.take(accuracy, enough)

    @portable
    def take(self, accuracy: float, enough: float) -> None:
        """Go to the model's minimiser, or as far towards it as lowers F enough."""
        model, position, objective, proposal = self.approximation, self.position, self.objective, self.proposal
        self.read()
        model.renew(objective, position.slot, position.floor)
        model.propose(self.values, self.slopes, accuracy, enough, proposal)
        self.place(1.0)
        trial, base, before = 1 - position.slot, model.penalty(self.values), position.value
        value, gain = objective.gradient(self.point, trial, self.gradient), model.penalty(proposal) - base
        predicted, change = dot(self.slopes, self.move) + gain, value - before + gain
        predicted = 0.0 if predicted > 0.0 else predicted
        noise, length = rounding(before, position.origin_value) + 1e-14 * abs(base), 1.0
        # A jump in g is no slope, so a share of the prediction cannot be asked of it.
        demand = 0.1 if position.convex else 1e-4
        while length and not change <= length * demand * predicted + noise:
            shorter = self._shorter(length, predicted, change, gain)
            if not position.convex and shorter < _SPECK and shorter * abs(predicted) < _UNSEEN * noise:
                shorter = 0.0
            self.place(shorter / length)
            length = shorter
            change = objective.along(position.slot, trial, length)[0] - before + model.penalty(proposal) - base
        if length < 1:
            value = objective.gradient(self.point, trial, self.gradient)
        position.value, position.slot, position.length = value, trial, length
        self.read()
        model.observe(self.move, self.change, -change, length)
        position.adjust_floor(value + base)

    @portable
    def level_intercept(self) -> None:
        """Newton steps on the only intercept, if it is near its best, which spare a duality gap its own pass."""
        objective, position, point, gradient = self.objective, self.position, self.point, self.gradient
        for _ in range(_LEVELLINGS):
            slope = gradient[-1]
            gain = slope * slope / position.bend
            if not _LEVEL * abs(position.value) < gain < _NEARLY_LEVEL * abs(position.value):
                return
            bend = objective.fix_curvature(position.slot)
            if not bend > 1e-4 * position.bend:
                return
            point[-1] -= slope / bend
            position.value = objective.gradient(point, position.slot, gradient)

    @portable
    def _shorter(self, length: float, predicted: float, change: float, gain: float) -> float:
        """The minimum of the parabola through both ends, within limits."""
        rise = change - length * predicted
        best = -0.5 * length * predicted / rise if rise else 0.0
        return length * (length > 1e-30) * (0.5 if best > 0.5 else best if best > 0.1 else 0.1)

    @kernel
    def place(self, share: float) -> None:
        """Cut the proposal to this share of its distance, and put it in the point."""
        values, proposal, move, point, places = self.values, self.proposal, self.move, self.point, self.places
        for t in range(places.size):
            if share != 1.0:
                proposal[t] = values[t] + share * move[t] if share else values[t]
            move[t], point[places[t]] = proposal[t] - values[t], proposal[t]

    @kernel
    def read(self) -> None:
        """Take the set's values and slopes, and how the slopes have changed, from the point and its gradient."""
        values, slopes, change, places = self.values, self.slopes, self.change, self.places
        for t in range(places.size):
            change[t] = self.gradient[places[t]] - slopes[t]
            values[t], slopes[t] = self.point[places[t]], self.gradient[places[t]]


class ThoroughSteps(Steps):
    """After a full step fails, the minimum along it is found. That lies just past the row that spoilt the step, so
    the next model will know of it."""

    def take(self, accuracy: float, enough: float) -> None:
        super().take(accuracy, enough)
        position = self.position
        # Here any floor would outweigh the penalty, which alone says where to go.
        if 0 <= position.value + self.approximation.penalty(self.values) < _NEARLY_PERFECT * position.null_value:
            position.floor = 0.0

    def _shorter(self, length: float, predicted: float, change: float, gain: float) -> float:
        if length == 1 and predicted < 0 and (root := line_root(_Chord(self, gain), predicted)) < 1:
            return root
        return super()._shorter(length, predicted, change, gain)


class _Chord:
    """f along a step, plus the chord of g, which rises by `gain`."""

    def __init__(self, steps: Steps, gain: float) -> None:
        self.objective, self.slot, self.gain = steps.objective, steps.position.slot, gain

    def slope_at(self, length: float) -> float:
        return self.objective.along(self.slot, 1 - self.slot, length)[1] + self.gain
