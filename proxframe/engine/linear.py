"""The objective of a linear model held in this process."""

import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Loss
from proxframe.data import Sample
from proxframe.engine import objective as seam
from proxframe.engine import sweep as stage
from proxframe.engine.objective import NOTHING, Objective, Request
from proxframe.engine.sweep import RowActions, Sweep
from proxframe.engine.vectors import add_scaled, dot, fill
from proxframe.fusion import Link, Record, Team, kernel, lazy
from proxframe.matrix import Matrix, Sparse
from proxframe.matrix.gram import Design, GramBuilder
from proxframe.matrix.reshape import in_order, take_columns
from proxframe.matrix.rows import Rows, rows_of
from proxframe.matrix.sampling import sample_rows

# A thread takes a few hundred microseconds to start, which a smaller share of the matrix does not win back.
_ENTRIES_PER_THREAD = 100_000
_ENTRIES_PER_PART = 20_000
_ROWS_PER_THREAD = 2048
_PADDING = 16  # keeps the threads' totals on separate cache lines


# Freeing one large block makes glibc keep freed memory up to twice that size, where it would otherwise hand each
# step's buffers back to the system and fault them in again. Those faults took a third of a medium fit's time.
np.empty(30 * 2**20, np.uint8)


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Server(Record):
    """Answers requests in the engine's coordinates, in which column j is (X[:, j] - centre[j]) * gain[j].

    x holds the coefficients, features by outputs, and then any intercepts.
    """

    sweep: Sweep
    task: Link
    team: Team
    centre: Vector
    gain: Vector
    intercept: bool
    separable_rows: bool

    @kernel
    def answer(self, x: Vector, out: Vector) -> None:
        sweep = self.sweep
        request, totals = sweep.request, sweep.totals
        sweep.forward = x.size > 0 and self._place(x)
        sweep.backward = out.size >= sweep.coefficients.size + self.intercept * sweep.bias.size
        sweep.source = seam.DERIVATIVES if request.action == seam.GRADIENT else seam.DIRECTION
        for part in range(totals.shape[0]):
            fill(totals[part], 0.0)
        before, after = stage.MULTIPLY * (x.size > 0), stage.TRANSPOSE * (out.size > 0)
        if sweep.forward and sweep.column_bounds.size:
            self._run(stage.MULTIPLY_COLUMNS)
        if self.separable_rows:
            self._run(before | stage.APPLY | after)
        else:
            self._run(before)
            sweep.apply(0, sweep.slots.shape[2], totals[0])
            self._run(after)
        if sweep.backward and sweep.column_bounds.size:
            self._run(stage.TRANSPOSE_COLUMNS)
        for part in range(1, totals.shape[0]):
            add_scaled(totals[0], 1.0, totals[part])
        request.value, request.extra, request.passes = (
            totals[0, 0],
            totals[0, 1],
            sweep.forward or sweep.backward,
        )
        if out.size:
            self._collect(out)

    @kernel
    def _run(self, stages: int) -> None:
        sweep = self.sweep
        sweep.stages = stages
        bounds = sweep.column_bounds if stages >= stage.MULTIPLY_COLUMNS else sweep.row_bounds
        if stages:
            self.team.run(self.task, bounds.size - 1)

    @kernel
    def _place(self, x: Vector) -> bool:
        """Turn x into coefficients on the raw columns. Returns whether any is non-zero."""
        sweep, gain, non_zeros = self.sweep, self.gain, 0
        outputs = sweep.bias.size
        for c in range(outputs):
            coefficients, strided = sweep.coefficients[c], x[c:]
            for j in range(gain.size):
                coefficients[j] = strided[np.uint64(j * outputs)] * gain[j]
                non_zeros += coefficients[j] != 0.0
            sweep.bias[c] = x[gain.size * outputs + c] - dot(coefficients, self.centre) if self.intercept else 0.0
        return non_zeros > 0

    @kernel
    def _collect(self, out: Vector) -> None:
        sweep, gain, centre = self.sweep, self.gain, self.centre
        outputs = sweep.bias.size
        for c in range(outputs):
            total, sums, strided = sweep.totals[0, 2 + c], sweep.sums[0, c], out[c:]
            if self.intercept:
                out[out.size - outputs + c] = total
            if sweep.backward:
                for part in range(1, sweep.sums.shape[0]):
                    add_scaled(sums, 1.0, sweep.sums[part, c])
                for j in range(gain.size):
                    strided[np.uint64(j * outputs)] = (sums[j] - centre[j] * total) * gain[j]


class RowWeights(NamedTuple):
    """How the rows' curvatures enter an approximate Hessian."""

    floor: float = 0.0  # no second derivative counts as less
    sample: float = 0.0  # about this many rows are used; 0 for all


