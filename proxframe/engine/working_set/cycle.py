"""Cyclic descent on a quadratic model plus the penalty, a coordinate or a block at a time."""

from typing import Any

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.engine.vectors import copy
from proxframe.fusion import Record, kernel

EPOCHS = 6  # in one round


class Cycle(Record):
    """The first `lead` coordinates are intercepts. Each of the others belongs to a unit of the prox."""

    form: Any
    prox: Any
    ridge: float
    lead: int
    units: Indices
    values: Vector
    origin: Vector  # where the model was taken
    bends: Vector  # each coordinate's curvature, ridge included
    trail: Table  # the values and the form's state after each epoch of a round; no rows if it is not kept
    epochs: int = 0  # of the last round
    last_decrease: float = 0.0
    updates: int = 0  # a count of the work done

    def epoch(self, skip_zeros: bool) -> float:
        """Returns a lower bound on the decrease."""
        raise NotImplementedError

    def penalty(self, values: Vector) -> float:
        raise NotImplementedError

    @kernel
    def round(self, target: float) -> float:
        """One epoch over the set and some over its non-zeros, until one gains less than `target`.

        Returns what the first gained.
        """
        first = 0.0
        for epoch in range(EPOCHS):
            decrease = self.epoch(epoch > 0)
            first = decrease if epoch == 0 else first
            self.epochs, self.last_decrease = epoch + 1, decrease
            if not decrease > target:
                break
            if self.trail.size:
                copy(self.values, self.trail[epoch, : self.values.size])
                copy(self.form.state, self.trail[epoch, self.values.size :])
        return first

    @kernel
    def objective(self) -> float:
        return self.form.value(self.values, self.origin) + self.penalty(self.values)

    @kernel(inline=True)
    def move(self, t: int, value: float) -> float:
        """Set a coordinate. Returns the decrease that a prox step to there ensures."""
        step = value - self.values[t]
        if step == 0.0:
            return 0.0
        self.form.shift(t, step)
        self.values[t] = value
        self.updates += 1
        return 0.5 * self.bends[t] * step * step


class CoordinateCycle(Cycle):
    landings: Vector  # the argument of each coordinate's last prox

    @kernel
    def epoch(self, skip_zeros: bool) -> float:
        values, lead, prox, decrease = self.values, self.lead, self.prox, 0.0
        for t in range(values.size):
            if skip_zeros and values[t] == 0.0:
                continue
            length = 1.0 / self.bends[t]
            value = self.landings[t] = values[t] - length * (self.form.slope(t) + (t >= lead) * self.ridge * values[t])
            decrease += self.move(t, prox.prox_at(value, length, self.units[t - lead]) if t >= lead else value)
        return decrease

    @kernel
    def penalty(self, values: Vector) -> float:
        total, prox, units, own = 0.0, self.prox, self.units, values[self.lead :]
        for t in range(own.size):
            total += prox.value_at(own[t], units[t]) + 0.5 * self.ridge * own[t] * own[t]
        return total


class BlockCycle(Cycle):
    """`bends` is constant on a block, and at least the largest eigenvalue of the block's Hessian."""

    starts: Indices  # of each block, not counting the intercepts
    buffer: Vector

    @kernel
    def epoch(self, skip_zeros: bool) -> float:
        values, decrease = self.values, 0.0
        for t in range(self.lead):
            decrease += self.move(t, values[t] - self.form.slope(t) / self.bends[t])
        for unit in range(self.units.size):
            start, stop = self.lead + self.starts[unit], self.lead + self.starts[unit + 1]
            block, length, non_zeros = self.buffer[: stop - start], 1.0 / self.bends[start], 0
            for t in range(start, stop):
                non_zeros += values[t] != 0.0
            if skip_zeros and not non_zeros:
                continue
            for t in range(start, stop):
                block[t - start] = values[t] - length * (self.form.slope(t) + self.ridge * values[t])
            self.prox.block_prox(block, length, self.units[unit])
            for t in range(start, stop):
                decrease += self.move(t, block[t - start])
        return decrease

    @kernel
    def penalty(self, values: Vector) -> float:
        total, own = 0.0, values[self.lead :]
        for unit in range(self.units.size):
            total += self.prox.block_value(own[self.starts[unit] : self.starts[unit + 1]], self.units[unit])
        for t in range(own.size):
            total += 0.5 * self.ridge * own[t] * own[t]
        return total


NO_TRAIL = np.empty((0, 0))
