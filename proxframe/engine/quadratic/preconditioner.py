"""A factorised Gram matrix, as the preconditioner of a Newton system."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.costs import gram_fits
from proxframe.matrix.cholesky import SHIFT, Cholesky


class Preconditioner(NamedTuple):
    apply: Callable[[Vector], Vector]
    exact: bool  # it is the inverse of the system, to a few digits
    improves: Callable[[float], bool] | None = None  # as `conjugate_gradients` takes it


class Preconditioners:
    """For H + diag(extra) on the `free` coordinates or on fewer, with each output on its own."""

    def __init__(self, problem: Problem, free: Indices) -> None:
        self.problem = problem
        self.grams: list[tuple[Indices, Table]] = []  # each output's features and matrix; none if they are too large
        if (model := problem.model) is None:
            return
        n_features, outputs = model.shape
        row_of, output_of = np.divmod(free[free < problem.penalty.size], outputs)
        shared = outputs == 1 or model.loss.quadratic or model.sample.remote
        every = np.unique(row_of)
        own = [every if shared or c not in output_of else np.unique(row_of[output_of == c]) for c in range(outputs)]
        if not (every.size and gram_fits(model.sample, int(math.hypot(*(features.size for features in own))))):
            return
        for output, features in enumerate(own):
            if not (output and model.loss.quadratic):  # the outputs of a quadratic loss share their Hessian
                part = model if features.size == n_features else model.restricted(features)
                part.gram(RowWeights(), output, gram := np.empty((features.size + model.intercept,) * 2))
            self.grams.append((features, gram))

    def on(self, free: Indices, extra: Vector) -> Preconditioner | None:
        if not self.grams:
            return None
        problem, model, factors = self.problem, self.problem.model, []
        row_of, output_of = np.divmod(free, model.shape[1])
        for output, (features, gram) in enumerate(self.grams):
            own = (output_of == output).nonzero()[0]
            rows = np.where(row_of[own] < model.shape[0], features.searchsorted(row_of[own]) + model.intercept, 0)
            factor = Cholesky.with_room(own.size)
            factor.upper[: own.size, : own.size] = gram[np.ix_(rows, rows)]
            factor.factorise(extra[own] + 1e-24 * problem.curvatures[free[own]], model.team)
            factors.append((own, factor))

        def apply(v: Vector) -> Vector:
            out = np.empty_like(v)
            for own, factor in factors:
                factor.solve(piece := v[own])
                out[own] = piece
            return out

        well_conditioned = min(factor.least_pivot for _, factor in factors) > 1e5 * SHIFT
        return Preconditioner(apply, well_conditioned and model.loss.diagonal_hessian)


def gram_preconditioner(problem: Problem, free: Indices, extra: Vector) -> Preconditioner | None:
    """For one system. None if it would be too large."""
    return Preconditioners(problem, free).on(free, extra)
