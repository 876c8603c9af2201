"""The rounding in a linear model's objective. On collinear columns x dwarfs the scores, which then lose digits."""

import math
from dataclasses import replace

import numpy as np

from proxframe.arrays import EPSILON, Vector
from proxframe.engine.objective import NOTHING
from proxframe.engine.problem import Problem
from proxframe.fusion import lazy, portable
from proxframe.matrix.vectors import weighted_square

_PERFECT = 1e-7  # of f at zero
_HAS_LONG_DOUBLES = np.finfo(np.longdouble).eps < 1e-3 * EPSILON
_BLOCK_ENTRIES = 2**20


@portable
def _score_error(x: Vector, curvatures: Vector) -> float:
    return EPSILON * math.sqrt(weighted_square(x, curvatures))


@portable
def smooth_blur(x: Vector, curvatures: Vector, objective: float) -> float:
    """The change in a smooth f if every score is out by its rounding, given the raw columns' `curvatures`."""
    return _score_error(x, curvatures) * math.sqrt(2 * abs(objective))


def typical_share(n_rows: int) -> float:
    """Of that blur, since the rows' errors partly cancel."""
    return 0.1 / math.sqrt(n_rows)


class Rounding:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, problem.model

    def blur(self, x: Vector, objective: float, scale: float) -> float:
        """The change in f, over `scale`, if every score is out by its rounding."""
        problem = self.problem
        if self.model.loss.smooth:
            return smooth_blur(x, problem.raw_curvatures, objective) / scale
        error = _score_error(x, problem.raw_curvatures)
        # At a kink the change is of the first order, and even a perfect null model would be lost in it.
        return error / math.sqrt(problem.bend) / max(scale, _PERFECT * abs(problem.origin_value))

    @lazy
    def can_be_avoided(self) -> bool:
        """It takes long doubles, and the user's own columns: none may have been shifted."""
        centre = self.problem.coordinates.centre
        local = _HAS_LONG_DOUBLES and not self.model.sample.remote
        return bool(local and (centre is None or (centre == self.model.centre).all()))

    def precise_value(self, x: Vector, slot: int) -> float:
        """f at the coefficients that the user would get, from scores that are summed in long doubles into `slot`."""
        sample, scores = self.model.sample, self.model.slots[slot]
        coefficients, intercepts = replace(self.problem.coordinates, used=None, flat=False).to_user(x)
        array, wide = sample.matrix.unwrap(), coefficients.astype(np.longdouble)
        height = 1 + _BLOCK_ENTRIES * sample.matrix.n_rows // (sample.matrix.entries + 1)
        for first in range(0, sample.matrix.n_rows, height):
            rows = slice(first, first + height)
            offset = 0.0 if sample.offset is None else sample.offset[:, rows]
            scores[:, rows] = (array[rows] @ wide + intercepts).T + offset
        return self.problem.objective.value(NOTHING, slot)
