"""The objective of a linear model held in this process."""

import os

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import Loss
from proxframe.data import Sample
from proxframe.engine import objective as seam
from proxframe.engine import sweep as stage
from proxframe.engine.objective import NOTHING, Objective, Request
from proxframe.engine.sweep import RowActions, Sweep
from proxframe.engine.vectors import add_scaled, dot, fill
from proxframe.fusion import Link, Record, Team, kernel

# A thread takes a few hundred microseconds to start, which a smaller share of the matrix does not win back.
_ENTRIES_PER_THREAD = 100_000
_ROWS_PER_THREAD = 2048
_PADDING = 16  # keeps the threads' totals on separate cache lines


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


class LinearModel:
    """f(x) = sum_i w_i loss(a_i.x + b + offset_i, y_i), and the buffers and threads that compute it."""

    def __init__(self, sample: Sample, loss: Loss, intercept: bool, team: Team) -> None:
        self.sample, self.loss, self.intercept, self.team = sample, loss.bind(sample.labels), intercept, team
        matrix, outputs = sample.matrix, sample.outputs
        n_rows, n_features, parts = matrix.n_rows, matrix.n_columns, team.size
        self.shape = n_features, outputs
        self.size = (n_features + intercept) * outputs
        self.centre, self.gain = np.zeros(n_features), np.ones(n_features)
        self.slots = np.empty((seam.SLOTS, outputs, n_rows))
        request = Request()
        offset = np.empty((0, 0)) if sample.offset is None else sample.offset
        actions = RowActions(loss=self.loss, labels=sample.labels, request=request, slots=self.slots, offset=offset)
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
            team=team,
            centre=self.centre,
            gain=self.gain,
            intercept=intercept,
            separable_rows=loss.separable_rows,
        )
        self.objective = Objective(request=request, answer=Link(server.answer))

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
    work = (sample.matrix.entries + 8 * sample.matrix.n_rows) * sample.outputs
    return Team.of(max(1, min(threads or available_threads(), work // _ENTRIES_PER_THREAD)))
