"""The quadratic model of f held as columns and a residual: a coordinate's update costs its column's entries."""

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion import Record, kernel
from proxframe.matrix.rows import Rows
from proxframe.matrix.vectors import copy, fill

# Columns are long, so here the loop is faster vectorised.
_long_dot = kernel(inline=True)(Rows.dot.py_func)  # type: ignore[attr-defined]


class ResidualForm(Record):
    """Coordinate t is column `rows[t]`, times `gains[t]`, in output `outputs[t]`.

    With an intercept, each column counts as centred by its curvature-weighted mean, which frees it from the
    intercept and keeps it sparse.
    """

    columns: Rows  # of the transposed matrix
    weights: Table  # the rows' curvatures, for each output
    rows: Indices
    outputs: Indices
    gains: Vector
    means: Vector
    totals: Vector  # of each output's weights, or infinity without an intercept
    state: Vector  # for each output, weights * (X move) and then its sum
    slopes: Vector  # each coordinate's, at the start
    uniform: bool = False  # the weights are all equal

    @kernel(inline=True)
    def slope(self, t: int) -> float:
        height = self.weights.shape[1]
        residual = self.state[self.outputs[t] * (height + 1) :]
        product = _long_dot(self.columns, self.rows[t], residual, 0, 1) - self.means[t] * residual[height]
        return self.slopes[t] + self.gains[t] * product

    @kernel
    def shift(self, t: int, move: float) -> None:
        columns, output, height = self.columns, self.outputs[t], self.weights.shape[1]
        weights, residual = self.weights[output], self.state[output * (height + 1) :]
        values, places = columns.entries(self.rows[t])
        scaled = move * self.gains[t]
        if self.uniform:
            columns.add(self.rows[t], scaled * weights[0], residual, 0, 1)
        else:
            for k in range(values.size):
                i = columns.column(places, k)
                residual[i] += scaled * values[k] * weights[i]
        if self.means[t] != 0.0:
            residual[height] += scaled * self.means[t] * self.totals[output]

    @kernel
    def value(self, values: Vector, origin: Vector) -> float:
        """The model's change from `origin` to `values`, where the state stands."""
        total, height = 0.0, self.weights.shape[1]
        for t in range(values.size):
            total += (values[t] - origin[t]) * self.slopes[t]
        for output in range(self.totals.size):
            weights, residual = self.weights[output], self.state[output * (height + 1) :]
            square = -residual[height] * residual[height] / self.totals[output]
            for i in range(height):
                square += residual[i] * residual[i] / weights[i] if weights[i] > 0.0 else 0.0
            total += 0.5 * square
        return total

    @kernel
    def begin(self, slopes: Vector) -> None:
        fill(self.state, 0.0)
        copy(slopes, self.slopes)

    @kernel
    def bend(self, t: int) -> float:
        """An entry on the diagonal of the model's Hessian. It sets the column's mean on the way."""
        columns, weights = self.columns, self.weights[self.outputs[t]]
        values, places = columns.entries(self.rows[t])
        first = second = 0.0
        for k in range(values.size):
            value = np.float64(values[k])
            weighted = value * weights[columns.column(places, k)]
            first += weighted
            second += weighted * value
        self.means[t] = first / self.totals[self.outputs[t]]
        return (second - first * self.means[t]) * self.gains[t] * self.gains[t]

    @kernel
    def block_bend(self, start: int, diagonal: Vector, spare: Vector, other: Vector) -> float:
        """A bound on the largest eigenvalue of a block of coordinates: its largest trace within one output."""
        outputs, largest = self.outputs[start:], 0.0
        for output in range(self.totals.size):
            trace = 0.0
            for i in range(diagonal.size):
                trace += diagonal[i] if outputs[i] == output else 0.0
            largest = largest if trace < largest else trace
        return largest
