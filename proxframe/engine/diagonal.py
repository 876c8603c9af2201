"""The diagonal matrix that stands best for the Hessian, up to a factor. It is not always the Hessian's diagonal."""

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.problem import Problem

_UNSCALED_RANGE, _MANY = 100.0, 50
# With n rows and more columns, those up to this many times as stiff as the n-th stiffest are left unscaled.
_SPARED = 10.0


def diagonal_guess(problem: Problem, folded: bool, curvatures: Vector | None = None) -> Vector:
    """For f's `curvatures`, or else those that it has at the null model. If `folded`, g is smooth and counts too."""
    penalty, size = problem.penalty, problem.penalty.size
    firmness = penalty.ridge + (_curvature_of_penalty(problem) if folded else penalty.prox.strong_convexity)
    curvatures = (problem.curvatures if curvatures is None else curvatures).copy()
    stiffness = curvatures[:size] + (firmness if folded else penalty.ridge)
    # Wide data has all its curvature in one direction for each row.
    directions = problem.model.sample.matrix.n_rows * problem.model.shape[1] if problem.model else size
    if folded and directions < size and np.count_nonzero(stiffness > _UNSCALED_RANGE * firmness) > directions:
        # Unless scaling leads them out, steps stay among those directions, and the flat ones cannot slow them.
        level = np.partition(stiffness, -directions)[-directions]
        firmness = np.maximum(firmness, _SPARED * level / _UNSCALED_RANGE)
    if np.count_nonzero(stiffness < _UNSCALED_RANGE * firmness) < max(size / 2, _MANY):
        weights, typical = penalty.prox.pool(stiffness), 1.0
    else:
        # Along the many directions in which f is nearly flat, the Hessian is the penalty's. Scaling would spread that
        # cluster of eigenvalues, so it is kept for the coordinates that f curves far more.
        weights = penalty.prox.pool(np.maximum(firmness, stiffness / _UNSCALED_RANGE))
        typical = (stiffness / weights).max()
    if folded and problem.coordinates.intercept:  # its direction must not lag behind the rows'
        typical = max(typical, (curvatures[:size] / weights).sum() / directions)
    curvatures[:size] = weights
    curvatures[size:] /= typical
    return curvatures


def _curvature_of_penalty(problem: Problem) -> float | Vector:
    """Of a smooth g, around zero."""
    penalty = problem.penalty
    if np.any(penalty.prox.strong_convexity):
        return penalty.prox.strong_convexity
    nudge = np.sqrt(penalty.scales[: penalty.size] * (abs(problem.null_value) or 1.0))
    above, below = np.zeros((2, penalty.size))
    penalty.prox.subgradient(nudge, above)
    penalty.prox.subgradient(-nudge, below)
    return np.maximum(above - below, 0) / (2 * nudge)