class LinearModel:
    """f(x) = sum_i w_i loss(a_i.x + b + offset_i, y_i), and the buffers and threads that compute it."""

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
        self._builder: GramBuilder | None = None

    def restricted(self, features: Indices, by_columns: bool = False) -> "LinearModel":
        """The model on a copy of some columns. It shares the slots, so either can go on from the other's point.

        Taking sparse columns from rows reads every entry, so `by_columns` takes them from one kept transposition.
        """
        part = LinearModel.__new__(LinearModel)
        part.loss, part.intercept, part.team = self.loss, self.intercept, self.team
        part.slots, part._actions = self.slots, self._actions
        sample = self.sample
        source = self._by_columns if by_columns and isinstance(sample.matrix, Sparse) else sample.matrix
        matrix = take_columns(source, features, self.team)
        part._set_columns(replace(sample, matrix=matrix), self.centre[features], self.gain[features])
        part.squares = self.squares[features]
        return part

    def gram(self, weights: RowWeights, output: int, out: Table, first: int = 0) -> None:
        """Write one output's Hessian, the intercept first, from row `first` on. Follows `Objective.fix_curvature`."""
        curvatures = self.row_curvatures(weights.floor)[output]
        if 0 < weights.sample < 0.6 * curvatures.size:
            leverages, sampled = self._leverages, self.slots[seam.DIRECTION, 0]
            sample_rows(curvatures, leverages, weights.sample, sampled)
            curvatures = sampled
        if self._builder is None or self._builder.job.first != first:
            matrix = self.sample.matrix
            matrix = in_order(matrix, True, self.team) if isinstance(matrix, Sparse) else matrix
            self._builder = GramBuilder(Design(matrix, self.centre, self.gain, self.intercept), self.team, first)
        self._builder.build(curvatures, out)

    def charge(self, part: "LinearModel") -> None:
        """Count the work of a `restricted` model as this one's."""
        own, other = self.objective, part.objective
        own.passes += other.passes * part.sample.matrix.entries / max(self.sample.matrix.entries, 1)
        own.evaluations += other.evaluations
        other.passes = other.evaluations = 0

    def row_curvatures(self, floor: float) -> Table:
        curvatures = self.slots[seam.CURVATURES]
        return np.maximum(curvatures, floor * self.sample.labels.weights) if floor else curvatures

    def columns(self) -> Rows:
        return rows_of(self._by_columns.transposed())

    @lazy
    def _by_columns(self) -> Matrix:
        return in_order(self.sample.matrix, False, self.team)

    @lazy
    def _leverages(self) -> Vector:
        """Each row's share of its columns' squares, summed. It is high where a row holds a rare feature."""
        squares, outputs = self.squares, self.shape[1]
        x = np.zeros(self.size)
        x[: squares.size * outputs : outputs] = 1 / (squares * self.gain + (squares * self.gain == 0))
        if self.intercept:  # a bias of 1, whatever the centre
            x[-outputs] = 1 + dot(self.centre, 1 / (squares + (squares == 0)) * (self.gain != 0))
        self.objective.ask(seam.COLUMN_SUMS, seam.DIRECTION, seam.DIRECTION, 1.0, x, NOTHING)
        return np.abs(self.slots[seam.DIRECTION, 0]) + 1.0

    @lazy
    def objective(self) -> Objective:
        matrix, outputs, actions = self.sample.matrix, self.sample.outputs, self._actions
        n_rows, n_features, request, offset = matrix.n_rows, matrix.n_columns, actions.request, actions.offset
        parts = max(1, min(self.team.size, _work(self.sample) // _ENTRIES_PER_PART))
        if by_rows := matrix.sweeps_by_rows:
            row_bounds, column_bounds = matrix.split(parts), np.empty(0, np.int64)
        else:
            row_parts = min(parts, 1 + n_rows // _ROWS_PER_THREAD)
            row_bounds, column_bounds = np.arange(row_parts + 1) * n_rows // row_parts, matrix.split(parts)
        sweep = Sweep(
            dots=Link(matrix.dots),
            combine=Link(matrix.combine),
            apply=Link(actions.apply),
            request=request,
            by_rows=matrix.by_rows,
            row_bounds=row_bounds,
            column_bounds=column_bounds,
            block_rows=matrix.block_rows if by_rows else 512,
            slots=self.slots,
            offset=offset,
            coefficients=np.empty((outputs, n_features)),
            bias=np.empty(outputs),
            products=np.empty((0 if by_rows else parts, outputs, n_rows)),
            sums=np.zeros((parts if by_rows else 1, outputs, n_features + _PADDING)),
            totals=np.empty((parts, 2 + outputs + _PADDING)),
        )
        server = _Server(
            sweep=sweep,
            task=Link(sweep.run),
            team=self.team,
            centre=self.centre,
            gain=self.gain,
            intercept=self.intercept,
            separable_rows=self.loss.separable_rows,
        )
        return Objective(request=request, answer=Link(server.answer))

    @lazy
    def squares(self) -> Vector:
        """Each raw column's weighted mean square. Ask before setting the coordinates."""
        return self.column_sums(squared=True)

    def column_sums(self, squared: bool) -> Vector:
        """The weighted sum of each column, or of its squares. Ask before setting the coordinates."""
        self.slots[seam.DIRECTION] = self.sample.labels.weights
        out = np.empty(self.size)
        self.objective.ask(seam.COLUMN_SUMS, seam.DIRECTION, seam.DIRECTION, float(squared), NOTHING, out)
        return out[: self.centre.size * self.shape[1] : self.shape[1]]

    def curvature_totals(self) -> Vector:
        """Each intercept's entry on the diagonal of the Hessian, after `Objective.fix_curvature`."""
        return self.slots[seam.CURVATURES].sum(axis=1)

    def set_coordinates(self, centre: Vector, gain: Vector) -> None:
        self.centre[:], self.gain[:] = centre, gain


def team_for(sample: Sample, threads: int | None) -> Team:
    """As many threads as the work can keep busy, within the user's limit."""
    return Team.of(max(1, min(threads or available_threads(), _work(sample) // _ENTRIES_PER_THREAD)))


def _work(sample: Sample) -> int:
    return (sample.matrix.entries + 8 * sample.matrix.n_rows) * sample.outputs
