"""Exact steps on one row's dual variable at a time."""

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Labels, Loss
from proxframe.engine.stochastic.estimate import LOOKAHEAD
from proxframe.fusion import Record, kernel
from proxframe.maths import clip
from proxframe.matrix.rows import Rows


class Ascent(Record):
    """When a row's dual moves by delta, the raw coefficients move by -delta * scales * (row - centre).

    That is exact for a quadratic penalty. For any other it bounds the dual from below, so each step still gains.
    The centre's share of the moves is kept as one number, `drift`, so that a step costs the row's non-zeros.
    """

    loss: Loss
    rows: Rows
    labels: Labels
    offset: Table  # empty if there is none
    smooth: bool
    duals: Table  # outputs by rows; they tend to the weighted losses' derivatives
    sums: Vector  # raw: X' duals
    coefficients: Vector  # raw, and short of drift * scales * centre
    scales: Vector  # of each raw column
    norms: Vector  # each row's squared length in the frame
    overlaps: Vector  # row . (scales * centre)
    centre_norm: float = 0.0  # centre . (scales * centre), plus the intercept's scale

    @kernel
    def run(self, order: Indices) -> None:
        rows, labels, duals = self.rows, self.labels, self.duals
        outputs, size = duals.shape[0], self.sums.size - duals.shape[0]
        for c in range(outputs):
            bias, drift = self.coefficients[size + c], 0.0
            for place in range(order.size):
                i = order[place]
                if place + LOOKAHEAD < order.size:
                    rows.fetch(order[place + LOOKAHEAD])
                z = rows.dot(i, self.coefficients, c, outputs) + bias + drift * self.overlaps[i]
                z += self.offset[c, i] if self.offset.size else 0.0
                weight, norm = labels.weights[i], self.norms[i]
                best = weight * self._best_slope(z + norm * duals[c, i], norm * weight, labels.targets[c, i])
                delta, duals[c, i] = best - duals[c, i], best
                if delta != 0.0:
                    self._move(i, c, delta)
                    self.sums[size + c] += delta
                    bias += delta * (self.overlaps[i] - self.centre_norm)
                    drift += delta

    @kernel(inline=True, reorders=False)
    def _best_slope(self, z: float, step: float, y: float) -> float:
        """The loss's slope at prox(z, step), which by Moreau's identity is the dual's maximiser."""
        loss = self.loss
        landed = loss.prox(z, step, y) if step > 0.0 else z
        if self.smooth or not step > 0.0:
            return loss.derivative(landed, y)
        # On a kink only the move tells the slope, and rounding must not take it out of the conjugate's domain.
        nearby = 1e-9 * (abs(z) + abs(landed) + abs(y))
        return clip((z - landed) / step, loss.derivative(landed - nearby, y), loss.derivative(landed + nearby, y))

    @kernel(inline=True)
    def _move(self, i: int, c: int, delta: float) -> None:
        rows, sums, coefficients, scales = self.rows, self.sums, self.coefficients, self.scales
        outputs, (values, places) = np.uint64(self.duals.shape[0]), rows.entries(i)
        for k in range(values.size):
            j, change = rows.column(places, k), delta * values[k]
            sums[j * outputs + np.uint64(c)] += change
            coefficients[j * outputs + np.uint64(c)] -= scales[j] * change
