"""The metric of a quadratic mirror, from the curvature of f."""

from typing import NamedTuple

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import Mirror, QuadraticMirror
from proxframe.engine.diagonal import diagonal_guess
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.objective import CURVATURES, DIRECTION, NOTHING
from proxframe.engine.problem import Problem
from proxframe.maths import dot

# A metric is refitted each time that the iterations have grown by this factor.
REFIT_GROWTH = 3
# Every row keeps this share of the mean curvature, which a step may carry it back to.
_ROW_FLOOR = 0.1
# A column keeps this share of its mean square, however little it varies.
_COLUMN_FLOOR = 0.0001
# Steps are shorter than the diagonal alone suggests, and the means' curvature, being exact, need not pay for that.
_TILT_WEIGHT = 0.5
_WIDE_MARGIN = 4


class Metric(NamedTuple):
    """|x|^2 = sum x_j^2 / scales_j + (tilt.x)^2"""

    scales: Vector
    tilt: Vector = NOTHING  # empty if there is no such term

    def square(self, x: Vector) -> float:
        return dot(x, x / self.scales) + dot(self.tilt, x) ** 2

    def solve(self, gradient: Vector) -> Vector:
        """The direction of steepest ascent."""
        direction = self.scales * gradient
        if self.tilt.size:
            along = self.scales * self.tilt
            direction -= dot(along, gradient) / (1 + dot(along, self.tilt)) * along
        return direction


def scales_of(problem: Problem, mirror: QuadraticMirror, folded: bool, curvatures: Vector | None = None) -> Vector:
    """1 / the mirror's weights. The other arguments are those of `diagonal_guess`."""
    return 1 / mirror.metric(diagonal_guess(problem, folded, curvatures))


def can_fit(problem: Problem, mirror: Mirror | None) -> bool:
    model = problem.model
    plain = isinstance(model, LinearModel) and model.shape[1] == 1 and model.loss.diagonal_hessian and problem.convex
    return plain and isinstance(mirror, QuadraticMirror) and mirror.preconditions


def first_metric(problem: Problem, mirror: QuadraticMirror, folded: bool) -> Metric:
    """For a run that refits it. Centred columns have no means to measure."""
    fitted = can_fit(problem, mirror) and not problem.model.intercept and fitted_metric(problem, mirror, folded, None)
    return fitted or Metric(scales_of(problem, mirror, folded))


def fitted_metric(problem: Problem, mirror: QuadraticMirror, folded: bool, slot: int | None) -> Metric | None:
    """To the Hessian at the point in `slot`, or else at the null model. None if f is straight there.

    With the rows weighted by their curvatures, the Hessian is the columns' covariance plus the outer product of their
    means. Where columns are positive and not centred, the second dominates, and no diagonal can stand for it.
    """
    model, objective = problem.model, problem.objective
    weights, size = model.sample.labels.weights, problem.penalty.size
    if slot is None:
        total, curvatures = problem.bend, problem.curvatures
        model.slots[DIRECTION] = total * weights
        objective.multiply(NOTHING, means := np.empty(model.size))
    else:
        bend = objective.fix_curvature(slot)
        if not 0 < bend < np.inf:
            return None
        total = (1 + _ROW_FLOOR) * bend
        means, curvatures = model.moments_under(model.slots[CURVATURES, 0] + _ROW_FLOOR * bend * weights)
        # Of an empty or constant column, only rounding is left.
        curvatures = np.maximum(curvatures, 0.5 * _ROW_FLOOR * bend / problem.bend * problem.curvatures)
    means /= np.sqrt(total)
    spreads = np.maximum(curvatures - means * means, _COLUMN_FLOOR * curvatures)
    # They must stand out from a single column and, in wide data, from the one stiff direction that each row makes.
    if dot(means, means / curvatures) < max(1 + model.intercept, _WIDE_MARGIN * size / weights.size):
        return Metric(scales_of(problem, mirror, folded, curvatures))
    scales = scales_of(problem, mirror, folded, spreads)
    # The mirror's weights need not be in the Hessian's units.
    stiffest = (spreads * scales).max()
    return Metric(scales, means * np.sqrt(_TILT_WEIGHT / stiffest))
