"""The null model: zero coefficients and the best intercepts. Fitting it reads no columns."""

import math
from typing import Any, NamedTuple

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import Loss
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.objective import CHECKED, DIRECTION, NOTHING
from proxframe.errors import InputError
from proxframe.maths import dot

# Below this share of f, a step's decrease is too fine for the values to judge, and the step is the last.
_FINE = 1e-11


class Null(NamedTuple):
    point: Vector
    value: float
    origin_value: float  # f with the intercepts at zero too
    bends: Vector | None = None  # each intercept's curvature, if the fit took it
    gradient: Vector | None = None


def least_value(model: LinearModel) -> float:
    """f at the loss's `best_scores`, or minus infinity if it has none."""
    if type(model.loss).best_scores is Loss.best_scores:
        return -math.inf
    own: Any = model
    return float((own.mean_of(_at_best_scores) if model.sample.remote else _at_best_scores(model))[0])


def _at_best_scores(model: LinearModel) -> Vector:
    if (scores := model.loss.best_scores(model.sample.labels.targets)) is None:
        return np.array([-math.inf])
    model.slots[DIRECTION] = scores
    return np.array([model.objective.value(NOTHING, DIRECTION)])


def fit_null(model: LinearModel) -> Null:
    """By damped Newton steps. The point is left in the CHECKED slot."""
    objective, outputs, point = model.objective, model.shape[1], np.zeros(model.size)
    if not model.intercept:
        value = objective.value(point, CHECKED)
        return Null(point, value, value)
    gradient, intercepts = np.empty(outputs), point[-outputs:]
    origin_value = value = objective.gradient(point, CHECKED, gradient)
    if not math.isfinite(value):
        raise InputError(f"{model.loss.label} is not finite at zero coefficients; rescale y or the offset")
    for _ in range(100):
        objective.fix_curvature(CHECKED)
        # Where the loss is straight, the distance to its bottom is about value / slope.
        bends, straight = model.curvature_totals(), dot(gradient, gradient) / (abs(value) + 1e-300) + 1e-300
        direction = gradient / -(bends + straight * (bends == 0))
        start, before, decrease, length = intercepts.copy(), value, -dot(gradient, direction), 1.0
        if not decrease > 1e-22 * abs(value):
            break
        while True:
            intercepts[:] = start + length * direction
            value, fine = objective.gradient(point, CHECKED, gradient), length * decrease <= _FINE * abs(before)
            if fine or value <= before - 0.25 * length * decrease:
                break
            length /= 2
        if fine and not value <= before + _FINE * abs(before):  # on a straight loss, the slope was only rounding
            intercepts[:] = start
            value = objective.value(point, CHECKED)
        if fine or model.loss.quadratic:
            break
    return Null(point, value, origin_value, bends)
