"""Running one prepared problem to its result."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from proxframe.api.runaways import warn_if_run_off
from proxframe.arrays import Vector
from proxframe.engine.driver import Driver, Outcome, Stopping
from proxframe.engine.objective import PROBED
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Problem
from proxframe.errors import ConvergenceWarning, InputError, warn
from proxframe.fusion import clock
from proxframe.io.schema import Schema
from proxframe.matrix.convert import as_numbers
from proxframe.results.model import Model
from proxframe.results.result import Result

_OUTDATED = 10.0


def starting_point(problem: Problem, parts: Parts, x0: Any) -> Vector:
    """From None, coefficients, or an earlier result. A start that breaks a constraint is projected."""
    coordinates, size = problem.coordinates, problem.penalty.size
    start = problem.null.copy() if coordinates.centre is not None else np.zeros_like(problem.null)
    if x0 is not None:
        given = as_numbers(x0.x if isinstance(x0, Model) else x0, "x0").astype(np.float64)
        features, outputs = coordinates.user_shape
        if given.shape not in ((features, outputs), (features * outputs,)):
            raise InputError(f"x0 has shape {given.shape}, but the problem has {features * outputs} coefficients")
        if not np.isfinite(given).all():
            raise InputError(f"x0 must be finite, but entry {np.argmin(np.isfinite(given))} is not")
        point = coordinates.from_user(given, np.zeros(coordinates.shape[1]) + getattr(x0, "intercept", 0.0))
        if isinstance(x0, Model) and _is_outdated(problem, point):
            return starting_point(problem, parts, None)
        known = point.size if isinstance(x0, Model) else size
        start[:known] = point[:known]
    elif not math.isfinite(problem.null_value):  # zero is outside the loss's domain, as it is for a logarithm
        start[:size] = 1 / size
    return parts.method.admit(problem, parts, start, x0 is not None)


def _is_outdated(problem: Problem, point: Vector) -> bool:
    """Whether an earlier fit is far worse than none, as it may be once the data has changed."""
    ceiling = problem.null_value + _OUTDATED * (abs(problem.null_value) + abs(problem.origin_value))
    return math.isfinite(ceiling) and not problem.objective.value(point, PROBED) <= ceiling


def recoded(x0: Any, schema: Schema) -> Any:
    """An earlier fit of the same columns, in any order and with or without first levels, as `schema` has them."""
    if not isinstance(x0, Model) or x0.schema.columns == schema.columns:
        return x0
    if set(x0.schema.with_baselines().columns or ()) != set(schema.with_baselines().columns or ()):
        return x0
    olds = x0.schema.columns or ()
    parts = np.split(x0.x, np.cumsum([len(column.keys) for column in olds[:-1]], dtype=int))
    pieces, intercept, given = [], x0.intercept, {old.name: (old, part) for old, part in zip(olds, parts, strict=True)}
    for new in schema.columns or ():
        old, piece = given[new.name]
        if old.baseline:
            piece = np.insert(piece, 0, 0.0, axis=0)
        if new.baseline:
            piece, intercept = piece[1:] - piece[0], intercept + piece[0]
        pieces.append(piece)
    return replace(x0, x=np.concatenate(pieces), intercept=intercept, schema=schema)


def run(problem: Problem, parts: Parts, start: Vector, stopping: Stopping, seed: int, started: float) -> Outcome:
    # Overflow at a trial point is expected, and handled where the value is judged.
    with np.errstate(all="ignore"):
        return Driver(problem, stopping, started).drive(parts.method.start(problem, parts, start, seed))


def report(problem: Problem, parts: Parts, outcome: Outcome, started: float, schema: Schema | None = None) -> Result:
    """The result, with a warning if it has not converged."""
    parts, (x, intercept) = outcome.finisher or parts, problem.coordinates.to_user(outcome.x)
    classes = problem.model.sample.classes if problem.model else None
    model = {"x": x, "intercept": intercept, "schema": schema or Schema(), "classes": classes}
    result = Result.of(outcome, parts, clock() - started, deviations=problem.coordinates.user_deviations, **model)
    if not result.converged:
        warn(result.message, ConvergenceWarning)
    else:
        warn_if_run_off(problem, outcome.x)
    if parts.step and (remark := parts.step.review(result.history["objective"].min(initial=result.objective))):
        warn(remark)
    return result
