"""Choosing the form in which to hold a working set's model."""

import math
from typing import Literal

import numpy as np

from proxframe.arrays import Indices
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic import costs
from proxframe.engine.quadratic.coupled_subproblem import CoupledSubproblem
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.product_subproblem import ProductSubproblem
from proxframe.engine.quadratic.residual_subproblem import ResidualSubproblem
from proxframe.engine.quadratic.root_subproblem import RootSubproblem
from proxframe.engine.quadratic.selection import Selector
from proxframe.engine.quadratic.subproblem import Subproblem
from proxframe.matrix import Sparse

Updates = Literal["auto", "gram", "residual"]

_CROWDED = 0.6  # a quadratic loss drops idle units once the wanted ones are below this share of the set
_HARDER = 1.3  # how many times the last set's epochs the next is expected to need
# Past these multiples of the expected epochs, residual updates are reconsidered, and then broken off for that.
_MISJUDGED, _BROKEN_OFF = 2.0, 4.0
_REUSE, _QUADRATIC_REUSE = 2.0, 8.0  # points of a path that one Gram matrix is charged to
_PATH_CARE = 8.0  # a point of a path starts near its solution, where a better matrix saves more passes
_SIEVES = 3  # sets that are copied from sparse rows before one transposition of them all pays
_SETTLED = 2.5  # coordinates for each row, beyond which a set is too far from its last for an exact Hessian to pay
_ROUGH_PAYS = 100_000.0  # nanoseconds for a Gram matrix


class Forms:
    def __init__(self, problem: Problem, selector: Selector, updates: Updates, exact: bool) -> None:
        assert problem.loss
        self.problem, self.loss, self.selector = problem, problem.loss, selector
        self.updates, self.exact = updates, exact
        self.residual_sets = 0
        self.epochs = 25.0  # that a step is expected to need
        self.reuse = 1.0  # how many solves a Gram matrix is expected to serve
        self.care = 1.0  # see `costs.estimate`
        self.thorough = False  # cycling has proved too slow
        self.measured = False  # the loss couples its rows, and a Hessian that leaves that out has proved too slow
        self.precise = problem.model.sample.remote  # Gram matrices must be built in doubles

    @property
    def may_turn_thorough(self) -> bool:
        return self.exact and self.updates == "auto" and not self.thorough

    @property
    def may_turn_measured(self) -> bool:
        """It copies the set's columns, which a memory-mapped file may have no room for."""
        if self.loss.separable_rows or self.measured:
            return False
        return self.may_turn_thorough and not self.problem.model.sample.matrix.mapped

    def retarget(self, problem: Problem) -> None:
        """Go on along a path."""
        self.problem, self.thorough = problem, False
        self.reuse = _QUADRATIC_REUSE if self.loss.quadratic else _REUSE
        self.care = _PATH_CARE
        self.precise |= self.loss.quadratic  # a rough matrix would cost each point a pass

    def is_misjudged(self, sub: Subproblem) -> bool:
        """Whether residual updates have proved much slower than expected."""
        return isinstance(sub, ResidualSubproblem) and self.updates == "auto" and sub.epochs > _MISJUDGED * self.epochs

    def on(self, units: Indices, last: Subproblem | None) -> Subproblem:
        """The model on these units. The `last` one cannot be used afterwards."""
        selector = self.selector
        if last:
            self.epochs = _HARDER * last.epochs
        if self.thorough:
            chosen = selector.working_set(units)
            if costs.root_cost(self.problem.model.sample, chosen.coordinates.size) < math.inf:
                return RootSubproblem(self.problem, chosen)
        if self.loss.quadratic and isinstance(last, GramSubproblem) and last.current and units.size < selector.n_units:
            return self._grow(last, units)
        return self._subproblem(units, last)

    def _grow(self, last: GramSubproblem, units: Indices) -> Subproblem:
        """A quadratic loss keeps its Gram matrix: new units go last, and old ones stay until they crowd the set."""
        marks, old, kept = np.zeros(self.selector.n_units, bool), last.chosen, None
        marks[units] = True
        staying, wanted = old.units, marks[old.units]
        marks[old.units] = False
        if np.count_nonzero(wanted) < _CROWDED * wanted.size:
            staying, kept = old.units[wanted], wanted.nonzero()[0]
            if self.selector.blocks or old.outputs > 1:
                coordinates = (
                    wanted.repeat(np.diff(old.starts)) if self.selector.blocks and old.starts is not None else wanted
                )
                kept = old.positions[coordinates]
                kept = np.fromiter(dict.fromkeys(kept.tolist()), np.int64) if old.outputs > 1 else kept
        sub = self._subproblem(np.concatenate([staying, marks.nonzero()[0]]), last, staying.size)
        if isinstance(sub, GramSubproblem):
            sub.inherit(last, kept)
        return sub

    def _smooth_suits_gram(self) -> bool:
        """Rather than conjugate gradients, whose factors span one output each and are built only once they pay."""
        sample, loss = self.problem.model.sample, self.loss
        way = costs.factoring(sample, loss)
        if sample.outputs > 1:
            return not loss.quadratic and costs.newton_pays(sample, loss, costs.SMOOTH_PASSES)
        return not way.by_rows and (way.outright or not loss.quadratic)

    def _subproblem(self, units: Indices, last: Subproblem | None, inherited: int = 0) -> Subproblem:
        problem, chosen = self.problem, self.selector.working_set(units)
        sample = own = problem.model.sample
        if chosen.features is not None and isinstance(sample.matrix, Sparse):  # no sparse column is typical
            own = problem.model.restricted(chosen.features, self.residual_sets >= _SIEVES).sample
        size = chosen.n_features if self.loss.quadratic else chosen.coordinates.size
        coupled = costs.coupling_fits(sample, self.loss, size)
        estimate = costs.estimate(own, self.loss, chosen.n_features, size, self.care, coupled)
        # Residual updates copy the set's columns, which a memory-mapped file may have no room for.
        wanted = (
            sample.remote
            or sample.matrix.mapped
            or self.selector.jointly
            or estimate.updating.prefer_gram(
                1 - inherited / units.size, self.epochs, problem.model.team.size, self.reuse
            )
        )
        smooth = self.exact and self.updates == "auto" and problem.penalty.prox.has_gradient
        if smooth and not sample.remote and chosen.features is None:
            wanted = self._smooth_suits_gram()
        suits = (wanted or self.measured) and costs.gram_fits(sample, size)
        if self.measured and suits and size <= _SETTLED * sample.matrix.n_rows:
            estimate = estimate._replace(gram=costs.measuring_cost(sample, size), measured=True)
            return GramSubproblem(problem, chosen, estimate)
        if self.updates == "gram" or (self.updates == "auto" and suits):
            rough = not self.precise and (estimate.gram > _ROUGH_PAYS or (last is not None and last.rough))
            estimate = estimate._replace(exact=self.exact, rough=rough)
            return GramSubproblem(problem, chosen, estimate, last if isinstance(last, GramSubproblem) else None)
        if smooth:
            return ProductSubproblem(problem, chosen)
        self.residual_sets += 1
        if last:
            last.release()
        sub = (CoupledSubproblem if coupled else ResidualSubproblem)(problem, chosen)
        if self.updates == "auto":
            sub.minimiser.limit_epochs(_BROKEN_OFF * self.epochs)
        return sub
