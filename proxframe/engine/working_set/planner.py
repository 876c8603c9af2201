"""Choosing the next working set, and the form in which to hold its model."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.engine.problem import Problem
from proxframe.engine.working_set import costs
from proxframe.engine.working_set.selection import Selector
from proxframe.engine.working_set.subproblem import GramSubproblem, ResidualSubproblem, Subproblem

Updates = Literal["auto", "gram", "residual"]

_FIRST, _ROWS = 48, 2
# A set has room for this many newcomers for each unit of the support, or many more if the last set came out full.
_GROWTH, _FULL, _FAST_GROWTH = 1.0, 0.6, 3.0
# Beyond this share of all units, copying the set's columns costs more than it saves.
_MOST = 0.7


class Planner:
    def __init__(self, problem: Problem, updates: Updates, exact: bool) -> None:
        assert problem.loss
        self.problem, self.loss, self.updates, self.exact = problem, problem.loss, updates, exact
        self.selector = selector = Selector(problem.penalty, problem.model.shape[1])
        matrix = problem.model.sample.matrix
        # At least as many features join as make their Gram matrix cost about one pass over the data.
        features = min(math.sqrt(_FIRST * matrix.entry_cost * matrix.entries / matrix.n_rows), _ROWS * matrix.n_rows)
        self.least_room = max(8, int(features * selector.n_units / matrix.n_columns))
        narrow = matrix.n_columns < min(400 / (1 if self.loss.quadratic else selector.outputs), matrix.n_rows / 4)
        self.takes_all = narrow or problem.penalty.prox.smooth

    def covers(self, sub: Subproblem, stepped: Vector) -> bool:
        """Whether the set holds every unit that a prox-gradient step, to `stepped`, would make non-zero."""
        if sub.chosen.units.size == self.selector.n_units:
            return True
        wanted = self.selector.per_unit(stepped != 0)
        wanted[sub.chosen.units] = False
        return not wanted.any()

    def plan(self, x: Vector, gradient: Vector, last: Subproblem | None, zeros: NDArray | None) -> Subproblem:
        """About twice the support. `zeros` are units that are proven to be zero at the optimum."""
        selector = self.selector
        units = np.arange(selector.n_units if self.takes_all else 0)
        if not self.takes_all:
            support = selector.moving(x)
            # If most of the last newcomers were needed, the set is far too small.
            filled = last is not None and support.size > _FULL * last.chosen.units.size
            room = max(self.least_room, int((_FAST_GROWTH if filled else _GROWTH) * support.size))
            units = np.concatenate([support, selector.candidates(x, gradient, support, room, zeros)])
            if not 0 < units.size <= _MOST * selector.n_units:
                units = np.arange(selector.n_units)
        if self.loss.quadratic and isinstance(last, GramSubproblem) and units.size < selector.n_units:
            return self._grow(last, units)
        units.sort()
        return self._subproblem(units, by_columns=isinstance(last, ResidualSubproblem))

    def _grow(self, last: GramSubproblem, units: Indices) -> Subproblem:
        """A quadratic loss keeps its Gram matrix: new units go last, and old ones stay until they crowd the set."""
        marks = np.zeros(self.selector.n_units, bool)
        marks[units] = True
        old = last.chosen.units
        still_wanted = old[marks[old]]
        marks[old] = False
        kept = still_wanted if still_wanted.size < 0.6 * old.size else old
        sub = self._subproblem(np.concatenate([kept, marks.nonzero()[0]]), inherited=kept.size)
        if isinstance(sub, GramSubproblem):
            sub.inherit(last, None if kept is old else self.selector.working_set(kept).layout[0])
        return sub

    def _subproblem(self, units: Indices, inherited: int = 0, by_columns: bool = False) -> Subproblem:
        problem, chosen = self.problem, self.selector.working_set(units)
        features = chosen.layout[0]
        whole = features.size == problem.model.shape[0] and (features[1:] > features[:-1]).all()
        model = problem.model if whole else problem.model.restricted(features, by_columns)
        size = features.size if self.loss.quadratic else chosen.coordinates.size
        estimate = costs.estimate(model.sample, self.loss, size, may_sample=self.exact)
        cheaper = estimate._replace(gram=estimate.gram * (1 - inherited / units.size)).prefer_gram
        if self.updates == "residual" or (
            self.updates == "auto" and not (cheaper and costs.gram_fits(problem.model.sample, size))
        ):
            return ResidualSubproblem(problem, chosen, model)
        return GramSubproblem(problem, chosen, model, estimate if self.exact else None)
