"""Warnings of coefficients that have no finite best value, in a fit that converges all the same."""

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Table, Vector
from proxframe.contracts import Loss
from proxframe.data import Sample
from proxframe.engine.objective import PROBED
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Problem
from proxframe.errors import warn
from proxframe.io.schema import Schema
from proxframe.matrix.products import lines_times
from proxframe.text import counted, listing

_VANISHED = 1e-5  # f, over that of the null model
_ROUNDING = 1e-12  # in a sum of weights that add up to 1


def warn_of_lopsided_levels(sample: Sample, parts: Parts, schema: Schema) -> None:
    """Those whose rows lack a class or any event, unless a penalty that keeps rising holds them back."""
    if parts.ridge or (parts.prox.active and parts.prox.convex) or schema.column_of is None:
        return
    if (found := _outcomes(parts.loss, sample.labels.targets)) is None:
        return
    (outcomes, lack), weights = found, sample.labels.weights
    outcomes = np.vstack([outcomes * weights, weights])
    sums, first, names = lines_times(outcomes, sample.matrix.unwrap()).T, 0, []
    for column in schema.columns or ():
        own, first = sums[first : first + len(column.keys)], first + len(column.keys)
        own = np.vstack([outcomes.sum(axis=1) - own.sum(axis=0), own]) if column.baseline else own
        lopsided = (own[:, :-1].min(axis=1) < _ROUNDING) & (own[:, -1] > _ROUNDING)
        names += [f"{column.name}={level}" for level, flag in zip(column.levels or (), lopsided, strict=False) if flag]
    if names:
        warn(
            f"{counted(len(names), 'level')} with {lack} may get arbitrarily large coefficients: {listing(names, 5)}; "
            "add a ridge, or merge rare levels"
        )


def _outcomes(loss: Loss, targets: Table) -> tuple[NDArray, str] | None:
    """Marks on the rows, of each of which a level needs one, and their lack in words. None if any level will do."""
    if loss.target == "non-negative":
        return targets > 0, "a target that is always 0"
    if loss.attains_minimum:
        return None
    if loss.target == "survival":
        return targets[1:], "no event"
    if loss.target in ("binary", "classes"):
        return np.vstack([targets > 0, targets < 0]) if loss.target == "binary" else targets, "no row of some class"
    return None


def warn_if_run_off(problem: Problem, x: Vector) -> None:
    """A prox that is not convex goes flat, and there a loss with no minimum can fall to nothing and be stationary."""
    prox = problem.penalty.prox
    if prox.convex or problem.penalty.ridge or problem.loss is None or problem.loss.attains_minimum:
        return
    if problem.objective.value(x, PROBED) < _VANISHED * problem.null_value:
        warn(f"the classes are separable where {prox.label} is flat, so the size of x is arbitrary; add a ridge")
