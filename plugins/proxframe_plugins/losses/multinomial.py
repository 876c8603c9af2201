import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proxframe.contracts import Labels, Table, kernel
from proxframe.contracts.loss import unweigh, weigh
from proxframe.contracts.row_loss import RowLoss
from proxframe.maths import exp, log1p, xlogx


@kernel
def _exponentials(labels: Labels, z: Table, start: int, out: Table, first: int, work: Table) -> float:
    """Write exp(z - the row's largest score) to `out`, from its column `first` on, and return the weighted loss.

    Leaves in `work` the other classes' share of each row's probability, and one over the sum of its exponentials.
    The label's own term is kept apart, so that a loss near zero keeps its digits.
    """
    others, inverse, largest, margin = work[0], work[1], work[2], work[3]
    n = largest.size
    for i in range(n):
        others[i], inverse[i], largest[i], margin[i] = 0.0, 0.0, -math.inf, 0.0
    for c in range(z.shape[0]):
        scores = z[c, start : start + n]
        for i in range(n):
            largest[i] = scores[i] if scores[i] > largest[i] else largest[i]
    for c in range(z.shape[0]):
        scores, targets, terms = z[c, start : start + n], labels.targets[c, start : start + n], out[c, first:]
        for i in range(n):
            terms[i] = exp(scores[i] - largest[i])
        for i in range(n):
            others[i] += (1.0 - targets[i]) * terms[i]
            inverse[i] += targets[i] * terms[i]
            margin[i] += targets[i] * (largest[i] - scores[i])
    total, weights = 0.0, labels.weights[start : start + n]
    for i in range(n):
        rest, own = others[i], inverse[i]
        total += weigh(weights[i], margin[i] + log1p(rest if own == 1.0 else rest + own - 1.0))
        inverse[i] = 1.0 / (rest + own)
        others[i] = rest * inverse[i]
    return total


@dataclass(frozen=True)
class Multinomial(RowLoss):
    """loss(z, y) = log sum_c exp(z_c) - z_y, for k classes with a score each. x is features by k."""

    name = "multinomial"
    shift_invariant = True
    required_kernels = ("block_value", "block_gradient")  # written here, so that they vectorise across rows
    curvature_bound = 0.5
    attains_minimum = False

    @kernel(allocates=True)
    def block_value(self, labels: Labels, z: Table, start: int, stop: int) -> float:
        return _exponentials(labels, z, start, np.empty((z.shape[0], stop - start)), 0, np.empty((4, stop - start)))

    @kernel(allocates=True)
    def block_gradient(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> float:
        work = np.empty((4, stop - start))
        total = _exponentials(labels, z, start, out, start, work)
        others, inverse, weights = work[0], work[1], labels.weights[start:stop]
        for c in range(z.shape[0]):
            slopes, targets = out[c, start:stop], labels.targets[c, start:stop]
            for i in range(slopes.size):
                miss, chance = others[i], slopes[i] * inverse[i]
                slopes[i] = weigh(weights[i], -miss if targets[i] > 0.0 else chance)
        return total

    @kernel(allocates=True)
    def block_curvature(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> None:
        work = np.empty((4, stop - start))
        _exponentials(labels, z, start, out, start, work)
        others, inverse, weights = work[0], work[1], labels.weights[start:stop]
        for c in range(z.shape[0]):
            bends, targets = out[c, start:stop], labels.targets[c, start:stop]
            for i in range(bends.size):
                miss, chance = others[i], bends[i] * inverse[i]
                bends[i] = weigh(weights[i], chance * (miss if targets[i] > 0.0 else 1.0 - chance))

    @kernel(allocates=True)
    def block_hessian_product(self, labels: Labels, z: Table, diagonal: Table, v: Table, start: int, stop: int) -> None:
        work, chances = np.empty((4, stop - start)), np.empty((z.shape[0], stop - start))
        _exponentials(labels, z, start, chances, 0, work)
        average, inverse, weights = work[0], work[1], labels.weights[start:stop]
        for i in range(average.size):
            average[i] = 0.0
        for c in range(z.shape[0]):
            chance, entries = chances[c], v[c, start:stop]
            for i in range(entries.size):
                chance[i] *= inverse[i]
                average[i] += chance[i] * entries[i]
        for c in range(z.shape[0]):
            chance, entries = chances[c], v[c, start:stop]
            for i in range(entries.size):
                entries[i] = weigh(weights[i], chance[i] * (entries[i] - average[i]))

    @kernel(allocates=True)
    def block_coupling(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> None:
        """The Hessian is diag(p) - p p', for the chances p."""
        work = np.empty((4, stop - start))
        _exponentials(labels, z, start, out, start, work)
        inverse, weights = work[1], labels.weights[start:stop]
        for i in range(inverse.size):
            inverse[i] *= math.sqrt(weights[i])
        for c in range(z.shape[0]):
            terms = out[c, start:stop]
            for i in range(terms.size):
                terms[i] = terms[i] * inverse[i] if weights[i] > 0.0 else 0.0

    @kernel(allocates=True)
    def block_conjugate(self, labels: Labels, u: Table, scale: float, start: int, stop: int) -> float:
        """The negative entropy of y + u, which must be a distribution."""
        total, weights = 0.0, labels.weights[start:stop]
        sums = np.zeros(stop - start)
        for c in range(u.shape[0]):
            duals, targets = u[c, start:stop], labels.targets[c, start:stop]
            for i in range(sums.size):
                dual = scale * unweigh(duals[i], weights[i])
                entropy = xlogx(targets[i] + dual)
                total += weigh(weights[i], entropy if targets[i] + dual >= 0.0 else math.inf)
                sums[i] += dual
        for i in range(sums.size):
            total += weigh(weights[i], 0.0 if abs(sums[i]) <= 1e-10 else math.inf)
        return total

    def probabilities(self, scores: NDArray) -> NDArray:
        terms = np.exp(scores - scores.max(axis=1, keepdims=True))
        return terms / terms.sum(axis=1, keepdims=True)
