"""From checked data to a Problem: coordinates, scales and the null model."""

import dataclasses
import math

import numpy as np

from proxframe.arrays import Vector
from proxframe.data import Sample
from proxframe.engine.linear.columns import Columns, shifted, survey
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.linear.null_model import Null, fit_null, least_value
from proxframe.engine.objective import CHECKED
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Coordinates, Problem, bind_penalty
from proxframe.fusion import Team
from proxframe.matrix import Dense
from proxframe.matrix.vectors import sum_of


def prepare(sample: Sample, parts: Parts, intercept: bool, standardize: bool, team: Team) -> Problem:
    with np.errstate(all="ignore"):  # whatever is not finite is reported by name
        # A sparse Gram matrix is centred afterwards, through the intercept's row.
        levelled = intercept or (parts.loss.absorbs_intercept and isinstance(sample.matrix, Dense))
        centred = levelled and parts.method.centres(parts, sample)
        model, columns, null = _survey(sample, parts, intercept, team)
        shift = np.zeros(model.shape[0]) if centred else None
        if (centred or parts.loss.absorbs_intercept) and columns.cancelling.size and not sample.matrix.mapped:
            matrix, applied = shifted(sample.matrix, columns.cancelling, columns.means[columns.cancelling])
            shift = applied if centred else None
            model, columns, null = _survey(dataclasses.replace(sample, matrix=matrix), parts, intercept, team)
        return pose(model, columns, parts, shift, standardize, null)


def _survey(sample: Sample, parts: Parts, intercept: bool, team: Team) -> tuple[LinearModel, Columns, Null]:
    """The null model needs no columns, so one pass can take its gradient and their moments."""
    model = LinearModel(sample, parts.loss, intercept, team)
    null = fit_null(model)
    moments = model.moments(null.point)
    return model, survey(model, moments), null._replace(gradient=moments.gradient)


def pose(
    model: LinearModel, columns: Columns, parts: Parts, shift: Vector | None, standardize: bool, null: Null
) -> Problem:
    """`shift` is what has been subtracted from the columns already, or None if they are not to be centred."""
    (means, variances, _), outputs, loss = columns, model.shape[1], model.loss
    centred = shift is not None
    spreads = variances if centred or not model.has_level else variances + means * means
    deviations = np.sqrt(np.where(variances > 0, variances, 1.0)) if standardize else None
    varies = (variances if loss.absorbs_intercept else spreads) > 0
    if centred or standardize or loss.absorbs_intercept:
        # Centring a constant column would leave rounding noise; its gain of 0 leaves exact zeros.
        centre, gain = means * centred, varies / (1.0 if deviations is None else deviations)
        model.set_coordinates(centre, gain)
        spreads = spreads * gain * gain
        if null.gradient is not None:  # it was taken on the raw columns
            own = null.gradient[: gain.size * outputs].reshape(model.shape)
            own -= centre[:, np.newaxis] * (null.gradient[-outputs:] if model.intercept else 0.0)
            own *= gain[:, np.newaxis]
    if (count := np.count_nonzero(varies)) < varies.size:
        spreads = np.where(varies, spreads, sum_of(spreads) / count if count else 1.0)
    coordinates = Coordinates(
        shape=model.shape,
        intercept=model.intercept,
        centre=None if shift is None else means + shift,
        deviations=deviations,
        flat=not loss.several_scores,
        floating=loss.shift_invariant,
        free=parts.unpenalised,
    )
    bend = _typical_bend(model, null.bends)
    curvatures = np.full(model.size, bend)
    curvatures[: spreads.size * outputs] *= spreads.repeat(outputs)
    return Problem(
        objective=model.objective,
        penalty=bind_penalty(parts.prox, parts.ridge, coordinates, curvatures),
        coordinates=coordinates,
        curvatures=curvatures,
        null=null.point,
        null_value=null.value,
        origin_value=null.origin_value,
        convex=loss.convex,
        loss=loss,
        model=model,
        bend=bend,
        least_value=least_value(model),
        null_gradient=null.gradient,
    )


def _typical_bend(model: LinearModel, totals: Vector | None) -> float:
    """The loss's mean second derivative at the point in the CHECKED slot, or a guess if it is straight there."""
    if totals is None:
        model.objective.fix_curvature(CHECKED)
        totals = model.curvature_totals()
    bend, bound = sum(totals.tolist()) / model.shape[1], model.loss.curvature_bound
    return bend if 0 < bend < math.inf else bound if 0 < bound < math.inf else 1.0
