"""Least squares on tall data, restated on about as many rows as there are features.

The objective depends on the rows only through X'X, X'y and y'y. Any rows with the same products give the same f, at
every x, and a pass over them costs next to nothing. That pays where one model serves many fits, as on a path.
"""

import math
from dataclasses import replace

import numpy as np

from proxframe.arrays import EPSILON, Indices, Table, Vector
from proxframe.contracts import Labels, Loss
from proxframe.data import Sample
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.objective import CHECKED, NOTHING
from proxframe.engine.pass_costs import CALLS, SQUARE_ENTRY, product_cost
from proxframe.engine.quadratic.costs import gram_fits
from proxframe.maths import dot
from proxframe.matrix import Dense, Sparse
from proxframe.matrix.gram import gram_cost

_PIVOTED, _RESHAPING = 0.02, 20.0  # nanoseconds, times the cube of the size and times its square
_CONDENSING_PASSES = 4
_UNNOTICED = 0.01  # an error in f, as a share of tol
_ROUNDING = 1e-14  # in the products; it changes f by this over the least pivot
_TIGHTEST, _LOOSEST = 1e-10, 1e-5  # tol
_DEPENDENT = 1e-26  # the curvature along a unit direction in which columns cancel exactly, as a factor's levels do


def may_condense(model: LinearModel, passes: int, tol: float) -> bool:
    """Whether the model is of least squares, and these `passes` over its rows would cost more."""
    loss = model.loss
    return loss.quadratic and tol >= _TIGHTEST and _pays(model.sample, passes) and _is_least_squares(loss)


def _pays(sample: Sample, passes: int) -> bool:
    """Whether to spend a Gram matrix and its factor, so that this many passes read a square table and not the data."""
    if sample.remote or not gram_fits(sample, size := sample.matrix.n_columns + 2):
        return False
    saved = product_cost(sample) - CALLS - SQUARE_ENTRY * size**2 * sample.outputs
    factor = (_PIVOTED * size + _RESHAPING) * size**2 + 20 * CALLS
    return (passes - _CONDENSING_PASSES) * saved > gram_cost(sample.matrix, size) + factor


def condensed(model: LinearModel, near: Vector, tol: float, slopes: Vector | None = None) -> LinearModel:
    """For one that `may_condense`: a model with the same f in the same coordinates, or itself if none is safe.

    `near` is a point whose intercepts are about the best. Its gradient saves a pass, if it is known as `slopes`.
    """
    loss, outputs = model.loss, model.shape[1]
    allowed, gradient = _UNNOTICED * min(tol, _LOOSEST), np.empty(model.size) if slopes is None else slopes
    value = model.objective.gradient(near, CHECKED, gradient if slopes is None else NOTHING)
    bend = model.objective.fix_curvature(CHECKED)
    if not (found := _root_of_hessian(model, _ROUNDING / allowed)):
        return model
    from scipy.linalg import solve_triangular

    # f = |root (x - near) + pulls|^2 / 2 + rest, and one more row carries the rest.
    root, leading = found
    triangle = root[:, leading]
    pulls = solve_triangular(triangle, gradient.reshape(-1, outputs)[leading], "T", check_finite=False)
    rest, best = value - 0.5 * (pulls**2).sum(), near.reshape(-1, outputs).copy()
    best[leading] -= solve_triangular(triangle, pulls, check_finite=False)
    # Rounding shows most at the least-squares fit, where f is least and the terms of the scores may dwarf their sum.
    if not abs(model.objective.value(best.ravel(), CHECKED) - rest) + _ROUNDING * value < allowed * rest:
        return model
    rows = np.block([[root, -pulls], [np.zeros(root.shape[1]), np.full(outputs, math.sqrt(2 * rest / outputs))]])
    rows *= math.sqrt(len(rows) / bend)
    if model.intercept:
        _reflect_onto_ones(rows, model.shape[0])
    targets = rows[:, -outputs:].T + np.einsum("ij,jc->ci", rows[:, :-outputs], near.reshape(-1, outputs))
    if not EPSILON * np.abs(targets).max() < allowed * math.sqrt(rest / bend):  # among few rows it does not average out
        return model
    labels = Labels(targets=np.ascontiguousarray(targets), weights=np.full(len(rows), 1 / len(rows)))
    raw = np.divide(rows[:, : model.shape[0]], model.gain + (model.gain == 0), order="F")
    raw += model.centre
    sample = replace(model.sample, matrix=Dense.over(raw), labels=labels, offset=None)
    small = LinearModel(sample, loss, model.intercept, model.team)
    small.set_coordinates(model.centre, model.gain)
    return small


def _is_least_squares(loss: Loss) -> bool:
    """Whether a loss that is quadratic in z is a multiple of (z - y)^2."""
    if loss.target not in ("real", "vector") or not (loss.provides("value") and loss.diagonal_hessian):
        return False
    pairs, unit = ((0.0, 3.0), (-2.5, -0.5), (7.0, 7.0), (1e3, -1e3)), loss.value(1.0, 0.0)
    return unit > 0 and all(math.isclose(loss.value(z, y), unit * (z - y) ** 2, rel_tol=1e-14) for z, y in pairs)


def _root_of_hessian(model: LinearModel, least: float) -> tuple[Table, Indices] | None:
    """R with R'R = H, and the columns that make a triangle of it. None if H is nearly but not exactly singular.

    It counts as that if a pivot is below the `least`, as a share of its diagonal entry.
    """
    from scipy.linalg import lapack, solve_triangular

    size, lead = model.size // model.shape[1], int(model.intercept)
    model.gram(RowWeights(), 0, gram := np.empty((size, size)))
    squares = gram.diagonal().copy()
    if isinstance(model.sample.matrix, Sparse):  # its products are centred afterwards, and rounded before
        squares[lead:] += squares[0] * (model.centre * model.gain) ** 2
    sizes = np.sqrt(np.where(squares > 0, squares, 1.0))
    gram /= sizes
    gram /= sizes[:, np.newaxis]
    upper, order, rank, _ = lapack.dpstrf(gram.T, least, overwrite_a=True)
    # A Gram matrix has the intercept first, and the engine's vectors have it last.
    upper, sizes, order = np.triu(upper[:rank]), sizes[order - 1], (order - 1 - lead) % size
    if 0 < rank < size:
        mixture, direction = np.random.default_rng(0).normal(size=size - rank), np.zeros((size, model.shape[1]))
        matching = solve_triangular(upper[:, :rank], upper[:, rank:] @ mixture, check_finite=False)
        direction[order, 0] = np.concatenate([-matching, mixture]) / sizes
        curvature = model.objective.hessian_product(direction.ravel(), (product := np.empty(direction.shape)).ravel())
        # This much of it is only the error in `matching`, which the leading columns could still take away.
        slack = solve_triangular(upper[:, :rank], (product[order, 0] / sizes)[:rank], "T", check_finite=False)
        if not curvature - dot(slack, slack) < _DEPENDENT * dot(mixture, mixture):
            return None
    root = np.empty((rank, size))
    root[:, order] = upper * sizes
    return (root, order[:rank]) if rank else None


def _reflect_onto_ones(rows: Table, column: int) -> None:
    """Turn the rows, keeping every product of columns, so that this one is all ones. Its mean square is 1."""
    sign = math.copysign(1.0, rows[:, column].sum())
    normal = rows[:, column] + sign
    rows -= np.outer(normal, np.einsum("i,ij->j", normal, rows) * (2 / dot(normal, normal)))
    rows *= -sign
