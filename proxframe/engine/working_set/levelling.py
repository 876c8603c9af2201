"""A move that is free under a shift-invariant loss, and along which cycling crawls if the penalty is weak."""

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.problem import Problem


def levelled(problem: Problem, x: Vector) -> Vector | None:
    """x with each feature's outputs moved alike until their median is zero, which makes the sum of their sizes least.

    f and its gradient stay as they are. None unless it lowers g.
    """
    penalty, shape = problem.penalty, problem.model.shape
    if not penalty.separable or penalty.prox.smooth:
        return None
    point = x.copy()
    table = point[: penalty.size].reshape(shape)
    crowded = np.flatnonzero(2 * np.count_nonzero(table, axis=1) > shape[1])
    ranked = np.sort(table[crowded], axis=1)
    shifts = np.clip(0.0, ranked[:, (shape[1] - 1) // 2], ranked[:, shape[1] // 2])
    table[crowded] -= shifts[:, np.newaxis]
    return point if shifts.any() and penalty.value(point) < penalty.value(x) else None
