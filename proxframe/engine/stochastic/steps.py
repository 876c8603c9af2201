"""The steps within an epoch, in two forms: one moves every coordinate, the other only those that a batch reads."""

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.contracts import Momentum, Prox, Restart, SeparableProx, Trend
from proxframe.engine.stochastic.frame import Frame
from proxframe.fusion import Link, Record, kernel
from proxframe.matrix.rows import Rows
from proxframe.matrix.vectors import add_scaled, copy, fill


class Steps(Record):
    frame: Frame
    ridge: float
    take: Link  # Estimate.take, with the three raw vectors that it shares
    coefficients: Vector
    mean: Vector
    correction: Vector
    batch: int
    x: Vector  # in the frame's coordinates
    length: float = 0.0
    restarts: int = 0
    beta: float = 0.0  # the momentum's last weight

    def begin(self, x: Vector, length: float) -> None:
        self.x[:], self.length, self.restarts = x, length, 0

    def run(self, order: Indices) -> None:
        """One step for each batch in `order`."""
        raise NotImplementedError


class EagerSteps(Steps):
    """x+ = prox(x + beta d - t G, t), where d is the last move and G estimates the gradient at x + gamma d."""

    prox: Prox
    momentum: Momentum
    restart: Restart
    accelerated: bool
    watched: bool  # there is a restart rule to ask
    trend: Trend
    memory: Vector
    gradient: Vector
    ahead: Vector  # x + gamma d
    anchor: Vector  # x + beta d
    previous: Vector
    penalty: float = 0.0  # g(previous), if watched

    def begin(self, x: Vector, length: float) -> None:
        super().begin(x, length)
        self.ahead[:] = self.anchor[:] = x
        self.memory[:], self.trend.age = 0.0, 1
        if self.watched:
            self.penalty = self.prox.value(x[: self.frame.size])

    @kernel
    def run(self, order: Indices) -> None:
        frame, x, gradient, correction = self.frame, self.x, self.gradient, self.correction
        scales, length = frame.scales, self.length
        ahead, anchor = (self.ahead, self.anchor) if self.accelerated else (x, x)
        for first in range(0, order.size, self.batch):
            frame.place(ahead, self.coefficients)
            self.take(order, first)
            add_scaled(correction, 1.0, self.mean)
            frame.collect(correction, gradient)
            fill(correction, 0.0)
            if self.ridge:
                add_scaled(gradient[: frame.size], self.ridge, ahead)
            if self.accelerated:
                copy(x, self.previous)
                copy(anchor, x)
            for k in range(x.size):
                x[k] -= length * scales[k] * gradient[k]
            self.prox.scaled_prox(x[: frame.size], length, scales)
            if self.accelerated:
                self._extrapolate()

    @kernel
    def _extrapolate(self) -> None:
        x, previous, ahead, anchor = self.x, self.previous, self.ahead, self.anchor
        restarting = self.watched and self._restarts()
        if restarting:
            fill(self.memory, 0.0)
            self.restarts += 1
        self.trend.age = 1 if restarting else self.trend.age + 1
        beta, gamma, _ = self.momentum.weights_at(self.memory, 1.0, self.length)
        self.beta = beta
        beta, gamma = (0.0, 0.0) if restarting else (beta, gamma)
        for k in range(x.size):
            now, move = x[k], x[k] - previous[k]
            ahead[k], anchor[k] = now + gamma * move, now + beta * move

    @kernel
    def _restarts(self) -> bool:
        """F is not known within an epoch, so the rule is told its rise to first order."""
        x, previous, anchor, gradient, scales = self.x, self.previous, self.anchor, self.gradient, self.frame.scales
        linear = alignment = 0.0
        for k in range(x.size):
            linear += gradient[k] * (x[k] - previous[k])
            alignment += (x[k] - anchor[k]) * (x[k] - previous[k]) / scales[k]
        before, self.penalty = self.penalty, self.prox.value(x[: self.frame.size])
        self.trend.rise, self.trend.alignment = linear + (self.penalty - before), alignment
        return self.restart.fires(self.trend)


class LazySteps(Steps):
    """Steps that cost the batch's non-zeros, for a separable prox.

    A coordinate waits until a batch reads it. The k steps that it missed share one mean gradient, so it takes them
    as one prox step, k times as long. The ridge goes through that prox, which keeps a long step stable.
    """

    prox: SeparableProx
    rows: Rows
    centred: Indices  # the columns that have a centre, which every step reads
    moved_at: Indices  # the step up to which each column is up to date
    totals: Vector  # the intercepts' gradients at the last step
    due: Indices  # the columns to bring up to date, with one spare place, and how many steps each has missed
    missed: Indices

    @kernel
    def run(self, order: Indices) -> None:
        frame, rows, x, raw = self.frame, self.rows, self.x, self.coefficients
        moved_at, due, missed = self.moved_at, self.due, self.missed
        outputs, size, now = frame.outputs, frame.size, 0
        intercepts = outputs if frame.intercept else 0
        frame.place(x, raw)
        for first in range(0, order.size, self.batch):
            count = 0
            for i in order[first : first + self.batch]:
                values, places = rows.entries(i)
                for k in range(values.size):
                    count = _enlist(rows.column(places, k), now, moved_at, due, missed, count)
            for j in self.centred:
                count = _enlist(np.uint64(j), now, moved_at, due, missed, count)
            self._catch_up(count)
            for c in range(intercepts):
                raw[size + c] = x[size + c]
                for j in self.centred:
                    raw[size + c] -= frame.centre[j] * raw[j * outputs + c]
            self.take(order, first)
            now += 1
            for c in range(intercepts):
                self.totals[c], self.correction[size + c] = self.mean[size + c] + self.correction[size + c], 0.0
                x[size + c] -= self.length * frame.scales[size + c] * self.totals[c]
        for j in range(moved_at.size):
            due[j], missed[j], moved_at[j] = j, now - moved_at[j], 0
        self._catch_up(moved_at.size)

    @kernel
    def _catch_up(self, count: int) -> None:
        frame, prox, x, raw, due, missed = self.frame, self.prox, self.x, self.coefficients, self.due, self.missed
        gain, centre, scales, mean, correction = frame.gain, frame.centre, frame.scales, self.mean, self.correction
        outputs, length, ridge = np.uint64(frame.outputs), self.length, self.ridge
        for c in range(outputs):
            total = self.totals[c]
            for place in range(count):
                j, steps = np.uint64(due[place]), missed[place]
                k = j * outputs + c
                push = gain[j] * (correction[k] + steps * mean[k] - (centre[j] * total if total else 0.0))
                step = length * scales[k]
                shrink = 1.0 / (1.0 + steps * step * ridge) if ridge else 1.0
                x[k] = moved = prox.prox_at((x[k] - step * push) * shrink, steps * step * shrink, int(np.int64(k)))
                raw[k], correction[k] = moved * gain[j], 0.0


@kernel(inline=True)
def _enlist(j: np.uint64, now: int, moved_at: Indices, due: Indices, missed: Indices, count: int) -> int:
    """Add column j to the list unless it is up to date, without a branch. Returns the list's length."""
    behind, moved_at[j] = now - moved_at[j], now
    due[np.uint64(count)], missed[np.uint64(count)] = j, behind
    return count + (behind > 0)
