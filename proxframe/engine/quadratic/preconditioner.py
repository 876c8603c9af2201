"""A factorised Gram matrix, as the preconditioner of a Newton system."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.costs import gram_fits
from proxframe.matrix.cholesky import SHIFT, Cholesky


class Preconditioner(NamedTuple):
    apply: Callable[[Vector], Vector]
    exact: bool  # it is the inverse of the system, to a few digits


def gram_preconditioner(problem: Problem, free: Indices, extra: Vector) -> Preconditioner | None:
    """For H + diag(extra) on the `free` coordinates, with each output on its own. None if it would be too large."""
    model = problem.model
    if model is None or free.size == 0:
        return None
    n_features, outputs = model.shape
    row_of, output_of = np.divmod(free, outputs)
    features = np.unique(row_of[row_of < n_features])
    if not (features.size and gram_fits(model.sample, int(features.size * outputs**0.5))):
        return None
    part = model if features.size == n_features else model.restricted(features)
    rows = np.where(row_of < n_features, features.searchsorted(row_of) + model.intercept, 0)
    gram, factors = np.empty((features.size + model.intercept,) * 2), []
    for output in range(outputs):
        own = (output_of == output).nonzero()[0]
        if not (output and model.loss.quadratic):  # the outputs of a quadratic loss share their Hessian
            part.gram(RowWeights(), output, gram)
        factor = Cholesky.with_room(own.size)
        factor.upper[: own.size, : own.size] = gram[np.ix_(rows[own], rows[own])]
        diagonal = np.arange(own.size)
        factor.upper[diagonal, diagonal] += extra[own] + 1e-24 * problem.curvatures[free[own]]
        factor.extend(own.size)
        factors.append((own, factor))

    def apply(v: Vector) -> Vector:
        out = np.empty_like(v)
        for own, factor in factors:
            factor.solve(piece := v[own])
            out[own] = piece
        return out

    well_conditioned = min(factor.least_pivot for _, factor in factors) > 1e5 * SHIFT
    return Preconditioner(apply, well_conditioned and model.loss.diagonal_hessian)
