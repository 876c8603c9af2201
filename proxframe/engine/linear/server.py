"""Answers the objective's requests for a linear model, by running sweeps on a team of threads."""

from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine import objective as seam
from proxframe.engine.linear import sweep as stage
from proxframe.engine.linear.sweep import RowActions, Sweep
from proxframe.fusion import Link, Record, Team, kernel
from proxframe.maths import dot
from proxframe.matrix import Matrix
from proxframe.matrix.base import even_bounds
from proxframe.matrix.vectors import add_scaled, fill

_ROWS_PER_PART = 2048
_BLOCK_ENTRIES = 2**14
_TURNED_ENTRIES = 2**14
_PADDING = 16  # keeps the threads' sums on separate cache lines
_NO_BOUNDS = np.empty(0, np.int64)


def sweep_over(matrix: Matrix, actions: RowActions, parts: int, kind: Any = Sweep, /, **more: Any) -> Sweep:
    """Another `kind` has `more` fields, in which it keeps its coefficients and its sums."""
    (_, outputs, n_rows), n_features = actions.slots.shape, matrix.n_columns
    kept = outputs if kind is Sweep else 0
    if by_rows := matrix.sweeps_by_rows:
        row_bounds, column_bounds = matrix.split(parts), _NO_BOUNDS
    else:
        parts = min(parts, 2 + matrix.entries // (4 * n_rows))  # each has its own vector over the rows
        row_bounds, column_bounds = even_bounds(n_rows, min(parts, 1 + n_rows // _ROWS_PER_PART)), matrix.split(parts)
    return kind(
        dots=Link(matrix.dots),
        combine=Link(matrix.combine),
        apply=Link(actions.apply),
        request=actions.request,
        by_rows=matrix.by_rows,
        row_bounds=row_bounds,
        column_bounds=column_bounds,
        block_rows=matrix.block_rows if by_rows else 512,
        block_columns=8 + _BLOCK_ENTRIES * n_features // (matrix.entries + 1) // 8 * 8,
        turned=64 + _TURNED_ENTRIES // outputs,
        slots=actions.slots,
        offset=actions.offset,
        weights=actions.labels.weights,
        coefficients=np.empty((kept, n_features)),
        bias=np.empty(outputs),
        products=np.empty((0 if by_rows else parts, outputs, n_rows)),
        sums=np.empty((parts if by_rows else 1, kept + stage.MOMENTS, n_features + _PADDING)),
        totals=np.empty((parts, 2 + outputs + _PADDING)),
        **more,
    )


class Server(Record):
    """Answers requests in the engine's coordinates, in which column j is (X[:, j] - centre[j]) * gain[j].

    x holds the coefficients, features by outputs, and then any intercepts.
    """

    sweep: Sweep
    task: Link
    team: Team
    centre: Vector
    gain: Vector
    intercept: bool
    centred: bool  # else `centre` is zero
    separable_rows: bool

    @kernel
    def answer(self, x: Vector, out: Vector) -> None:
        sweep = self.sweep
        request, totals = sweep.request, sweep.totals
        outputs = sweep.bias.size
        for c in range(outputs if x.size else 0):
            sweep.bias[c] = x[self.gain.size * outputs + c] if self.intercept else 0.0
        sweep.forward = x.size > 0 and self.place(x)
        sweep.backward = out.size >= (self.gain.size + self.intercept) * outputs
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
            sweep.returning = not sweep.returning
        for part in range(1, totals.shape[0]):
            add_scaled(totals[0], 1.0, totals[part])
        request.value, request.extra, request.passes = (
            totals[0, 0],
            totals[0, 1],
            sweep.forward or sweep.backward,
        )
        for c in range(outputs if self.intercept and out.size else 0):
            out[out.size - outputs + c] = totals[0, 2 + c]
        if sweep.backward:
            self.collect(out)

    @kernel
    def _run(self, stages: int) -> None:
        sweep = self.sweep
        sweep.stages = stages
        bounds = sweep.column_bounds if stages >= stage.MULTIPLY_COLUMNS else sweep.row_bounds
        if stages:
            self.team.run(self.task, bounds.size - 1)

    @kernel
    def place(self, x: Vector) -> bool:
        """Turn x into coefficients on the raw columns, and move the bias to match. Returns whether any is non-zero."""
        sweep, features, non_zeros = self.sweep, self.gain.size, 0
        outputs, size = sweep.bias.size, sweep.turned
        for first in range(0, features, size):
            gain, centre = self.gain[first : first + size], self.centre[first:]
            for c in range(outputs):
                coefficients, strided = sweep.coefficients[c, first : first + size], x[first * outputs + c :]
                for j in range(gain.size):
                    coefficients[j] = strided[np.uint64(j * outputs)] * gain[j]
                    non_zeros += coefficients[j] != 0.0
                sweep.bias[c] -= dot(coefficients, centre) if self.centred else 0.0
        return non_zeros > 0

    @kernel
    def collect(self, out: Vector) -> None:
        """Turn the parts' sums on the raw columns into X'u."""
        sweep, outputs, size = self.sweep, self.sweep.bias.size, self.sweep.turned
        for first in range(0, self.gain.size, size):
            gain, centre = self.gain[first : first + size], self.centre[first:]
            for c in range(outputs):
                total, sums = sweep.totals[0, 2 + c], sweep.sums[0, c, first : first + gain.size]
                for part in range(1, sweep.sums.shape[0]):
                    add_scaled(sums, 1.0, sweep.sums[part, c, first:])
                strided = out[first * outputs + c :]
                for j in range(gain.size):
                    strided[np.uint64(j * outputs)] = (sums[j] - centre[j] * total) * gain[j]
