"""Where the steps on a working set are taken: on the whole problem, or on a copy of the set's columns."""

from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.objective import NOTHING
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.product_subproblem import ProductSubproblem
from proxframe.engine.quadratic.root_subproblem import RootSubproblem
from proxframe.engine.quadratic.subproblem import Subproblem
from proxframe.engine.working_set.steps import Position, Steps, ThoroughSteps
from proxframe.fusion import Link, lazy
from proxframe.maths import dot

_LEVEL = 1e-12  # of f: from a gain this small, one Newton step leaves the intercepts only rounding


class Stepper:
    """It moves the whole problem's `point` and `gradient` in place: at each step or, if it works `apart`, at the end.

    Passes over a copy are cheap, and they leave the scores in the slots of the whole.
    """

    def __init__(self, sub: Subproblem, position: Position, point: Vector, gradient: Vector, apart: bool) -> None:
        self.sub, self.point, self.gradient, self.apart = sub, point, gradient, apart
        objective, places = sub.problem.objective, sub.places
        if apart:
            objective, places, (point, gradient) = sub.part.objective, sub.part_places, np.zeros((2, sub.part.size))
            point[places], gradient[places] = self.point[sub.places], self.gradient[sub.places]
        kind = ThoroughSteps if isinstance(sub, RootSubproblem | ProductSubproblem) else Steps
        space = {"objective": objective, "point": point, "gradient": gradient}
        self.steps = kind.on(places, approximation=sub.approximation, position=position, **space)

    @lazy
    def _loop(self) -> tuple[Any, Any]:
        sub, steps = self.sub, self.steps
        if isinstance(sub, GramSubproblem) and sub.compiled:
            return steps.objective.fuse(steps.solve), Link(sub.cycle.stationarity)
        return steps.solve, sub.stationarity

    def solve(self, accuracy: float, enough: float, goal: float, least: int, most: int) -> None:
        """As `Steps.solve`."""
        solve, stationarity = self._loop
        solve(accuracy, enough, stationarity, goal, least, most)

    def jump(self, values: Vector, ceiling: float) -> bool:
        """Go to these values of the set, unless F is above the `ceiling` there. Returns whether it went."""
        steps, position = self.steps, self.steps.position
        before, steps.point[steps.places], trial = self.point[self.sub.places], values, 1 - position.slot
        value = steps.objective.gradient(steps.point, trial, steps.gradient)
        if value + self.sub.penalty(values) <= ceiling:
            position.value, position.slot, position.length = value, trial, 1.0
            return True
        steps.point[steps.places] = before
        return False

    def finish(self, levels: bool) -> None:
        """If it `levels` the intercepts on the copy, the duality gap needs no pass to balance them."""
        sub, steps = self.sub, self.steps
        if not self.apart:
            return
        if levels and sub.lead and not sub.quadratic and sub.model.loss.diagonal_hessian:
            self._level_intercepts()
        sub.model.charge(sub.part)
        self.point[sub.places] = steps.point[steps.places]
        sub.problem.objective.gradient(NOTHING, steps.position.slot, self.gradient)

    def _level_intercepts(self) -> None:
        sub, steps = self.sub, self.steps
        objective, position, slopes = steps.objective, steps.position, steps.gradient[-sub.lead :]
        if 0 < (gain := dot(slopes, slopes) / sub.problem.bend) < _LEVEL * abs(position.value):
            objective.fix_curvature(position.slot)
            moves = slopes / sub.part.curvature_totals()
            if 0 < dot(moves, slopes) < 1e4 * gain:
                steps.point[-sub.lead :] -= moves
                position.value = objective.gradient(steps.point, position.slot, NOTHING)
