"""A wide problem under a ridge penalty, restated on the principal components of its rows.

Such a penalty depends on the length of x alone, so the solution lies in the span of the rows, under any loss. With
Z Z' = U diag(values) U', the columns U sqrt(values) give the same scores for coefficients of the same length.
There are no more of them than rows, and they are orthogonal. That pays where they serve many fits, as on a path.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import EPSILON, Table, Vector
from proxframe.contracts import Prox
from proxframe.data import Sample
from proxframe.engine.driver import Stopping
from proxframe.engine.pass_costs import CALLS, SQUARE_ENTRY, gradient_step_cost
from proxframe.engine.problem import Problem
from proxframe.maths import dot
from proxframe.matrix import Dense
from proxframe.matrix.eigen import symmetric_eigen
from proxframe.matrix.gram import gram_cost
from proxframe.matrix.products import lines_times

_EIGEN, _FIT_PASSES = 0.3, 8  # nanoseconds times the cube of the size; for each point of a ridge path
_UNBROKEN = 4e9  # nanoseconds
_TABLES = 5  # of rows by rows, which together may be as large as X
_UNNOTICED = 0.01  # an error in F, as a share of tol


class Components(NamedTuple):
    whole: Problem
    sample: Sample  # with a column for each component
    mixtures: Table  # the rows' weights in each component's direction

    @classmethod
    def of(cls, whole: Problem, prox: Prox, alphas: Vector, stopping: Stopping) -> Components | None:
        """None unless they are safe, and repay a fit for each of the `alphas`."""
        model = whole.model
        if stopping.callback or not (whole.convex and model.loss.smooth):  # a callback is promised the user's x
            return None
        if not _pay(model.sample, alphas.size, stopping.max_time):
            return None
        if not _is_ridge(weakest := prox.replace(alpha=float(alphas.min()))):
            return None
        n_rows = model.sample.matrix.n_rows
        model.row_gram(np.ones(model.shape[0]), gram := np.empty((n_rows, n_rows)))
        # Rounding in the products, which are centred afterwards, changes F by its size over the least curvature.
        rounding = EPSILON * (gram.trace() + n_rows * dot(shift := model.centre * model.gain, shift))
        values, vectors = symmetric_eigen(gram)
        centred = int(model.centre.any())  # then one value is zero
        values, vectors = values[centred:], vectors[:, centred:]
        steepest = whole.bend * model.sample.labels.weights.max()
        least = max(values[0], 0.0) + (weakest.strong_convexity + whole.penalty.ridge) / steepest
        if not (rounding < _UNNOTICED * stopping.tol * least and (kept := values > rounding).any()):
            return None
        vectors, roots = vectors[:, kept], np.sqrt(values[kept])
        return cls(
            whole, replace(model.sample, matrix=Dense.over(np.ascontiguousarray(vectors * roots))), vectors / roots
        )

    def lifted(self, fits: list[tuple[NDArray, Any]]) -> Table:
        """For each x and intercept on the components, the whole problem's point, in its engine's coordinates."""
        model, size = self.whole.model, self.whole.penalty.size
        array, (features, outputs) = model.sample.matrix.unwrap(), model.shape
        weights = np.vstack([x.T for x, _ in fits]) @ self.mixtures.T
        sums = lines_times(weights, array)
        sums -= np.outer(weights.sum(axis=1), model.centre)
        sums *= model.gain
        points = np.empty((len(fits), self.whole.null.size))
        for point, lines, (_, intercept) in zip(points, sums.reshape(-1, outputs, features), fits, strict=True):
            point[:size], point[size:] = lines.T.ravel(), intercept if model.intercept else 0.0
        return points


def _pay(sample: Sample, fits: int, seconds: float) -> bool:
    """Whether to spend the eigenvectors of the rows' products, so that this many fits read a square table.

    That work cannot be broken off, so it must be short, and a small part of the `seconds` allowed.
    """
    matrix, rows = sample.matrix, sample.matrix.n_rows
    if sample.remote or _TABLES * rows**2 > matrix.entries or rows < 2:
        return False
    saved = _FIT_PASSES * (gradient_step_cost(sample) - 2 * SQUARE_ENTRY * rows**2 * sample.outputs)
    cost = gram_cost(matrix.transposed(), rows) + _EIGEN * rows**3 + 50 * CALLS
    return cost < min((fits - 1) * saved, _UNBROKEN, 1e9 * seconds / 8)


def _is_ridge(prox: Prox) -> bool:
    """Whether g is a multiple of |x|^2, for an x of any size."""
    plain = all(isinstance(value, int | float | None) for value in prox.parameters.values())
    if not (plain and prox.separable and prox.smooth and prox.strong_convexity > 0):
        return False
    probes = np.array([[3.0, -0.5, 0.0], [1e-3, 2e-3, -7e-3], [-1e4, 0.0, 2e3]])
    return all(math.isclose(prox.bind((3, 1)).value(x), prox.strong_convexity * dot(x, x) / 2) for x in probes)
