"""Choosing the last digits of x, where rounding each coefficient on its own would knock the scores off their kinks.

On collinear columns large coefficients cancel, so that one unit in their last place can cost more than the tolerance.
Babai's nearest-plane method rounds the coarsest first, and lets the finer ones make up for it.
"""

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.engine.certificates.rounding import Rounding
from proxframe.engine.objective import PROBED
from proxframe.matrix.convert import is_sparse

_MOST_WORK = 1e8  # products
_SHIFTS = np.arange(-256, 257)  # units in the last place of the coarsest coefficient, each of which is tried
_RESTRAINT = 1e-9  # the cost of moving a coefficient, beside that of the change that it alone makes in the scores


def rounded_together(rounding: Rounding, x: Vector, free: Indices, rows: Indices, kinks: Vector) -> Vector:
    """x with its `free` coefficients and its intercept nudged, so that these `rows` score as near their `kinks` as
    doubles allow. For one output."""
    model, x = rounding.model, x.copy()
    if not (rows.size and free.size) or (rows.size + _SHIFTS.size) * free.size**2 > _MOST_WORK:
        return x
    block = model.sample.matrix.unwrap()[rows][:, free]
    block = ((block.toarray() if is_sparse(block) else block) - model.centre[free]) * model.gain[free]
    if model.intercept:
        block, free = np.column_stack([block, np.ones(rows.size)]), np.append(free, x.size - 1)
    sizes = np.linalg.norm(block, axis=0) + 1e-300
    order = np.argsort(sizes * np.abs(x[free]))
    # The user's intercept is rounded anew whenever a coefficient moves, so a second round moves it alone.
    for chosen in [order, np.array([free.size - 1])][: 1 + model.intercept]:
        rounding.precise_value(x, PROBED)
        misses = np.append(kinks - model.slots[PROBED, 0, rows], np.zeros(chosen.size))
        system = np.vstack([block[:, chosen], np.diag(_RESTRAINT * sizes[chosen])])
        upper = np.linalg.qr(np.column_stack([system, misses]), mode="r")
        x[free[chosen]] = _nearest(upper[: chosen.size], x[free[chosen]])
    return x


def _nearest(system: Table, start: Vector) -> Vector:
    """The doubles v that best solve U (v - start) = b, for the triangular `system` [U b]."""
    left, values = np.tile(system[:, -1:], _SHIFTS.size), np.empty((start.size, _SHIFTS.size))
    for k in reversed(range(start.size)):
        values[k] = start[k] + left[k] / system[k, k]
        if k == start.size - 1:
            values[k] += np.spacing(values[k]) * _SHIFTS
        left[: k + 1] -= np.outer(system[: k + 1, k], values[k] - start[k])
    return values[:, np.argmin((left * left).sum(axis=0))]
