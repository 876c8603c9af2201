"""Where the steps on a working set are taken: on the whole problem, or on a copy of the set's columns."""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.objective import Objective
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.product_subproblem import ProductSubproblem
from proxframe.engine.quadratic.root_subproblem import RootSubproblem
from proxframe.engine.quadratic.subproblem import Subproblem
from proxframe.engine.working_set.steps import Position, Steps, ThoroughSteps
from proxframe.fusion import Given, Link, Record, kernel, lazy, portable


class Whole(Record):
    """The problem that a working set is part of."""

    objective: Objective
    point: Vector
    gradient: Vector
    places: Indices  # of the set's coordinates
    apart: Given[bool]
    share: Given[float]  # of the data, that the copy holds

    @portable
    def catch_up(self, steps: Steps) -> None:
        if self.apart:
            self.objective.take_counts(steps.objective, self.share)
            _carry(steps.point, steps.places, self.point, self.places)
            self.objective.gradient(self.objective.nothing, steps.position.slot, self.gradient)


@kernel
def _carry(source: Vector, origins: Indices, out: Vector, places: Indices) -> None:
    for t in range(places.size):
        out[places[t]] = source[origins[t]]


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
        self.compiled = isinstance(sub, GramSubproblem) and sub.compiled

    def fuse(self, loop: Any) -> Any:
        """A portable method that takes the steps, compiled if they can be."""
        return self.steps.objective.fuse(loop) if self.compiled else loop

    @lazy
    def whole(self) -> Whole:
        sub, share = self.sub, self.sub.model.share_of(self.sub.part) if self.apart else math.nan
        space: dict[str, Any] = {"objective": sub.problem.objective, "point": self.point, "gradient": self.gradient}
        return Whole(places=sub.places, apart=self.apart, share=share, **space)

    @lazy
    def stationarity(self) -> Any:
        """As `Subproblem.stationarity`, for a fused loop to call."""
        sub: Any = self.sub
        return Link(sub.cycle.stationarity) if self.compiled else sub.stationarity

    @property
    def can_level(self) -> bool:
        """Whether `Steps.level_intercept` is cheap, and of use: a quadratic loss's is level already."""
        sub = self.sub
        return self.apart and sub.lead == 1 and not sub.quadratic and sub.model.loss.diagonal_hessian

    def solve(self, accuracy: float, enough: float, goal: float, least: int, most: int) -> None:
        """As `Steps.solve`."""
        self.fuse(self.steps.solve)(accuracy, enough, self.stationarity, goal, least, most)

    def finish(self) -> None:
        """Bring the whole problem up to date with the copy."""
        if self.apart:
            self.whole.catch_up(self.steps)
