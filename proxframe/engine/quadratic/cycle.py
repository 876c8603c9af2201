"""Cyclic descent on a quadratic model plus the penalty, a coordinate or a block at a time."""

from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.fusion import Given, Record, kernel

_MOST_STRETCH = 1e4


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
        values, order, decrease = self.values, self.order, 0.0
        for place in range(order.size):
            t = order[place]
            if skip_zeros and values[t] == 0.0:
                continue
            if hasattr(self.form, "expect"):
                following = place + 1
                while skip_zeros and following < order.size - 1 and values[order[following]] == 0.0:
                    following += 1
                self.form.expect(t, order[following if following < order.size else 0])
            self.landings[t], value = self._step(t, values[t], self.form.slope(t))
            decrease += self._advance(t, value)
        return decrease

    @kernel(inline=True)
    def _advance(self, t: int, value: float) -> float:
        return self.move(t, value)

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
        return landing, self.prox_at(landing, length, t)

    @kernel(inline=True)
    def prox_at(self, x: float, step: float, t: int) -> float:
        return np.float64(self.prox.prox_at(x, step, self.units[t - self.lead]))

    @kernel
    def penalty(self, values: Vector) -> float:
        total, prox, units, own = 0.0, self.prox, self.units, values[self.lead :]
        for t in range(own.size):
            total += prox.value_at(own[t], units[t]) + 0.5 * self.ridge * own[t] * own[t]
        return total


class JumpingCycle(CoordinateCycle):
    """For a prox that is not convex, under a loss that is not quadratic.

    Such a prox jumps to zero and from it, and the model's curvature, which may have all but vanished, does not hold
    that far. So under `restraint`, the prox steps by a bound on the curvature, and only a step that keeps its
    sign is stretched to the model's length.
    """

    bounds: Vector
    stretches: Vector
    restraint: Given[float] = 0.0  # the multiple of the `bounds` to take: over 1 if they are only typical values

    @kernel
    def pool_bends(self) -> None:
        bends = self.bends
        for t in range(bends.size):
            ridge = self.ridge * (t >= self.lead)
            bound = self.restraint * (self.bounds[t] if self.bounds[t] > bends[t] else bends[t])
            bound = bound if bound > bends[t] else bends[t]
            stretch = (bound + ridge) / (bends[t] + ridge)
            bends[t], self.stretches[t] = bound, stretch if stretch < _MOST_STRETCH else _MOST_STRETCH

    @kernel(inline=True)
    def _advance(self, t: int, value: float) -> float:
        old, stretch = self.values[t], self.stretches[t]
        stretched = old + stretch * (value - old)
        if t < self.lead or (old * value > 0.0 and old * stretched > 0.0):
            return self.move(t, stretched) / stretch
        return self.move(t, value)
