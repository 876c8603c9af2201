"""Certificates from a dual point that a method supplies, as a non-smooth loss needs."""

import math

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.engine.certificate import Assessment, Certifier
from proxframe.engine.objective import CHECKED, COLUMN_SUMS, DIRECTION, NOTHING


def assess_with_dual(certifier: Certifier, x: Vector, u: Table) -> Assessment:
    """The duality gap between x and u, which is outputs by rows and tends to the weighted losses' derivatives."""
    problem = certifier.problem
    if certifier.has_gap:
        problem.model.slots[DIRECTION] = _balanced(u) if problem.coordinates.intercept else u
        problem.objective.ask(COLUMN_SUMS, DIRECTION, DIRECTION, 0.0, NOTHING, certifier.gradient)
        certifier.raise_bound(x, certifier.gradient, DIRECTION, np.zeros(problem.penalty.size))
    objective = problem.objective.value(x, CHECKED) + problem.penalty.value(x)
    gap = certifier.relative_gap(objective)
    return Assessment(objective, gap if gap < math.inf else math.inf, "gap" if certifier.has_gap else "stationarity")


def _balanced(u: Table) -> Table:
    """Shrink the heavier sign until each output sums to zero. Moving towards 0 stays in the conjugate's domain."""
    positive, negative = np.maximum(u, 0), np.maximum(-u, 0)
    up, down = positive.sum(axis=1, keepdims=True), negative.sum(axis=1, keepdims=True)
    lighter = np.minimum(up, down)
    return positive * (lighter / np.maximum(up, 1e-300)) - negative * (lighter / np.maximum(down, 1e-300))
