"""`Online`: mirror descent on losses that arrive one at a time."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.api.choose import alternatives, bregman_for
from proxframe.api.options import truth, whole
from proxframe.arrays import Table, Vector
from proxframe.contracts import BregmanProx, Loss, QuadraticMirror, Search
from proxframe.data.targets import as_finite, code_targets, require
from proxframe.engine.descent.bregman import mirror_start
from proxframe.engine.descent.online import FORMS, Learner, Weighted, WeightedProx
from proxframe.engine.penalty import Penalty
from proxframe.errors import InputError, SpecError, suggest
from proxframe.io.frames import as_frame, is_frame
from proxframe.io.schema import Dataset, recall
from proxframe.maths import dot
from proxframe.matrix import Sparse
from proxframe.matrix.convert import as_matrix, as_numbers, is_sparse
from proxframe.matrix.rows import rows_of
from proxframe.registry import Spec, plugin
from proxframe.text import listing

# A stream goes in pieces of about this many entries, which bounds the memory and the wait for Ctrl-C.
_PIECE, _SPARSE_PIECE = 2**20, 2**23
_ROUNDING = 1e-5  # how far a comparator may lie outside a constraint, relatively
_NOWHERE = np.empty((0, 0))


class Online:
    """Plays `x`, is told the gradient of that round's loss, and moves by a step of mirror descent.

    The defaults are Hedge. `step` is a rule whose lengths are set in advance; without a `length` it starts from 1.
    `form` matters once the length changes: "stabilised" and "dual-averaging" keep the regret sublinear under
    `sqrt-decay`, and "plain" may not. Under a faster decay they forget, so there the default is "plain".
    A learner can be pickled, and resumes exactly.
    """

    _columns: list[Any] | None = None  # of the first table

    def __init__(
        self,
        n_features: int,
        mirror: Spec = "entropy",
        prox: Spec = "simplex",
        step: Spec = "fixed:0.05",
        *,
        form: str | None = None,
        x0: Any = None,
    ) -> None:
        size = self.n_features = whole("n_features", n_features, least=1)
        geometry, penalty, rule = plugin(mirror, "mirror"), plugin(prox, "prox"), plugin(step, "step")
        if rule.searches or rule.needs_subgradient:
            others = alternatives("step", lambda other: other.scheduled)
            raise SpecError(f"{rule.label} needs an objective, which online learning does not have; use {others}")
        if form is None:
            form = "plain" if rule.decays_fast else "stabilised"
        if form not in FORMS:
            raise InputError(f"unknown form {form!r}. {suggest(str(form), FORMS)}")
        start = None if x0 is None else self._as_point(x0, "x0")
        bregman: BregmanProx
        if isinstance(geometry, QuadraticMirror):
            penalty = penalty.bind((size, 1))
            geometry, bregman = Weighted(1 / penalty.pool(geometry.metric(np.ones(size)))), WeightedProx()
        else:
            bregman = bregman_for(geometry, penalty)
            penalty = bregman.restricted(penalty).bind((size, 1))
        x, dual = mirror_start(geometry, bregman, penalty, size, start), np.empty(size)
        geometry.to_dual(x, dual)
        self._learner = learner = Learner(
            mirror=geometry,
            bregman=bregman,
            prox=penalty,
            step=rule,
            search=Search(judged=False),
            memory=np.zeros(rule.memory_size),
            form=FORMS.index(form),
            x=x,
            dual=dual,
            origin=dual.copy(),
            gradient_sum=np.zeros(size),
        )
        learner.length = learner.propose()

    @property
    def x(self) -> Vector:
        """The point for the coming round."""
        return self._learner.x.copy()

    @property
    def rounds(self) -> int:
        return self._learner.search.iteration

    @property
    def total_loss(self) -> float:
        """The sum over the rounds of the loss and g, at the points played. A gradient G counts as the loss G.x."""
        return self._learner.loss_sum

    def update(self, gradient: Any) -> None:
        """Play one round, whose loss has this gradient at `x`."""
        row = as_numbers(np.atleast_1d(gradient.toarray().squeeze()) if is_sparse(gradient) else gradient, "gradient")
        if row.shape != (self.n_features,):
            raise InputError(f"gradient has shape {row.shape}, not ({self.n_features},); for a stream, use run")
        if self._columns and hasattr(gradient, "iloc") and set(gradient.index) == set(self._columns):
            row = row[self._first_order(list(gradient.index)) or slice(None)]
        if not self._learner.play_gradients(_as_table(row[np.newaxis]), _NOWHERE):
            raise self._failure(row, "gradient")

    def run(self, X: Any, y: Any = None, loss: Spec | None = None, *, record: bool = False) -> Table | None:
        """Play a round for each row of X, in compiled code. With `record`, returns the points played.

        Without a `loss`, each row is that round's gradient. With one, the round's loss is loss(row.x, y_i), and
        labels are -1 (or 0) and 1.
        """
        X = as_frame(X)
        if isinstance(X, Dataset) and y is None and loss is not None:
            y = X.y
        data = X if isinstance(X, Dataset) else recall(X)
        if data.sample_weight is not None or data.offset is not None:
            raise InputError("an online learner takes no sample weights or offsets; read the data without them")
        order = self._first_order(list(X.columns) if is_frame(X) else data.schema.feature_names)
        rows = _checked_rows(data.X)
        if rows.ndim != 2 or rows.shape[1] != self.n_features:
            raise InputError(f"X must have a row of {self.n_features} for each round, but its shape is {rows.shape}")
        rows = rows[:, order] if order else rows
        if loss is None and y is not None:
            raise InputError("y needs a loss; without one, the rows of X are gradients")
        scorer = None if loss is None else plugin(loss, "loss")
        targets = _targets(scorer, y, rows.shape[0]) if scorer and rows.shape[0] else np.empty(0)
        played = np.empty(rows.shape) if truth("record", record) else _NOWHERE
        if scorer and is_sparse(rows) and not record and self._moves_by_gradients_alone:
            self._run_sparse(scorer, rows, targets)
            return None
        for span, piece in _pieces(rows):
            if scorer:
                done = self._learner.play_rows(scorer, piece, targets[span], played[span])
            else:
                done = self._learner.play_gradients(piece, played[span])
            if done < len(piece):
                raise self._failure(piece[done], f"row {span.start + done} of X (counting from 0)")
        return played if record else None

    @property
    def _moves_by_gradients_alone(self) -> bool:
        return isinstance(self._learner.mirror, Weighted) and not self._learner.prox.active

    def _run_sparse(self, loss: Loss, X: Any, targets: Vector) -> None:
        rows, count = rows_of(Sparse.over(X)), len(targets)
        height = 1 + count * (_SPARSE_PIECE + self.n_features) // (X.nnz + count + 1)
        for start in range(0, count, height):
            stop = min(start + height, count)
            if (row := self._learner.play_sparse_rows(loss, rows, targets, start, stop)) < stop:
                raise self._failure(X[[row]].toarray()[0], f"row {row} of X (counting from 0)")

    def _first_order(self, columns: list[Any] | None) -> list[int] | None:
        """Where the first table's columns are among these, unless they are in the same places."""
        if not columns:
            return None
        first = self._columns or columns
        if set(columns) != set(first):
            odd = listing(sorted(map(str, set(columns) ^ set(first))))
            raise InputError(f"X must have the columns of the learner's first table, but differs in: {odd}")
        if len(first) == self.n_features:
            self._columns = first
        places = {name: j for j, name in enumerate(columns)}
        return None if columns == first else [places[name] for name in first]

    def regret(self, comparator: Any = None) -> float:
        """sum_k G_k.(x_k - u) + g(x_k) - g(u), against the `comparator` u or else the best fixed point in hindsight.

        That is the regret if the losses are linear, and bounds it if they are convex.
        """
        learner, rounds = self._learner, self.rounds
        if comparator is not None:
            u = self._feasible(self._as_point(comparator, "comparator"))
            return learner.linear_sum - dot(learner.gradient_sum, u) - rounds * learner.prox.value(u)
        if not (learner.prox.convex and learner.prox.has_conjugate):
            raise InputError(f"the best point under {learner.prox.label} is not known; give a comparator")
        penalty = Penalty.of(learner.prox, 0.0, self.n_features, np.ones(self.n_features))
        scale, conjugate = penalty.dual(learner.x, learner.gradient_sum / max(rounds, 1), np.zeros(self.n_features))
        return learner.linear_sum + rounds * conjugate if scale == 1 else math.inf

    def __copy__(self) -> Online:
        return copy.deepcopy(self)  # two learners must not share one state

    def _as_point(self, values: Any, name: str) -> Vector:
        if np.shape(values) != (self.n_features,):
            raise InputError(f"{name} has shape {np.shape(values)}, not ({self.n_features},)")
        return np.array(as_finite(values, name, self.n_features))

    def _feasible(self, u: Vector) -> Vector:
        """A point that rounding has put just outside a constraint is put back."""
        prox, nearest = self._learner.prox, u.copy()
        if prox.value(u) == math.inf:
            prox.scaled_prox(nearest, 1e-30, np.ones(u.size))
            if np.abs(nearest - u).sum() > _ROUNDING * np.abs(u).sum():
                raise InputError(f"the comparator breaks the constraint of {prox.label}")
        return nearest

    def _failure(self, row: NDArray, name: str) -> InputError:
        if not np.isfinite(row).all():
            return InputError(f"{name} must be finite, but entry {np.argmin(np.isfinite(row))} is not")
        if not np.isfinite(self._learner.x).all():
            return InputError(f"x was not finite after round {self.rounds}; use a shorter step")
        return InputError(f"the loss is not finite for {name}")


