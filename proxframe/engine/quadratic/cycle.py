"""Cyclic descent on a quadratic model plus the penalty, a coordinate or a block at a time."""

from dataclasses import dataclass
from typing import Any

from proxframe.arrays import Indices, Vector
from proxframe.contracts import Prox
from proxframe.fusion import Frozen, Given, Record, kernel
from proxframe.matrix.vectors import fill


class Cycle(Record):
    """The first `lead` coordinates are intercepts. Each of the others belongs to a unit of the prox."""

    form: Any
    prox: Any
    ridge: Given[float]
    lead: Given[int]
    units: Indices
    values: Vector
    origin: Vector  # where the model was taken
    bends: Vector  # each coordinate's curvature, ridge included
    order: Indices  # in which an epoch visits the coordinates, or the blocks
    updates: int = 0  # a count of the work done

    def epoch(self, skip_zeros: bool) -> float:
        """Returns a lower bound on the decrease."""
        raise NotImplementedError

    def penalty(self, values: Vector) -> float:
        raise NotImplementedError

    def stationarity(self, values: Vector, slopes: Vector) -> float:
        """The sum of what a prox step of each unit would gain, from `values` and their `slopes`."""
        raise NotImplementedError

    @kernel(inline=True)
    def pool_bends(self) -> None:
        """Given the diagonal of the Hessian in `bends`."""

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
        values, decrease = self.values, 0.0
        for t in self.order:
            if skip_zeros and values[t] == 0.0:
                continue
            self.landings[t], value = self._step(t, values[t], self.form.slope(t))
            decrease += self.move(t, value)
        return decrease

    @kernel
    def stationarity(self, values: Vector, slopes: Vector) -> float:
        total = 0.0
        for t in range(values.size):
            step = self._step(t, values[t], slopes[t])[1] - values[t]
            total += self.bends[t] * step * step
        return 0.5 * total

    @kernel(inline=True)
    def _step(self, t: int, value: float, slope: float) -> tuple[float, float]:
        """The prox's argument and its result."""
        length = 1.0 / self.bends[t]
        if t < self.lead:
            return value - length * slope, value - length * slope
        landing = value - length * (slope + self.ridge * value)
        return landing, self.prox.prox_at(landing, length, self.units[t - self.lead])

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
    def pool_bends(self) -> None:
        for unit in range(self.starts.size - 1):
            start, stop = self.lead + self.starts[unit], self.lead + self.starts[unit + 1]
            bends = self.bends[start:stop]
            fill(bends, self.form.block_bend(start, bends, self.buffer, self.origin))

    @kernel
    def epoch(self, skip_zeros: bool) -> float:
        values, decrease = self.values, 0.0
        for t in range(self.lead):
            decrease += self.move(t, values[t] - self.form.slope(t) / self.bends[t])
        for unit in self.order:
            start, stop = self.lead + self.starts[unit], self.lead + self.starts[unit + 1]
            block, non_zeros = self.buffer[: stop - start], 0
            for t in range(start, stop):
                non_zeros += values[t] != 0.0
            if skip_zeros and not non_zeros:
                continue
            for t in range(start, stop):
                block[t - start] = self.form.slope(t)
            self._step(unit, values[start:stop], block)
            for t in range(start, stop):
                decrease += self.move(t, block[t - start])
        return decrease

    @kernel
    def stationarity(self, values: Vector, slopes: Vector) -> float:
        total, stepped = 0.0, self.buffer
        for t in range(values.size):
            stepped[t] = slopes[t] if t >= self.lead else values[t] - slopes[t] / self.bends[t]
        for unit in range(self.starts.size - 1):
            start, stop = self.lead + self.starts[unit], self.lead + self.starts[unit + 1]
            self._step(unit, values[start:stop], stepped[start:stop])
        for t in range(values.size):
            total += self.bends[t] * (stepped[t] - values[t]) ** 2
        return 0.5 * total

    @kernel
    def _step(self, unit: int, values: Vector, block: Vector) -> None:
        """Replace a block's slopes by where a prox step takes its values."""
        length = 1.0 / self.bends[self.lead + self.starts[unit]]
        for i in range(block.size):
            block[i] = values[i] - length * (block[i] + self.ridge * values[i])
        self.prox.block_prox(block, length, self.units[unit])

    @kernel
    def penalty(self, values: Vector) -> float:
        total, own = 0.0, values[self.lead :]
        for unit in range(self.starts.size - 1):
            total += self.prox.block_value(own[self.starts[unit] : self.starts[unit + 1]], self.units[unit])
        for t in range(own.size):
            total += 0.5 * self.ridge * own[t] * own[t]
        return total


@dataclass(frozen=True)
class _OneBlock(Frozen):
    """A prox that is not separable, as the only block of a cycle."""

    whole: Prox

    @kernel
    def block_value(self, x: Vector, b: int) -> float:
        return self.whole.value(x)

    @kernel
    def block_prox(self, x: Vector, step: float, b: int) -> None:
        self.whole.prox(x, step)


def for_cycle(prox: Prox) -> Frozen:
    return prox if prox.separable or prox.block_separable else _OneBlock(prox)
