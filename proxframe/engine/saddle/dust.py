"""Clearing the coefficients that only tend to zero.

Where many rows share a kink, the optimum's dual lies on the edge of the penalty's ball for features that are not in
its support. Their coefficients then fall with the gap, and would be reported as if they had been selected.
"""

import math

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.objective import PROBED

_FAINT = 1e-4, 1e-6, 1e-8, 1e-10  # a coefficient's part in the scores, as a share of their size


def without_dust(certifier: Certifier, x: Vector, found: Assessment, bends: Vector) -> tuple[Vector, Assessment]:
    """The sparsest point that still passes, once x has. `bends` are the coordinates' natural curvatures."""
    problem, tried = certifier.problem, 0
    penalty = problem.penalty
    if found.kind != "gap" or found.precise or penalty.prox.smooth:
        return x, found
    parts = np.abs(x) * np.sqrt(bends / (abs(problem.null_value) + 1e-300))
    for faint in _FAINT:
        dust = np.flatnonzero((parts[: penalty.size] < faint) & (x[: penalty.size] != 0))
        if dust.size in (0, tried):
            continue
        cleared, tried = np.zeros(x.size), dust.size
        cleared[dust] = x[dust]
        point = x - problem.coordinates.from_user(problem.coordinates.to_user(cleared)[0], np.zeros(1))
        point[dust] = 0.0  # the user's intercept stays, and so do the rows that it holds at the kink
        objective = problem.objective.value(point, PROBED) + penalty.value(point)
        if objective < math.inf and (gap := certifier.relative_gap(objective)) <= certifier.tol:
            return point, found._replace(objective=objective, certificate=gap)
    return x, found
