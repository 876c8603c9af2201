"""Leaving the coordinates that a separable g holds at zero out of the Newton systems of a non-smooth fit."""

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.selection import Selector
from proxframe.engine.saddle.design import Design
from proxframe.engine.saddle.dual_point import DualPoints
from proxframe.engine.working_set.ranking import NO_UNITS, Ranking

_PAYS = 400  # features
_GROWTH, _LEAST_ROOM = 0.4, 150  # room for newcomers: as a share of the support, and at least
_MOST = 0.7  # of the features: a larger set takes them all, for good


class MovingColumns:
    """`places` are the coordinates in the systems, and `design` has their columns."""

    _narrowed: Design | None = None

    def __init__(self, problem: Problem, duals: DualPoints) -> None:
        self.problem, self._duals, penalty = problem, duals, problem.penalty
        self.places: Indices = np.arange(problem.null.size)
        self.left_out = np.zeros(problem.null.size, bool)
        narrows = penalty.size >= _PAYS and penalty.separable and not penalty.prox.smooth
        narrows = narrows and not problem.model.sample.matrix.mapped  # there may be no room for a copy of the columns
        self.ranking = Ranking.of(penalty, Selector(penalty, problem.model.shape)) if narrows else None

    @property
    def design(self) -> Design:
        """That of all the columns may be a copy of X, so it is shared, and made only if it is needed."""
        return self._narrowed or self._duals.design

    def spread(self, own: Vector) -> Vector:
        whole = np.zeros(self.left_out.size)
        whole[self.places] = own
        return whole

    def choose(self, x: Vector, gradient: Vector, stepped: Vector) -> float:
        """Take the support and the best others. Returns how many were missing, over the size of the last set.

        A prox-gradient step from x leads to `stepped`.
        """
        ranking, size = self.ranking, self.problem.penalty.size
        assert ranking
        missing, before = np.count_nonzero(stepped[self.left_out]), self.places.size
        support = ranking.score(x, gradient, stepped, NO_UNITS)
        units = np.empty(support + max(int(_GROWTH * support), _LEAST_ROOM), np.int64)
        if not (missing or before > 1.5 * units.size or before == x.size):
            return 0.0
        units = units[: ranking.choose(units)]
        if units.size > _MOST * size:
            units, self.ranking = np.arange(size), None
        units = units if units.size else np.zeros(1, np.int64)
        self._narrowed = None if units.size == size else Design(self.problem.model, units)
        self.places = np.append(units, np.arange(size, x.size))
        self.left_out = np.ones(x.size, bool)
        self.left_out[self.places] = False
        return missing / before
