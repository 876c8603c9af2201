"""When a Gram matrix is built anew, and when a secant update will do."""

import math
from collections.abc import Callable

from proxframe.arrays import Table, Vector
from proxframe.engine.objective import Objective
from proxframe.engine.quadratic.gram_form import learn_secant
from proxframe.fusion import Given, Record, portable
from proxframe.matrix.vectors import copy

_SLOW = 0.05  # a step that gains more than this share of the last one's gain


class GramApproximation(Record):
    """A Gram subproblem as Newton steps see it. Where its calls are links, those steps run compiled."""

    build: Callable[[float, float], None]  # given the floor under the curvatures, and how many rows to sample
    refresh: Callable[[], None]
    propose: Callable[[Vector, Vector, float, float, Vector], object]
    penalty: Callable[[Vector], float]
    gram: Table
    secant: Table  # the last move, its change of gradient, and room to work
    exact: Given[bool]  # f is quadratic, so one matrix serves for good
    steps_per_gram: Given[float]  # while progress is slow; 0 for no secant updates
    extra_steps: Given[float]
    rows_sampled: float
    age: int = -1  # in steps; negative while the next renewal must build
    last_decrease: float = math.inf

    @portable
    def renew(self, objective: Objective, slot: int, floor: float) -> None:
        if self.age < 0:
            objective.fix_curvature(slot)
            self.build(0.0 if self.exact else floor, self.rows_sampled)
            self.age = 0
            self.refresh()
        elif self.age > 0:
            learn_secant(self.gram, self.secant[0], self.secant[1], self.secant[2])
            self.refresh()

    @portable
    def observe(self, move: Vector, change: Vector, decrease: float, length: float) -> None:
        if self.exact:
            return
        slow, self.last_decrease = decrease > _SLOW * self.last_decrease, decrease
        if length < 1:
            self.rows_sampled *= 3  # the rows that it left out may be why the step overshot
        self.age += 1
        if self.age < self.steps_per_gram * (1 if slow else 3) + self.extra_steps and length == 1:
            copy(move, self.secant[0])
            copy(change, self.secant[1])
        else:
            self.age = -1
