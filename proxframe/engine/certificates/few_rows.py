"""A cheap bound on the Newton decrement of a tall problem.

Each row adds to the Hessian, so that of every k-th row lies below it, and any tangent of g lies below g. The model
made of those falls about k times too far. That is no harm at a point that is far closer than it need be.
"""

import math

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.certificates.tangent import Tangent
from proxframe.engine.objective import CURVATURES
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.preconditioner import gram_preconditioner
from proxframe.maths import dot
from proxframe.matrix.gram import gram_cost

_ROWS_PER_FEATURE, _SPARE_ROWS = 3, 300
_WORTH_SAVING = 1e5  # nanoseconds for a Gram matrix


def longest_stride(problem: Problem) -> int:
    """The largest k that leaves enough rows. It is below 2 where the bound does not apply, or would save nothing."""
    model = problem.model
    if model is None or model.sample.remote or not model.loss.diagonal_hessian:
        return 0
    matrix = model.sample.matrix
    if gram_cost(matrix, matrix.n_columns) < _WORTH_SAVING:
        return 0
    return matrix.n_rows // (_ROWS_PER_FEATURE * matrix.n_columns + _SPARE_ROWS)


def decrement_bound(
    problem: Problem, x: Vector, gradient: Vector, target: float, scale: float, stride: int
) -> tuple[float, Vector]:
    """The bound, which holds if it is within `target`, and about the Newton move.

    It needs the curvature fixed at x, and spoils it.
    """
    curvatures, tangent = problem.model.slots[CURVATURES], Tangent(problem, x, gradient, scale)
    free, move = _within_reach(problem, tangent, x, gradient, target), np.zeros(x.size)
    kept = curvatures[:, ::stride].copy()
    curvatures.fill(0.0)
    curvatures[:, ::stride] = kept
    inverse = gram_preconditioner(problem, free, np.zeros(free.size))
    if not (inverse and inverse.exact):
        return math.inf, x
    slopes, penalty = gradient + tangent.slopes, problem.penalty
    move[free] = inverse.apply(-slopes[free])
    slack = penalty.value(x) - penalty.value(tangent.base) - dot(tangent.slopes, x - tangent.base)
    return abs(slack) - 0.505 * dot(slopes, move), move / stride


def _within_reach(problem: Problem, tangent: Tangent, x: Vector, gradient: Vector, target: float) -> Indices:
    """All coordinates but those that stay pinned under any move that the model lets gain `target` or less."""
    if tangent.free.all() or not problem.penalty.separable:
        return np.arange(x.size)
    model, free, stepped = problem.model, tangent.free | (x != tangent.base), np.empty(x.size)
    greatest = (model.slots[CURVATURES] / (model.sample.labels.weights + 1e-300)).max()
    radius = np.sqrt(2 * target * greatest / problem.bend * problem.curvatures)  # by Cauchy and Schwarz
    for change in (radius, -radius):
        problem.penalty.step(x, gradient + change, 1.0, stepped)
        free |= stepped != x
    return np.flatnonzero(free)
