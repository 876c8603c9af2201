"""From checked data to a Problem: coordinates, scales and the null model."""

import dataclasses
import math

import numpy as np

from proxframe.arrays import Vector
from proxframe.data import Sample
from proxframe.engine.columns import Columns, shifted, survey
from proxframe.engine.linear import LinearModel
from proxframe.engine.objective import CHECKED, PROBED
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Coordinates, Problem, bind_penalty
from proxframe.errors import InputError
from proxframe.fusion import Team


def prepare(sample: Sample, parts: Parts, intercept: bool, standardize: bool, team: Team) -> Problem:
    model = LinearModel(sample, parts.loss, intercept, team)
    columns = survey(model)
    centred = intercept and parts.method.centres(parts, sample)
    shift = np.zeros(model.shape[0])
    if centred and columns.cancelling.size:
        matrix, shift = shifted(sample.matrix, columns.cancelling, columns.means[columns.cancelling])
        model = LinearModel(dataclasses.replace(sample, matrix=matrix), parts.loss, intercept, team)
        columns = survey(model)
    return pose(model, columns, parts, shift if centred else None, standardize)


def pose(model: LinearModel, columns: Columns, parts: Parts, shift: Vector | None, standardize: bool) -> Problem:
    """`shift` is what has been subtracted from the columns already, or None if they are not to be centred."""
    intercept = model.intercept
    coordinates, spreads = _set_coordinates(model, columns, shift is not None, standardize)
    if shift is not None:
        coordinates = dataclasses.replace(coordinates, centre=columns.means + shift)

    null = np.zeros(model.size)
    origin_value = null_value = model.objective.value(null, CHECKED)
    if intercept:
        if not math.isfinite(origin_value):
            raise InputError(f"{parts.loss.label} is not finite at zero coefficients; rescale y or the offset")
        null_value = fit_intercept(model, null)
    bend = model.objective.fix_curvature(CHECKED)
    if not 0 < bend < math.inf:
        bend = parts.loss.curvature_bound if 0 < parts.loss.curvature_bound < math.inf else 1.0
    curvatures = bend * np.repeat(np.append(spreads, [1.0] * intercept), model.shape[1])
    penalty = bind_penalty(parts.prox, parts.ridge, coordinates, curvatures)
    return Problem(
        model.objective,
        penalty,
        coordinates,
        curvatures,
        null,
        null_value,
        origin_value,
        parts.loss.convex,
        model.loss,
        model,
        bend,
    )


def _set_coordinates(
    model: LinearModel, columns: Columns, centred: bool, standardize: bool
) -> tuple[Coordinates, Vector]:
    """Returns the coordinates, without their centre, and the mean square of each column in them."""
    means, variances, _ = columns
    spreads = variances if centred or not model.intercept else variances + means * means
    deviations = None
    if standardize:
        deviations = np.sqrt(np.where(variances > 0, variances, 1.0))
        spreads = spreads / deviations**2
    varies = spreads > 0
    if centred or standardize:
        # Centring a constant column would leave rounding noise; its gain of 0 leaves exact zeros.
        model.set_coordinates(means * centred, varies / (1.0 if deviations is None else deviations))
    if not varies.all():
        spreads = np.where(varies, spreads, spreads[varies].mean() if varies.any() else 1.0)
    flat = model.loss.target not in ("classes", "vector")
    return Coordinates(model.shape, model.intercept, None, deviations, flat), spreads


def fit_intercept(model: LinearModel, point: Vector) -> float:
    """Move the intercepts of `point` to their best values by damped Newton steps. Returns f, left in CHECKED."""
    objective, outputs = model.objective, model.shape[1]
    gradient, trial = np.empty(outputs), point.copy()
    value = objective.gradient(point, CHECKED, gradient)
    for _ in range(100):
        objective.fix_curvature(CHECKED)
        bends = model.curvature_totals()
        # Where the loss is straight, the distance to its bottom is about value / slope.
        direction = -gradient / np.where(bends > 0, bends, (gradient**2).sum() / max(abs(value), 1e-300) + 1e-300)
        decrease = -(gradient * direction).sum()
        if not decrease > 1e-22 * abs(value):
            break
        length = 1.0
        while True:
            trial[-outputs:] = point[-outputs:] + length * direction
            # The last steps are too fine for the values to judge.
            if (
                length * decrease < 1e-10 * abs(value)
                or objective.value(trial, PROBED) <= value - 0.25 * length * decrease
            ):
                break
            length /= 2
        if length * decrease < 1e-10 * abs(value) and length < 1:
            break
        point[:] = trial
        value = objective.gradient(point, CHECKED, gradient)
        if decrease < 1e-10 * abs(value):
            break
    return value
