"""Choosing the next working set."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.engine.pass_costs import pass_cost
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic import costs
from proxframe.engine.quadratic.coupled_subproblem import CoupledSubproblem
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.selection import Selector
from proxframe.engine.quadratic.subproblem import CycledSubproblem, Subproblem
from proxframe.engine.working_set.forms import Forms, Updates
from proxframe.engine.working_set.ranking import NO_UNITS, Ranking
from proxframe.engine.working_set.sprint import Trade, WholeSet
from proxframe.fusion import Link, lazy
from proxframe.matrix import Sparse
from proxframe.matrix.gram import gram_cost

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
_IDLE = 0.25  # a set shrinks once its support is below this share
_LEAST_ROOM = 0.03  # for newcomers, as a share of the support
# A set trades units in place while its support is at most this share, and a quadratic loss's Gram matrix this cheap.
_IN_PLACE, _REBUILT = 0.75, 80_000.0
_PATH_REACH = 2.0  # see `Ranking`: a set that looks further ahead serves more alphas
_PATH_GRAM = 2e6  # nanoseconds, below which one matrix of every feature costs a path less than its changes of set
_WHOLE_SET = WholeSet()


class Outlook(NamedTuple):
    x: Vector
    gradient: Vector
    stepped: Vector  # where a prox-gradient step leads
    missing: int  # how many units outside the last set it moves
    zeros: NDArray | None  # the units that are proven to be zero at the optimum


class Planner:
    _on_path = False

    def __init__(self, problem: Problem, updates: Updates, exact: bool) -> None:
        assert problem.loss
        self.problem, self.loss = problem, problem.loss
        self.selector = Selector(problem.penalty, problem.model.shape)
        self.forms, self._last_support = Forms(problem, self.selector, updates, exact), 0
        sample, n_units = problem.model.sample, self.selector.n_units
        n_rows, n_features = sample.matrix.n_rows, sample.matrix.n_columns
        row_cost = pass_cost(sample) / sample.outputs / n_rows or math.inf
        features = min(math.sqrt(8 * _FIRST * row_cost), _ROWS * n_rows, _NARROW)
        if sparse := isinstance(sample.matrix, Sparse):  # its Gram matrix is cheaper, and each set costs a pass to copy
            features = max(features, min(sample.matrix.entries / _SPARSE_FIRST, _MOST_FIRST))
        self.least_room = max(8, int(features * n_units / n_features))
        self.most_support = int(n_rows * n_units / n_features * (n_features / n_units if self.selector.blocks else 1))
        renewed = min(_NARROW / sample.outputs, _NARROW if sparse else _NARROW_RENEWED)
        narrow = n_features < min(_NARROW if self.loss.quadratic else renewed, n_rows / 4)
        prox = problem.penalty.prox
        selects = not (prox.smooth or (self.selector.jointly and not prox.sparsifying))
        self.takes_all = self._path_takes_all = narrow or not selects
        self._may_select = (
            narrow and selects and not sample.remote and gram_cost(sample.matrix, n_features) > _WORTH_A_LOOK
        )

    @lazy
    def ranking(self) -> Ranking:
        ranking = Ranking.of(self.problem.penalty, self.selector)
        if self._on_path:
            ranking.reach = _PATH_REACH
        return ranking

    def retarget(self, problem: Problem) -> None:
        """Go on under another strength of the same penalty."""
        if not self._on_path and self.loss.quadratic and not self.selector.jointly:
            matrix = (sample := problem.model.sample).matrix
            narrow = matrix.n_columns < _NARROW and not sample.remote
            self._path_takes_all |= narrow and gram_cost(matrix, matrix.n_columns) < _PATH_GRAM
        if problem.penalty is not self.problem.penalty or not self._on_path:
            vars(self).pop("ranking", None)
        self.problem, self.takes_all, self._may_select, self._on_path = problem, self._path_takes_all, False, True
        self.forms.retarget(problem)

    def missing(self, sub: Subproblem | None, stepped: Vector) -> int:
        """How many units outside the set a prox-gradient step, to `stepped`, would make non-zero."""
        if sub and sub.chosen.units.size == self.selector.n_units:
            return 0
        if self._may_select:
            wanted, self._may_select = self.ranking.missing(stepped, NO_UNITS), False
            if 0 < wanted < _FEW_WANTED * self.selector.n_units:
                self.takes_all, self.least_room = False, max(self.least_room, wanted)
                return wanted
        if self.takes_all:
            return self.selector.n_units
        return self.ranking.missing(stepped, sub.chosen.units if sub else NO_UNITS)

    def is_stale(self, sub: Subproblem) -> bool:
        """Whether a set that lacks nothing should be planned again: it is mostly idle, or harder than expected."""
        kept = sub.quadratic and isinstance(sub, GramSubproblem)  # its matrix costs nothing more
        if self.forms.thorough or kept or not isinstance(sub, CycledSubproblem):
            return False
        if self.forms.is_misjudged(sub):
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
        """About twice the support."""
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
        if last and not self._on_path:  # few are wanted now, so few more will be
            room = min(room, 4 * missing + room // 2 + 8)
        # Residual updates are dear under a loss that couples its scores, so it keeps to what a Gram matrix holds.
        if last and not (self.loss.diagonal_hessian or isinstance(last, CoupledSubproblem)):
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
        return self.forms.on(self._units(outlook, last), last)
