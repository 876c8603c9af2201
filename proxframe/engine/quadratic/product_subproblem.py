"""Newton-CG: the model of a smooth problem whose Gram matrix is costly, solved through Hessian products."""

import itertools

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.pass_costs import step_cost
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.ladder import Ladder
from proxframe.engine.quadratic.newton_system import NewtonSystem
from proxframe.engine.quadratic.selection import WorkingSet
from proxframe.engine.quadratic.subproblem import Subproblem
from proxframe.fusion import clock

_MOST_PRODUCTS = 250
# A quadratic model is solved outright, but an interrupt would lose that work. So the first solve ends after these
# nanoseconds or these products, whichever is later, and each solve may take several times as many as the last.
_UNBROKEN, _FIRST_PRODUCTS, _GROWTH, _LONGEST = 5e8, 50, 4, 20_000
_GAP_SHARE = 0.5  # of the error that is allowed
# For Nash's test. A fresh factor of the rows is the model's inverse, so that more digits cost next to nothing.
_ACCURACY, _EXACT_ACCURACY, _QUADRATIC_ACCURACY = 0.2, 1e-4, 1e-13
_LEAST_DAMPING = 1e-14


class ProductSubproblem(Subproblem):
    """Its set holds every coordinate."""

    _objective = _tol = 0.0

    def __init__(self, problem: Problem, chosen: WorkingSet) -> None:
        super().__init__(problem, chosen)
        self.ladder = Ladder(problem)
        unbroken = max(_FIRST_PRODUCTS, int(_UNBROKEN / step_cost(self.model.sample)))
        self._products = unbroken if self.quadratic else _MOST_PRODUCTS

    def aim(self, objective: float, tol: float) -> None:
        """From this F, the next minimisation need go only to where a duality gap would be within `tol`."""
        self._objective, self._tol = objective, tol

    def _build(self, floor: float) -> None:
        penalty = self.problem.penalty
        if penalty.ridge or penalty.prox.active:  # a floor would block the many moves that only lower the penalty
            floor = 0.0
        self.damping = (_LEAST_DAMPING + floor / self.problem.bend) * self.problem.curvatures

    def accuracy(self, covered: bool) -> float:
        if self.quadratic:
            return _QUADRATIC_ACCURACY
        return _EXACT_ACCURACY if self.ladder.way.by_rows and self.outputs == 1 else _ACCURACY

    def _in_order(self, vector: Vector) -> Vector:
        ordered = np.empty(vector.size)
        ordered[self.places] = vector
        return ordered

    def penalty(self, values: Vector) -> float:
        return self.problem.penalty.value(self._in_order(values))

    def minimise(self, values: Vector, slopes: Vector, accuracy: float, enough: float) -> Vector:
        penalty, gradient, extra = self.problem.penalty, self._in_order(slopes), self.damping.copy()
        x = self._in_order(values)[: penalty.size]
        nudge, (here, beside) = 1e-6 * np.abs(x) + 1e-100, np.zeros((2, x.size))
        penalty.prox.subgradient(x, here)
        penalty.prox.subgradient(x + nudge, beside)
        gradient[: x.size] += here + penalty.ridge * x
        extra[: x.size] += np.maximum(beside - here, 0.0) / nudge + penalty.ridge
        products, reached = itertools.count(), [0.0]

        def settled(decrease: float, remainder: float) -> bool:
            """Nash's test: the last product gained little beside the average of them all."""
            gain, reached[0] = decrease - reached[0], decrease
            closed = remainder < max(enough, _GAP_SHARE * self._tol * (self._objective - decrease) * self.quadratic)
            return closed or next(products) * gain < accuracy * decrease or clock() > self.deadline

        system = NewtonSystem(self.problem, np.arange(values.size), extra, self.ladder.on(self.problem, extra))
        solution = system.solve(gradient, settled, self._products)
        if self.quadratic and solution.products == self._products:
            self._products = min(_GROWTH * self._products, _LONGEST)
        return values + solution.move[self.places]
