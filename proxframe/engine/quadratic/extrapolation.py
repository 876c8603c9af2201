"""Epochs in a new random order each, with Nesterov's momentum from one to the next.

A fixed order can be slow on correlated columns, and its errors spiral, which defeats momentum. On sparse text this
takes a fifth of the epochs that a fixed order with Anderson extrapolation does.
"""

import math

from proxframe.arrays import Vector
from proxframe.engine.quadratic.cycle import EPOCHS, Cycle
from proxframe.fusion import Record, kernel
from proxframe.matrix.sampling import shuffle
from proxframe.matrix.vectors import copy


class Extrapolation(Record):
    values: Vector  # the cycle's, and its form's state, one epoch back
    state: Vector
    rho: float = 0.0  # 0 until there is an epoch to go back to
    objective: float = 0.0
    random: int = 1

    @kernel
    def round(self, cycle: Cycle) -> float:
        """As `Cycle.round`. An epoch that raises the objective is undone, and the momentum dropped."""
        first, state = 0.0, cycle.form.state
        if self.rho == 0.0:
            self.objective = cycle.objective()
        for epoch in range(EPOCHS):
            following = 0.5 + math.sqrt(0.25 + self.rho * self.rho)
            weight = (self.rho - 1.0) / following if self.rho > 1.0 else 0.0
            _carry_on(cycle.values, self.values, weight)
            _carry_on(state, self.state, weight)
            self.random = shuffle(cycle.order, self.random)
            decrease = cycle.last_decrease = cycle.epoch(epoch > 0)
            first, objective = decrease if epoch == 0 else first, cycle.objective()
            if weight > 0.0 and not objective <= self.objective + 1e-15 * abs(self.objective):
                copy(self.values, cycle.values)
                copy(self.state, state)
                self.rho, cycle.last_decrease, first = 1.0, math.inf, math.inf if epoch == 0 else first
                continue
            self.rho, self.objective = following, objective
            if not decrease > cycle.target:
                break
        return first


@kernel(reorders=False)
def _carry_on(now: Vector, before: Vector, weight: float) -> None:
    """Extrapolate `now`, and leave its old value in `before`."""
    for i in range(now.size):
        now[i], before[i] = now[i] + weight * (now[i] - before[i]), now[i]
