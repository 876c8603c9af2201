"""Choosing the next working set, and the form in which to hold its model."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic import costs
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.product_subproblem import ProductSubproblem
from proxframe.engine.quadratic.residual_subproblem import ResidualSubproblem
from proxframe.engine.quadratic.root_subproblem import RootSubproblem
from proxframe.engine.quadratic.selection import Selector
from proxframe.engine.quadratic.subproblem import CycledSubproblem, Subproblem
from proxframe.engine.working_set.ranking import NO_UNITS, Ranking
from proxframe.engine.working_set.sprint import Trade, WholeSet
from proxframe.fusion import Link, lazy
from proxframe.matrix import Sparse
from proxframe.matrix.gram import gram_cost

Updates = Literal["auto", "gram", "residual"]

# The first set's Gram matrix costs this many passes, unless it would hold this many features for each row. With sparse
# data it holds at least one feature for this many entries, up to a limit.
_FIRST, _ROWS, _SPARSE_FIRST, _MOST_FIRST = 4.0, 2.0, 6000.0, 1000.0
# A set has room for this many newcomers for each unit of the support, or many more if the last set came out full.
_GROWTH, _FULL, _FAST_GROWTH = 0.8, 0.7, 3.0
# Beyond this share of all units, copying the set's columns costs more than it saves.
_MOST = 0.7
# Features, below which a tall problem works on them all from the start; fewer if it renews a dense Gram matrix.
_NARROW, _NARROW_RENEWED = 400.0, 150.0
# Unless that matrix would take this many nanoseconds, and under this share of the units want to enter at first.
_WORTH_A_LOOK, _FEW_WANTED = 800_000.0, 0.5
_CROWDED = 0.6  # a quadratic loss drops idle units once the wanted ones are below this share of the set
_HARDER = 1.3  # how many times the last set's epochs the next is expected to need
# Past these multiples of the expected epochs, residual updates are reconsidered, and then broken off for that.
_MISJUDGED, _BROKEN_OFF = 2.0, 4.0
_IDLE = 0.25  # a set shrinks once its support is below this share
_LEAST_ROOM = 0.03  # for newcomers, as a share of the support
_SIEVES = 3  # sets that are copied from sparse rows before one transposition of them all pays
# A set trades units in place while its support is at most this share, and a quadratic loss's Gram matrix this cheap.
_IN_PLACE, _REBUILT = 0.75, 80_000.0
_ROUGH_PAYS = 100_000.0  # nanoseconds for a Gram matrix
_WHOLE_SET = WholeSet()


class Outlook(NamedTuple):
    x: Vector
    gradient: Vector
    stepped: Vector  # where a prox-gradient step leads
    missing: int  # how many units outside the last set it moves
    zeros: NDArray | None  # the units that are proven to be zero at the optimum


class Planner:
    def __init__(self, problem: Problem, updates: Updates, exact: bool) -> None:
        assert problem.loss
        self.problem, self.loss, self.updates, self.exact = problem, problem.loss, updates, exact
        self.selector = Selector(problem.penalty, problem.model.shape)
        self.residual_sets = self._last_support = 0
        self.epochs = 25.0  # that a step is expected to need
        self.thorough = False  # cycling has proved too slow
        self.precise = problem.model.sample.remote  # Gram matrices must be built in doubles
        sample, n_units = problem.model.sample, self.selector.n_units
        n_rows, n_features = sample.matrix.n_rows, sample.matrix.n_columns
        row_cost = costs.pass_cost(sample) / sample.outputs / n_rows or math.inf
        features = min(math.sqrt(8 * _FIRST * row_cost), _ROWS * n_rows, _NARROW)
        if sparse := isinstance(sample.matrix, Sparse):  # its Gram matrix is cheaper, and each set costs a pass to copy
            features = max(features, min(sample.matrix.entries / _SPARSE_FIRST, _MOST_FIRST))
        self.least_room = max(8, int(features * n_units / n_features))
        self.most_support = int(n_rows * n_units / n_features * (n_features / n_units if self.selector.blocks else 1))
        renewed = min(_NARROW / sample.outputs, _NARROW if sparse else _NARROW_RENEWED)
        narrow = n_features < min(_NARROW if self.loss.quadratic else renewed, n_rows / 4)
        prox = problem.penalty.prox
        selects = not (prox.smooth or (self.selector.jointly and not prox.sparsifying))
        self.takes_all = narrow or not selects
        self._may_select = (
            narrow and selects and not sample.remote and gram_cost(sample.matrix, n_features) > _WORTH_A_LOOK
        )

    @lazy
    def ranking(self) -> Ranking:
        return Ranking.of(self.problem.penalty, self.selector)

    @property
    def may_turn_thorough(self) -> bool:
        return self.exact and self.updates == "auto" and not self.thorough

    def retarget(self, problem: Problem) -> None:
        """Go on under another strength of the same penalty."""
        if problem.penalty is not self.problem.penalty:
            vars(self).pop("ranking", None)
        self.problem, self.thorough, self._may_select = problem, False, False

    def missing(self, sub: Subproblem | None, stepped: Vector) -> int:
        """How many units outside the set a prox-gradient step, to `stepped`, would make non-zero."""
        if sub and sub.chosen.units.size == self.selector.n_units:
            return 0
        if self._may_select:
            wanted, self._may_select = self.ranking.missing(stepped, NO_UNITS), False
            if 0 < wanted < _FEW_WANTED * self.selector.n_units:
                self.takes_all, self.least_room = False, max(self.least_room, wanted)
        if self.takes_all:
            return self.selector.n_units
        return self.ranking.missing(stepped, sub.chosen.units if sub else NO_UNITS)

    def is_stale(self, sub: Subproblem) -> bool:
        """Whether a set that lacks nothing should be planned again: it is mostly idle, or harder than expected."""
        residual = isinstance(sub, ResidualSubproblem)
        if self.thorough or not isinstance(sub, CycledSubproblem) or (sub.quadratic and not residual):
            return False
        if residual and self.updates == "auto" and sub.epochs > _MISJUDGED * self.epochs:
            return True
        roomy = not self.takes_all and sub.chosen.units.size > 2 * self.least_room
        return roomy and 0 < int(np.count_nonzero(sub.cycle.values)) < _IDLE * sub.places.size

    def reviewer(self, sub: GramSubproblem) -> Link:
        """For a sprint. The set can change in place only if its columns are read where they lie."""
        if sub.chosen.units.size == self.selector.n_units:
            return Link(_WHOLE_SET.review)
        chosen, ranking = sub.chosen, self.ranking
        plain = chosen.features is chosen.units and not isinstance(sub.model.sample.matrix, Sparse)
        cheap = not sub.quadratic or (sub.costs and sub.costs.gram < _REBUILT)
        trade = Trade(
            missing=Link(ranking.missing),
            score=Link(ranking.score),
            choose=Link(ranking.choose),
            units=chosen.units,
            places=sub.places,
            most_support=int(_IN_PLACE * chosen.units.size) if plain and cheap and "part" not in vars(sub) else -1,
        )
        return Link(trade.review)

    def _units(self, outlook: Outlook, last: Subproblem | None) -> Indices:
        n_units = self.selector.n_units
        if self.takes_all:
            return np.arange(n_units)
        ranking, (x, gradient, stepped, missing, zeros) = self.ranking, outlook
        support = ranking.score(x, gradient, stepped, NO_UNITS)
        if zeros is not None:
            ranking.scores[zeros & (ranking.scores < math.inf)] = 0.0
        basis, room = min(support, self.most_support), self.least_room
        # If most of the last newcomers were needed, the set is far too small.
        if full := last is not None and support > _FULL * last.chosen.units.size:
            room = max(room, min(missing, int(_FAST_GROWTH * basis)))
        room = max(room, int(_GROWTH * basis))
        if last:  # few are wanted now, so few more will be
            room = min(room, 4 * missing + room // 2 + 8)
        # Residual updates are a poor model of a loss that couples its scores, so it keeps to what a Gram matrix holds.
        if isinstance(last, GramSubproblem) and not self.loss.diagonal_hessian:
            spare = costs.largest_gram(last.model.sample) * n_units // self.problem.penalty.size - support
            room = min(room, spare) if spare > _LEAST_ROOM * support + full * missing / 4 else room
        # A prox that is not separable may admit a cluster whole or not at all, so that part of it gets nowhere.
        if self.selector.jointly and last and support == self._last_support:
            room = max(room, int(np.count_nonzero(stepped)))
        self._last_support = support
        units = np.empty(support + room, np.int64)
        count = ranking.choose(units)
        return units[:count] if 0 < count <= _MOST * n_units else np.arange(n_units)

    def plan(self, outlook: Outlook, last: Subproblem | None) -> Subproblem:
        """About twice the support."""
        selector, units = self.selector, self._units(outlook, last)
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

    def _subproblem(self, units: Indices, last: Subproblem | None, inherited: int = 0) -> Subproblem:
        problem, chosen = self.problem, self.selector.working_set(units)
        sample = own = problem.model.sample
        if chosen.features is not None and isinstance(sample.matrix, Sparse):  # no sparse column is typical
            own = problem.model.restricted(chosen.features, self.residual_sets >= _SIEVES).sample
        size = chosen.n_features if self.loss.quadratic else chosen.coordinates.size
        estimate = costs.estimate(own, self.loss, chosen.n_features, size)
        # Residual updates copy the set's columns, which a memory-mapped file may have no room for.
        wanted = (
            sample.remote
            or sample.matrix.mapped
            or self.selector.jointly
            or estimate.updating.prefer_gram(1 - inherited / units.size, self.epochs, problem.model.team.size)
        )
        smooth, by_rows = self.exact and self.updates == "auto" and problem.penalty.prox.has_gradient, False
        if smooth and not sample.remote and chosen.features is None:
            features, rows = costs.factor_passes(sample, self.loss)
            by_rows = rows < features
            wanted = not by_rows
        suits = wanted and costs.gram_fits(sample, size)
        if self.updates == "gram" or (self.updates == "auto" and suits):
            rough = not self.precise and (estimate.gram > _ROUGH_PAYS or (last is not None and last.rough))
            estimate = estimate._replace(exact=self.exact, rough=rough)
            return GramSubproblem(problem, chosen, estimate, last if isinstance(last, GramSubproblem) else None)
        if smooth:
            return ProductSubproblem(problem, chosen, by_rows)
        self.residual_sets += 1
        if last:
            last.release()
        sub = ResidualSubproblem(problem, chosen)
        if self.updates == "auto":
            sub.minimiser.limit_epochs(_BROKEN_OFF * self.epochs)
        return sub
