"""The gradient estimate from one batch of rows."""

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Labels, Loss
from proxframe.engine.linear.model import LinearModel
from proxframe.fusion import Link, Record, kernel
from proxframe.matrix.rows import Rows

# A row is fetched from memory this many rows before its turn.
LOOKAHEAD = 24


class Batch(Record):
    """The chosen rows' labels and scores, side by side so that the loss vectorises."""

    loss: Loss
    labels: Labels
    scores: Table
    slopes: Table

    @kernel
    def differentiate(self) -> None:
        self.loss.block_gradient(self.labels, self.scores, self.slopes, 0, self.scores.shape[1])


class Estimate(Record):
    """The gradient of f is about `mean` + `correction`, both raw (see Frame), where over the batch's b rows

        correction = sum_i (u_i - stored_i) a_i / (b p_i),    mean = X' stored,

    u_i is the weighted loss's derivative and p_i the row's probability. SGD stores zeros, SVRG the derivatives at
    its snapshot, and SAGA, which `remembers`, each row's latest. The `biased` SAG goes by the mean alone.
    """

    rows: Rows
    labels: Labels
    offset: Table  # empty if there is none
    probabilities: Vector
    stored: Table
    coefficients: Vector  # raw: where the gradient is wanted
    mean: Vector
    correction: Vector  # added to here, and cleared by whoever uses it
    size: int  # of a batch
    batch_labels: Labels
    scores: Table
    slopes: Table
    differentiate: Link
    remembers: bool
    biased: bool

    @classmethod
    def of(cls, model: LinearModel, rows: Rows, size: int, remembers: bool, biased: bool) -> Estimate:
        sample, (features, outputs) = model.sample, model.shape
        labels = Labels(targets=np.empty((len(sample.labels.targets), size)), weights=np.empty(size))
        scores, slopes = np.empty((2, outputs, size))
        coefficients, mean, correction = np.zeros((3, (features + 1) * outputs))
        return cls(
            rows=rows,
            labels=sample.labels,
            offset=model.offset,
            probabilities=sample.labels.weights,
            stored=np.zeros((outputs, sample.matrix.n_rows)),
            coefficients=coefficients,
            mean=mean,
            correction=correction,
            size=size,
            batch_labels=labels,
            scores=scores,
            slopes=slopes,
            differentiate=Link(Batch(loss=model.loss, labels=labels, scores=scores, slopes=slopes).differentiate),
            remembers=remembers,
            biased=biased,
        )

    @kernel
    def take(self, order: Indices, first: int) -> None:
        """The batch is order[first : first + size]."""
        rows, chosen = self.rows, order[first : first + self.size]
        for i in order[first + LOOKAHEAD : first + LOOKAHEAD + self.size]:
            rows.fetch(i)
        self._gather(chosen)
        rows.dots(chosen, self.coefficients, self.scores)
        self.differentiate()
        self._compare(chosen)
        if self.remembers:
            self._add(chosen, self.scores, self.mean)
        if not self.biased:
            self._add(chosen, self.slopes, self.correction)

    @kernel
    def _gather(self, chosen: Indices) -> None:
        labels, batch, scores, offset = self.labels, self.batch_labels, self.scores, self.offset
        _pick(labels.weights, chosen, batch.weights)
        for c in range(labels.targets.shape[0]):
            _pick(labels.targets[c], chosen, batch.targets[c])
        for c in range(scores.shape[0]):
            bias, z = self.coefficients[self.coefficients.size - scores.shape[0] + c], scores[c]
            for r in range(chosen.size):
                z[r] = bias + (offset[c, chosen[r]] if offset.size else 0.0)

    @kernel
    def _compare(self, chosen: Indices) -> None:
        """Leave each row's weight in the correction in `slopes`, and its weight in the mean's change in `scores`."""
        probabilities, size = self.probabilities, self.size
        for c in range(self.stored.shape[0]):
            stored, slopes, spare = self.stored[c], self.slopes[c], self.scores[c]
            for r in range(chosen.size):
                i = np.uint64(chosen[r])
                spare[r] = slopes[r]
                slopes[r] = (slopes[r] - stored[i]) / (size * probabilities[i])
            # A row may come twice in a batch, so nothing is stored until all have been compared.
            for r in range(chosen.size if self.remembers else 0):
                i = np.uint64(chosen[r])
                stored[i], spare[r] = spare[r], spare[r] - stored[i]
                slopes[r] -= spare[r]

    @kernel
    def _add(self, chosen: Indices, weights: Table, out: Vector) -> None:
        self.rows.combine(chosen, weights, out)
        for c in range(weights.shape[0]):
            total = 0.0
            for r in range(chosen.size):
                total += weights[c, r]
            out[out.size - weights.shape[0] + c] += total


@kernel
def _pick(values: Vector, chosen: Indices, out: Vector) -> None:
    for r in range(chosen.size):
        out[r] = values[np.uint64(chosen[r])]
