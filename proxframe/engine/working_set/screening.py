"""Gap-safe screening: proving from a duality gap that coordinates are zero at the optimum."""

import numpy as np
from numpy.typing import NDArray

from proxframe.engine.certificates.certifier import Certifier


def proven_zeros(certifier: Certifier, objective: float) -> NDArray | None:
    """A mask over the coordinates of a separable, convex g, or None if nothing can be proven.

    With the loss's curvature at most L, the dual is strongly concave, so its solution is near the certifier's dual
    point: column j's gradient is within sqrt(2 L gap sum_i w_i a_ij^2) of its optimal value. If the prox holds a
    coordinate at zero over that whole interval, it is zero at the optimum.
    """
    problem, centre = certifier.problem, certifier.dual_gradient
    if centre is None or not (problem.penalty.separable and problem.model.loss.diagonal_hessian):
        return None
    gap = objective - certifier.lower_bound + 1e-14 * abs(objective)
    radius = np.sqrt(2 * problem.model.loss.curvature_bound * gap / problem.bend * problem.curvatures)
    origin, low, high = np.zeros((3, centre.size))
    problem.penalty.step(origin, centre - radius, 1.0, high)
    problem.penalty.step(origin, centre + radius, 1.0, low)
    return ((low == 0) & (high == 0))[: problem.penalty.size]
