"""Anderson extrapolation of a round of epochs, kept only if it lowers the objective."""

from proxframe.arrays import Vector
from proxframe.engine.cholesky import Cholesky
from proxframe.engine.vectors import add_scaled, copy, fill
from proxframe.engine.working_set.cycle import EPOCHS, Cycle
from proxframe.fusion import kernel


@kernel
def extrapolate_round(cycle: Cycle, factor: Cholesky, weights: Vector) -> None:
    """Move to the affine mix of the round's iterates whose mixed steps are shortest. The state mixes alike."""
    trail, values, state, bends, steps = cycle.trail, cycle.values, cycle.form.state, cycle.bends, EPOCHS - 1
    for a in range(steps):
        for b in range(a, steps):
            total, before_a, after_a, before_b, after_b = 0.0, trail[a], trail[a + 1], trail[b], trail[b + 1]
            for t in range(values.size):
                total += bends[t] * (after_a[t] - before_a[t]) * (after_b[t] - before_b[t])
            factor.upper[a, b] = total
    factor.size = 0
    factor.extend(steps)
    fill(weights, 1.0)
    factor.solve(weights)
    total, before = 0.0, cycle.objective()
    for a in range(steps):
        total += weights[a]
    # Mixing differences from the last iterate leaves coordinates that have not moved exactly where they are.
    last = trail[steps]
    for a in range(1, steps):
        add_scaled(trail[a], -1.0, last)
        add_scaled(values, weights[a - 1] / total, trail[a])
        add_scaled(state, weights[a - 1] / total, trail[a, values.size :])
    if not cycle.objective() < before:
        copy(last, values)
        copy(last[values.size :], state)
