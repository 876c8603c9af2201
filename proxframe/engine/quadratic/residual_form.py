"""The quadratic model of f held as columns and a residual: a coordinate's update costs its column's entries."""

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion import Given, Record, kernel, share
from proxframe.maths import dot
from proxframe.matrix.rows import Rows
from proxframe.matrix.vectors import copy, fill


class ColumnForm(Record):
    """Coordinate t is column `rows[t]`, times `gains[t]`, in output `outputs[t]`."""

    columns: Rows  # of the transposed matrix
    rows: Indices
    outputs: Indices
    gains: Vector
    diagonal: Vector  # of the model's Hessian
    state: Vector  # linear in the move
    slopes: Vector  # each coordinate's, at the start
    parts: Given[int]

    @kernel
    def begin(self, slopes: Vector) -> None:
        fill(self.state, 0.0)
        copy(slopes, self.slopes)

    @kernel(inline=True)
    def bend(self, t: int) -> float:
        return self.diagonal[t]

    @kernel(inline=True)
    def linear_value(self, values: Vector, origin: Vector) -> float:
        total = 0.0
        for t in range(values.size):
            total += (values[t] - origin[t]) * self.slopes[t]
        return total


class ResidualForm(ColumnForm):
    """The state is, for each output, `roots` * (X move) and then its product with the roots.

    With an intercept, each column counts as centred by its curvature-weighted mean, which frees it from the
    intercept and keeps it sparse.
    """

    roots: Table  # of the rows' curvatures, for each output
    means: Vector  # of the columns, times the gains
    totals: Vector  # of each output's curvatures; infinite without an intercept

    @kernel(inline=True)
    def slope(self, t: int) -> float:
        height = self.roots.shape[1]
        residual = self.state[self.outputs[t] * (height + 1) :]
        return self.slopes[t] + self.gains[t] * self._product(t, residual) - self.means[t] * residual[height]

    @kernel
    def shift(self, t: int, move: float) -> None:
        output, height = self.outputs[t], self.roots.shape[1]
        residual = self.state[output * (height + 1) :]
        self._add(t, move * self.gains[t], residual)
        if self.means[t] != 0.0:
            residual[height] += move * self.means[t] * self.totals[output]

    @kernel(inline=True)
    def _product(self, t: int, v: Vector) -> float:
        """Of v and the column times the roots."""
        (values, places), roots, total = self.columns.entries(self.rows[t]), self.roots[self.outputs[t]], 0.0
        for k in range(values.size):
            i = self.columns.column(places, k)
            total += values[k] * roots[i] * v[i]
        return total

    @kernel(inline=True)
    def _add(self, t: int, weight: float, out: Vector) -> None:
        (values, places), roots = self.columns.entries(self.rows[t]), self.roots[self.outputs[t]]
        for k in range(values.size):
            i = self.columns.column(places, k)
            out[i] += weight * values[k] * roots[i]

    @kernel
    def value(self, values: Vector, origin: Vector) -> float:
        """The model's change from `origin` to `values`, where the state stands."""
        total, height = self.linear_value(values, origin), self.roots.shape[1]
        for output in range(self.totals.size):
            residual = self.state[output * (height + 1) :]
            total += 0.5 * (
                dot(residual[:height], residual) - residual[height] * residual[height] / self.totals[output]
            )
        return total

    @kernel
    def measure(self, part: int) -> None:
        """Set a share of the means and of the diagonal, whenever the roots have changed."""
        start, stop = share(self.means.size, part, self.parts)
        for t in range(start, stop):
            (first, second), gain, total = self._moments(t), self.gains[t], self.totals[self.outputs[t]]
            self.means[t], self.diagonal[t] = gain * first / total, gain * gain * (second - first * (first / total))

    @kernel(inline=True)
    def _moments(self, t: int) -> tuple[float, float]:
        """The column's sum and its sum of squares, under the curvatures."""
        (values, places), roots = self.columns.entries(self.rows[t]), self.roots[self.outputs[t]]
        first = second = 0.0
        for k in range(values.size):
            root = roots[self.columns.column(places, k)]
            first, second = first + values[k] * root * root, second + (values[k] * root) * (values[k] * root)
        return first, second

    @kernel(inline=True)
    def couples(self, t: int, u: int) -> bool:
        return self.outputs[t] == self.outputs[u]


class WeighedForm(ResidualForm):
    """For one output. Updates read a copy of the columns times the roots, in single precision, which is twice as fast.

    The slopes stay exact, and the rounded columns still make a positive semi-definite Hessian.
    """

    weighed: Rows  # with the same pattern as the columns
    units: Vector  # about each column's length, by which its copy is divided to stay in range

    @kernel(inline=True)
    def expect(self, t: int, following: int) -> None:
        """Coordinate t is about to be read, and then the `following` one."""
        self.weighed.expect(self.rows[t], self.rows[following])

    @kernel(inline=True)
    def _product(self, t: int, v: Vector) -> float:
        return self.units[t] * self.weighed.long_dot(self.rows[t], v)

    @kernel(inline=True)
    def _add(self, t: int, weight: float, out: Vector) -> None:
        self.weighed.add(self.rows[t], self.units[t] * weight, out, 0, 1)

    @kernel(inline=True)
    def _moments(self, t: int) -> tuple[float, float]:
        (values, places), copied, roots = (
            self.columns.entries(self.rows[t]),
            self.weighed.entries(self.rows[t])[0],
            self.roots[0],
        )
        first, second, unit, inverse = 0.0, 0.0, self.units[t], 1.0 / self.units[t]
        for k in range(values.size):
            root = roots[self.columns.column(places, k)]
            copied[k] = rounded = np.float32(values[k] * root * inverse)
            first, second = first + rounded * root, second + np.float64(rounded) * rounded
        return unit * first, unit * unit * second
