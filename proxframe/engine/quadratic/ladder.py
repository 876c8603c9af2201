"""Ever better preconditioners for the Hessian on every coordinate, each built once conjugate gradients have earned it.

The rungs are a diagonal, a factorised Gram matrix, and the same again once it is out of date or has proved too rough.
"""

import functools
import math
from collections.abc import Callable

from proxframe.arrays import Vector
from proxframe.engine.diagonal import diagonal_guess
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic import costs
from proxframe.engine.quadratic.factors import FeatureFactors, RowFactor
from proxframe.engine.quadratic.preconditioner import Preconditioner
from proxframe.matrix.cholesky import SHIFT

_TRIAL, _LEAST_TRIAL = 0.1, 6  # the share of a rung's price, and the products, that go by before the pace is trusted
_FINISHED = 1e-9  # about what a solve's last products gain, as a share of all
_SAME = 0.01  # between diagonals, relatively


class Ladder:
    def __init__(self, problem: Problem) -> None:
        model = problem.model
        self.quadratic, self.way = model.loss.quadratic, costs.factoring(model.sample, model.loss)
        self.factor = RowFactor() if self.way.by_rows else FeatureFactors(self.way.tables)
        self._apply: Callable[[Vector], Vector] | None = None
        self._factored: Vector | None = None  # the `extra` in the factor, while the curvature stays as it was
        self._spent = 0.0  # passes on this rung, in all solves

    @property
    def has_factors(self) -> bool:
        return self.way.passes < math.inf

    def on(self, problem: Problem, extra: Vector) -> Preconditioner:
        """For one solve with H + diag(extra), after `Objective.fix_curvature`."""
        last, decreases = self._factored, list[float]()
        if last is None or not self.quadratic or (abs(extra - last) > _SAME * last + SHIFT * problem.curvatures).any():
            self._factored = None
        diagonal = functools.cache(lambda: diagonal_guess(problem, folded=True))

        def apply(v: Vector) -> Vector:
            return self._apply(v) if self._apply else v / diagonal()

        def improves(decrease: float) -> bool:
            decreases.append(decrease)
            if due := self._is_due(decreases):
                self._apply = self.factor.renewed(problem, extra, precise=self._factored is not None)
                self._factored, self._spent, decreases[:] = extra, 0.0, [decrease]
            self._spent += self._passes
            return due

        return Preconditioner(apply, False, improves)

    @property
    def _passes(self) -> float:
        """For each product."""
        return 1.0 + (self.way.solve if self._apply else 0.0)

    @property
    def _price(self) -> float:
        """Of the next rung, in passes."""
        way = self.way
        if self._factored is not None:
            return math.inf if self.factor.precise else 2 * way.gram + way.factor
        return way.factor if self._apply and (self.quadratic or way.by_rows) else way.gram + way.factor

    def _is_due(self, decreases: list[float]) -> bool:
        """Once this rung has cost as much as the next, or would before the solve ends at its present pace."""
        price, count = self._price, len(decreases) - 1
        if price == math.inf:
            return False
        # Under any other loss, one factor serves many solves, and `auto` has tried `lbfgs` already.
        if self._spent >= price or (not self._apply and (self.way.outright or not self.quadratic)):
            return True
        if count < max(_LEAST_TRIAL, _TRIAL * price / self._passes):
            return False
        span = count // 3
        earlier, later = decreases[-1 - span] - decreases[-1 - 2 * span], decreases[-1] - decreases[-1 - span]
        left = math.log(later / (_FINISHED * decreases[-1])) if later > 0 else 0.0
        return left > 0 and left * span * self._passes > price * math.log(earlier / later + 1e-300)