def _checked_rows(X: Any) -> Any:
    if not is_sparse(X):
        return as_numbers(X, "X")
    return as_matrix(X).unwrap().tocsr() if X.shape[0] else np.empty(X.shape)


def _as_table(rows: NDArray) -> Table:
    return np.ascontiguousarray(rows, np.float64)


def _pieces(rows: Any) -> Iterator[tuple[slice, Table]]:
    height = max(1, _PIECE // rows.shape[1])
    for start in range(0, rows.shape[0], height):
        span = slice(start, start + height)
        yield span, _as_table(rows[span].toarray() if is_sparse(rows) else rows[span])


def _targets(loss: Loss, y: Any, rounds: int) -> Vector:
    if not (loss.separable_rows and loss.diagonal_hessian) or loss.several_scores:
        raise SpecError(f"{loss.label} is no loss of one score and one target; pass its gradients to update")
    if loss.target == "binary" and y is not None:
        # A piece of a stream may hold one class only, so the labels cannot be learnt from it.
        labels = as_finite(y, "y", rounds)
        require(np.isin(labels, (-1, 0, 1)), labels, "y", "one of the labels -1 (or 0) and 1")
        return code_targets(loss, np.where(labels == 0, -1.0, labels), np.ones(rounds), np.array([-1.0, 1.0]))[0][0]
    return code_targets(loss, y, np.ones(rounds))[0][0]
