"""The objective of a linear model held in this process."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Loss
from proxframe.data import Sample
from proxframe.engine import objective as seam
from proxframe.engine.linear.server import Server, sweep_over
from proxframe.engine.linear.sweep import RowActions
from proxframe.engine.objective import NOTHING, Objective, Request
from proxframe.fusion import Link, Team, available_threads, lazy
from proxframe.matrix import Matrix, Sparse
from proxframe.matrix.gram import Design, GramJob, RowWeighting
from proxframe.matrix.reshape import in_order, take_columns
from proxframe.matrix.rows import Rows, rows_of
from proxframe.matrix.sampling import is_a_sample, sample_rows
from proxframe.matrix.vectors import dot

# Waking a thread takes tens of microseconds, and handing it a part about one.
_ENTRIES_PER_THREAD, _ENTRIES_PER_PART = 100_000, 20_000
_PROBED_ROWS = 400

# Freeing one large block makes glibc keep freed memory up to twice that size, where it would otherwise hand each
# step's buffers back to the system and fault them in again. Those faults took a third of a medium fit's time.
np.empty(30 * 2**20, np.uint8)


def team_for(sample: Sample, threads: int | None) -> Team:
    """As many threads as the work can keep busy, within the user's limit."""
    busy = _work(sample) // _ENTRIES_PER_THREAD
    return Team.of(min(threads or available_threads(), busy) if busy > 1 else 1)


def _work(sample: Sample) -> int:
    return (sample.matrix.entries + 8 * sample.matrix.n_rows) * sample.outputs


class RowWeights(NamedTuple):
    """How the rows' curvatures enter an approximate Hessian."""

    floor: float = 0.0  # no second derivative counts as less
    sample: float = 0.0  # about this many rows are used; 0 for all


class Moments(NamedTuple):
    """Of the raw columns."""

    squares: Vector  # weighted means
    means: Vector | None  # taken only with an intercept
    gradient: Vector  # of f, at the point in the CHECKED slot


