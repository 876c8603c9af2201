"""The rounding in a linear model's objective. On collinear columns x dwarfs the scores, which then lose digits."""

import math
from dataclasses import replace

import numpy as np

from proxframe.arrays import EPSILON, Vector
from proxframe.engine.objective import NOTHING
from proxframe.engine.problem import Problem
from proxframe.fusion import lazy
from proxframe.matrix.vectors import weighted_square

_PERFECT = 1e-7  # of f at zero
_HAS_LONG_DOUBLES = np.finfo(np.longdouble).eps < 1e-3 * EPSILON
_BLOCK_ENTRIES = 2**20


class Rounding:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, problem.model

    def blur(self, x: Vector, objective: float, scale: float) -> float:
        """The change in f, over `scale`, if every score is out by its rounding."""
        problem, error = self.problem, EPSILON * math.sqrt(weighted_square(x, self.problem.raw_curvatures))
        if self.model.loss.smooth:
            return error * math.sqrt(2 * abs(objective)) / scale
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
