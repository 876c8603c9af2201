"""Exact steps on one row's dual variable at a time."""

from typing import Any, Self

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Labels, Loss
from proxframe.engine.stochastic.conditioning import Conditioning
from proxframe.engine.stochastic.estimate import LOOKAHEAD
from proxframe.fusion import Record, kernel
from proxframe.maths import clip, dot
from proxframe.matrix.rows import Rows

# A Newton step this much shorter than the last leaves an error of about its cube, relative to the last.
_NEWTON_STEPS, _SETTLED = 4, 1e-3
_LONG_STEP = 1e4  # it magnifies the rounding of a derivative by as much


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
    searches: bool  # the loss is smooth, and its prox would be a search from far away
    duals: Table  # outputs by rows; they tend to the weighted losses' derivatives
    sums: Vector  # raw: X' duals
    coefficients: Vector  # raw, and short of drift * scales * centre
    scales: Vector  # of each raw column
    norms: Vector  # each row's squared length in the frame
    overlaps: Vector  # row . (scales * centre)
    centre_norm: float = 0.0  # centre . (scales * centre), plus the intercept's scale
    drift: float = 0.0
    bias: float = 0.0  # the raw intercept of the output in hand

    @classmethod
    def of(cls, conditioning: Conditioning, **fields: Any) -> Self:
        """With every dual at zero."""
        model = conditioning.problem.model
        sample, (features, outputs), n_rows = model.sample, model.shape, conditioning.matrix.n_rows
        sums, coefficients = np.zeros((2, (features + 1) * outputs))
        return cls(
            loss=model.loss,
            rows=conditioning.rows,
            labels=sample.labels,
            offset=model.offset,
            smooth=model.loss.smooth,
            searches=model.loss.smooth and not model.loss.provides("prox"),
            duals=np.zeros((outputs, n_rows)),
            sums=sums,
            coefficients=coefficients,
            scales=np.empty(features),
            norms=np.empty(n_rows),
            overlaps=np.zeros(n_rows),
            **fields,
        )

    def follow(self, conditioning: Conditioning) -> None:
        """Take up the scales and the centre of its frame."""
        frame, matrix, scales = conditioning.frame, conditioning.matrix, conditioning.column_scales()
        self.scales[:], self.norms[:] = scales[:-1], conditioning.row_norms()
        if frame.intercept:
            pull, self.overlaps[:] = self.scales * frame.centre, 0.0
            matrix.dots(0, matrix.n_rows, 0, matrix.n_columns, pull, self.overlaps, False)
            self.centre_norm = dot(pull, frame.centre) + scales[-1]

    @kernel
    def run(self, order: Indices) -> None:
        outputs = self.duals.shape[0]
        self.book(1.0)
        for c in range(outputs):
            self.bias, self.drift = self.coefficients[self.sums.size - outputs + c], 0.0
            for place in range(order.size):
                if place + LOOKAHEAD < order.size:
                    self.rows.fetch(order[place + LOOKAHEAD])
                self.step(order[place], c, outputs, self.score(order[place], c, outputs))
        self.book(-1.0)

    @kernel
    def book(self, sign: float) -> None:
        """The steps move only the coefficients. With 1 before them and -1 after, this moves the `sums` to match."""
        sums, coefficients, scales, outputs = self.sums, self.coefficients, self.scales, self.duals.shape[0]
        for c in range(outputs):
            for j in range(scales.size):
                k = np.uint64(j * outputs + c)
                sums[k] += sign * coefficients[k] / scales[j] if scales[j] > 0.0 else 0.0

    @kernel(inline=True)
    def score(self, i: int, c: int, outputs: int) -> float:
        z = self.rows.dot(i, self.coefficients, c, outputs) + self.bias + self.drift * self.overlaps[i]
        return z + self.offset[c, i] if self.offset.size else z

    @kernel(inline=True)
    def step(self, i: int, c: int, outputs: int, z: float) -> float:
        """Maximise in the dual of row i, whose score is z. Returns how far the dual moved."""
        duals, weight, norm = self.duals, self.labels.weights[i], self.norms[i]
        best = weight * self._best_slope(z + norm * duals[c, i], norm * weight, self.labels.targets[c, i], z)
        return self.assign(i, c, outputs, best)

    @kernel(inline=True)
    def assign(self, i: int, c: int, outputs: int, dual: float) -> float:
        """Returns how far row i's dual moved."""
        delta, self.duals[c, i] = dual - self.duals[c, i], dual
        if delta != 0.0:
            self._move(i, c, outputs, delta)
            self.sums[self.sums.size - outputs + c] += delta
            self.bias += delta * (self.overlaps[i] - self.centre_norm)
            self.drift += delta
        return delta

    @kernel(inline=True, reorders=False)
    def _best_slope(self, z: float, step: float, y: float, guess: float) -> float:
        """The loss's slope at prox(z, step), which by Moreau's identity is the dual's maximiser.

        As the run converges, that point tends to the `guess`, and from there two Newton steps usually reach it.
        """
        loss, settled = self.loss, 0.0
        for _ in range(_NEWTON_STEPS if self.searches else 0):
            slope, bend = loss.derivative(guess, y), loss.second_derivative(guess, y)
            move = (z - guess - step * slope) / (1.0 + step * bend)
            if abs(move) <= settled:
                return slope + bend * move
            guess, settled = guess + move, _SETTLED * abs(move) + 1e-15 * abs(guess)
        landed = loss.prox(z, step, y) if step > 0.0 else z
        if not step > (_LONG_STEP if self.smooth else 0.0):
            return loss.derivative(landed, y)
        # On a kink, or after a long step, only the move tells the slope. It must stay in the conjugate's domain.
        nearby = 1e-9 * (abs(z) + abs(landed) + abs(y))
        return clip((z - landed) / step, loss.derivative(landed - nearby, y), loss.derivative(landed + nearby, y))

    @kernel(inline=True)
    def _move(self, i: int, c: int, outputs: int, delta: float) -> None:
        rows, coefficients, scales = self.rows, self.coefficients, self.scales
        stride, (values, places) = np.uint64(outputs), rows.entries(i)
        for k in range(values.size):
            j = rows.column(places, k)
            coefficients[j * stride + np.uint64(c)] -= scales[j] * delta * values[k]