class LinearModel:
    """f(x) = sum_i w_i loss(a_i.x + b + offset_i, y_i), and the buffers and threads that compute it."""

    _rising = True  # the positions in each sparse row

    def __init__(self, sample: Sample, loss: Loss, intercept: bool, team: Team) -> None:
        self.loss, self.intercept, self.team = loss.bind(sample.labels), intercept, team
        self.slots = np.empty((seam.SLOTS, sample.outputs, sample.matrix.n_rows))
        offset = np.empty((0, 0)) if sample.offset is None else sample.offset
        self._actions = RowActions(
            loss=self.loss, labels=sample.labels, request=Request(), slots=self.slots, offset=offset
        )
        self._set_columns(sample, np.zeros(sample.matrix.n_columns), np.ones(sample.matrix.n_columns))

    def _set_columns(self, sample: Sample, centre: Vector, gain: Vector) -> None:
        self.sample, self.centre, self.gain = sample, centre, gain
        self.shape = centre.size, sample.outputs
        self.size = (centre.size + self.intercept) * sample.outputs
        self._part: tuple[Indices, LinearModel] | None = None

    @property
    def offset(self) -> Table:
        """As kernels take it: empty if there is none."""
        return self._actions.offset

    @lazy
    def _server(self) -> Server:
        parts = max(1, min(self.team.size, _work(self.sample) // _ENTRIES_PER_PART))
        sweep = sweep_over(self.sample.matrix, self._actions, parts)
        return Server(
            sweep=sweep,
            task=Link(sweep.run),
            team=self.team,
            centre=self.centre,
            gain=self.gain,
            intercept=self.intercept,
            separable_rows=self.loss.separable_rows,
        )

    @lazy
    def objective(self) -> Objective:
        return Objective(request=self._actions.request, answer=Link(self._server.answer))

    def moments(self, point: Vector) -> Moments:
        """One pass, which also takes the gradient at `point`. Ask before setting the coordinates."""
        sweep, gradient, (features, outputs) = self._server.sweep, np.empty(self.size), self.shape
        sweep.moments = 1 + self.intercept
        self.objective.gradient(point, seam.CHECKED, gradient)
        sweep.moments = 0
        sums = sweep.sums[:, outputs : outputs + 1 + self.intercept, :features]
        self.squares, *means = np.add.reduce(sums)
        return Moments(self.squares, means[0] if means else None, gradient)

    @lazy
    def squares(self) -> Vector:
        """Each raw column's weighted mean square, if `moments` has not been asked."""
        return self.squares_under(self.sample.labels.weights)

    def squares_under(self, weights: Vector) -> Vector:
        """Each raw column's sum of squares under these row weights, which are left in the DIRECTION slot."""
        self.slots[seam.DIRECTION] = weights
        self.objective.multiply(NOTHING, np.empty(self.size), squared=True)
        return self._server.sweep.sums[0, 0, : self.shape[0]].copy()

    def set_coordinates(self, centre: Vector, gain: Vector) -> None:
        self.centre[:], self.gain[:] = centre, gain

    def curvature_totals(self) -> Vector:
        """Each intercept's entry on the diagonal of the Hessian, after `Objective.fix_curvature`."""
        if self.shape[1] == 1 and (request := self._actions.request).action == seam.CURVATURE:
            return np.array([request.value])
        return np.add.reduce(self.slots[seam.CURVATURES], axis=1)

    def row_curvatures(self, floor: float) -> Table:
        curvatures = self.slots[seam.CURVATURES]
        return np.maximum(curvatures, floor * self.sample.labels.weights) if floor else curvatures

    def restricted(self, features: Indices, by_columns: bool = False) -> "LinearModel":
        """The model on a copy of some columns. It shares the slots, so either can go on from the other's point.

        Taking sparse columns from rows reads every entry, so `by_columns` takes them from one kept transposition.
        """
        if self._part is None or self._part[0] is not features:
            sample, earlier = self.sample, self._part and (self._part[0], self._part[1].sample.matrix)
            source = self._by_columns if by_columns and isinstance(sample.matrix, Sparse) else sample.matrix
            part = LinearModel.__new__(LinearModel)
            part.loss, part.intercept, part.team = self.loss, self.intercept, self.team
            part.slots, part._actions = self.slots, self._actions
            if "squares" in vars(self):
                part.squares = self.squares[features]
            if isinstance(source, Sparse) and source.by_rows:
                part._rising = self._rising and bool((features[1:] > features[:-1]).all())
            matrix = take_columns(source, features, self.team, earlier)
            part._set_columns(replace(sample, matrix=matrix), self.centre[features], self.gain[features])
            self._part = features, part
        return self._part[1]

    def charge(self, part: "LinearModel") -> None:
        """Count the work of a `restricted` model as this one's."""
        own, other = self.objective, part.objective
        own.passes += other.passes * part.sample.matrix.entries / max(self.sample.matrix.entries, 1)
        own.evaluations += other.evaluations
        other.passes = other.evaluations = 0

    def gram(
        self, weights: RowWeights, output: int, out: Table, first: int = 0, features: Indices | None = None
    ) -> None:
        """Write one output's Hessian on the intercept and then the `features`, from row `first` on.

        It follows `Objective.fix_curvature`.
        """
        self.gram_job(weights.sample, output, out, first, features).build(float(weights.floor), float(weights.sample))

    def gram_job(self, sample: float, output: int, out: Table, first: int, features: Indices | None) -> GramJob:
        """For `gram`, again and again, from at least `sample` rows."""
        model, features = self._gram_source(features)
        return model._job(self.slots[seam.CURVATURES, output], sample, out, first, features)

    def _job(self, weights: Vector, sample: float, out: Table, first: int, features: Indices | None) -> GramJob:
        leverages = self._leverages if is_a_sample(sample, weights.size) else NOTHING
        rows = RowWeighting(weights, self.sample.labels.weights, leverages)
        design = Design(self._for_grams, self.centre, self.gain, self.intercept, self._rising)
        return GramJob.of(design, rows, self.team, out, first, features)

    def coupled_grams(self, weights: RowWeights, features: Indices | None) -> Iterator[tuple[int, int, Table]]:
        """The block of the Hessian between each pair of outputs, for a loss that couples a row's scores."""
        model, features = self._gram_source(features)
        diagonal, bends = self.row_curvatures(weights.floor), self.slots[seam.DIRECTION]
        # One sample serves every pair, or the whole would not be positive semi-definite.
        traces, factors = diagonal.sum(axis=0) + 1e-300, np.ones(diagonal.shape[1])
        if is_a_sample(weights.sample, traces.size):
            sample_rows(traces, model._leverages, weights.sample, factors)
            factors /= traces
        size = (model.shape[0] if features is None else features.size) + self.intercept
        job = model._job(np.empty(traces.size), 0.0, np.empty((size, size)), 0, features)

        def gram(row_weights: Vector) -> Table:
            """It passes over negative weights."""
            job.weights[:] = row_weights
            job.build(0.0, 0.0)
            return job.out

        for d in range(self.shape[1]):
            yield d, d, gram(diagonal[d] * factors)
            bends[:], bends[d] = 0.0, 1.0
            self.objective.hessian_product(NOTHING, NOTHING)
            for c, between in enumerate(bends[:d] * factors):
                block = -gram(-between)
                yield c, d, block + gram(between) if between.max() > 0 else block

    def row_gram(self, spreads: Vector) -> Table:
        """Z diag(spreads) Z', where Z is the matrix in the engine's coordinates, with no column for the intercept."""
        matrix, weights = self.sample.matrix, self.sample.labels.weights
        columns, gram = (
            (self._by_columns if isinstance(matrix, Sparse) else matrix).transposed(),
            np.empty((weights.size,) * 2),
        )
        design, scaled = Design(columns, np.zeros(weights.size), np.ones(weights.size), False), spreads * self.gain**2
        GramJob.of(design, RowWeighting(scaled, scaled, NOTHING), self.team, gram).build(0.0, 0.0)
        if self.centre.any():  # it is the rows' weighted mean
            gram -= np.einsum("i,ij->j", weights, gram)
            gram -= np.einsum("ij,j->i", gram, weights)[:, np.newaxis]
        return gram

    def _gram_source(self, features: Indices | None) -> tuple["LinearModel", Indices | None]:
        """Dense columns are read in place, unless they have been copied anyway."""
        copied = self._part is not None and self._part[0] is features
        if features is not None and (copied or isinstance(self.sample.matrix, Sparse)):
            return self.restricted(features), None
        return self, features

    def columns(self) -> Rows:
        return rows_of(self._by_columns.transposed())

    @lazy
    def _for_grams(self) -> Matrix:
        matrix = self.sample.matrix
        return in_order(matrix, True, self.team) if isinstance(matrix, Sparse) else matrix

    @lazy
    def _by_columns(self) -> Matrix:
        return in_order(self.sample.matrix, False, self.team)

    def _is_even(self) -> bool:
        """Whether a few rows of a tall, dense matrix show each column's mean square, so that no feature is rare."""
        matrix = self.sample.matrix
        if isinstance(matrix, Sparse) or matrix.n_rows < 32 * _PROBED_ROWS:
            return False
        rows = matrix.unwrap()[:: matrix.n_rows // _PROBED_ROWS]
        seen = np.einsum("ij,ij->j", rows, rows, dtype=float) / len(rows)
        return bool((np.abs(seen - self.squares) <= 0.4 * self.squares).all())

    @lazy
    def _leverages(self) -> Vector:
        """Each row's share of its columns' squares, summed. It is high where a row holds a rare feature."""
        if self._is_even():
            return np.ones(self.sample.matrix.n_rows)
        units, outputs = self.squares * self.gain, self.shape[1]
        x = np.zeros(self.size)
        x[: units.size * outputs : outputs] = inverse = 1 / (units + (units == 0))
        if self.intercept:  # undoes the centring
            x[-outputs] = dot(self.centre, inverse * self.gain)
        self.objective.multiply(x, NOTHING, squared=True)
        return np.abs(self.slots[seam.DIRECTION, 0]) + 1.0
