"""Preconditioners for one Newton system: factorised Gram matrices or, where those are too large, a diagonal."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.objective import CURVATURES
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.costs import coupled_factor_passes, gram_fits
from proxframe.maths import dot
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
                out[own] = factor.solved(v[own])
            return out

        well_conditioned = min(factor.least_pivot for _, factor in factors) > 1e5 * SHIFT
        if model.loss.diagonal_hessian:
            return Preconditioner(apply, well_conditioned)
        return _coupled_when_earned(problem, free, extra, apply)


def _coupled_when_earned(
    problem: Problem, free: Indices, extra: Vector, apply: Callable[[Vector], Vector]
) -> Preconditioner:
    """`apply`, until the products have cost as much as a factor of the whole Hessian."""
    price, products = coupled_factor_passes(problem.model.sample, problem.model.loss), itertools.count()

    def improves(_: float) -> bool:
        nonlocal apply, price
        if due := next(products) >= price:
            apply, price = _coupled_inverse(problem, free, extra), math.inf
        return due

    return Preconditioner(lambda v: apply(v), False, improves)


def _coupled_inverse(problem: Problem, free: Indices, extra: Vector) -> Callable[[Vector], Vector]:
    model, (features, outputs) = problem.model, problem.model.shape
    row_of, output_of = np.divmod(free, outputs)
    rows = (row_of + model.intercept) % (features + model.intercept)  # a block has the intercept first
    own, factor = [np.flatnonzero(output_of == c) for c in range(outputs)], Cholesky.with_room(free.size)
    for c, d, _, block in model.coupled_grams(RowWeights(), None, np.ones((outputs, features), bool)):
        piece = block[np.ix_(rows[own[c]], rows[own[d]])]
        factor.upper[np.ix_(own[c], own[d])], factor.upper[np.ix_(own[d], own[c])] = piece, piece.T
    factor.factorise(extra, model.team)
    return factor.solved


def gram_preconditioner(problem: Problem, free: Indices, extra: Vector) -> Preconditioner | None:
    """For one system. None if it would be too large."""
    return Preconditioners(problem, free).on(free, extra)


def diagonal_preconditioner(problem: Problem, free: Indices, extra: Vector) -> Preconditioner | None:
    """The Hessian's diagonal where the curvature is fixed, for columns centred under the rows' curvatures.

    The problem's own is of the null model, and far out where rows run off along a loss's tail, as those of a level with
    no events do. None where that will do, or for several outputs.
    """
    model = problem.model
    if model is None or model.sample.remote or model.loss.quadratic or model.shape[1] > 1:
        return None
    size, bends = problem.penalty.size, model.slots[CURVATURES, 0]
    (sums, squares), total = (moments[:size] for moments in model.moments_under(bends)), bends.sum() + 1e-300
    means = sums / total * (model.intercept and free.size > 0 and free[-1] == size)
    rounding = 1e-13 * (np.abs(squares) + 2 * total * (model.centre * model.gain) ** 2)
    diagonal = np.append(np.maximum(squares - means * sums, rounding), total)[free] + extra
    tilt = np.append(means, 0.0)[free]

    def apply(v: Vector) -> Vector:
        out = (v - tilt * v[-1]) / diagonal
        out[-1] -= dot(tilt, out)
        return out

    return Preconditioner(apply, False) if free.size else None
