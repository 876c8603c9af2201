"""An exact solve on the coordinates that a convex, separable prox leaves free.

Cyclic descent finds the support quickly but converges slowly on correlated columns. Where g is smooth the model
is a linear system. Its solution is followed until a coordinate meets a kink or a bound, that coordinate is
pinned, and the rest go on. Slopes, curvatures and kinks are all read off the prox.
"""

import math

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.quadratic.cycle import CoordinateCycle
from proxframe.engine.quadratic.gram_form import GramForm
from proxframe.fusion import Given, Link, Record, kernel
from proxframe.matrix.cholesky import SHIFT, Cholesky
from proxframe.matrix.vectors import fill

_VECTORS = "factored_bends", "bends", "slopes", "goal", "residual", "step", "drift"


class Face(Record):
    """The factor is kept between solves, and follows the free coordinates for as long as the matrix stays.

    It reaches its cycle's prox through links, and is itself reached through one, so that it compiles only once.
    """

    # The cycle's:
    form: GramForm
    prox_at: Link[[float, float, int], float]
    penalty: Link[[Vector], float]
    ridge: Given[float]
    lead: Given[int]
    values: Vector
    origin: Vector
    landings: Vector
    curvatures: Vector
    # Its own:
    factor: Cholesky
    order: Indices  # the coordinate in each column of the factor
    factored_bends: Vector  # by coordinate: the curvature of g in the factor, or -1 if it is not in it
    bends: Vector  # by coordinate: of g now, or -1 if the coordinate is pinned
    slopes: Vector  # of g
    goal: Vector
    residual: Vector  # by column
    step: Vector
    drift: Vector
    patience: int = 1  # it grows while solves end unfinished, since the next epoch may free all that they pinned

    @classmethod
    def on(cls, cycle: CoordinateCycle, last: Face | None = None) -> Face:
        """For a cycle on a Gram matrix. It takes over the factor of the `last` face, if that has room."""
        count, columns = cycle.values.size, cycle.form.size
        if last and last.goal.size >= count and last.order.size >= columns:
            own = {name: getattr(last, name) for name in ("factor", "order", "patience", *_VECTORS)}
        else:
            count, columns = count + count // 2, columns + columns // 2
            own = dict(zip(_VECTORS, np.full((len(_VECTORS), count), -1.0), strict=True))
            own.update(factor=Cholesky.with_room(columns), order=np.empty(columns, np.int64))
        return cls(
            form=cycle.form,
            prox_at=Link(cycle.prox_at),
            penalty=Link(cycle.penalty),
            ridge=cycle.ridge,
            lead=cycle.lead,
            values=cycle.values,
            origin=cycle.origin,
            landings=cycle.landings,
            curvatures=cycle.bends,
            **own,
        )

    @kernel
    def solve_all(self, pivots: int, order: Indices, runs: Indices) -> float:
        """Straight after a round, solve for each run of the `order` and move there. Returns the least pivot."""
        least = 1.0
        for run in range(runs.size - 1):
            pivot = self._solve(pivots, order[runs[run] : runs[run + 1]])
            least = pivot if pivot < least else least
        self._go()
        return least

    @kernel
    def forget(self) -> None:
        self.factor.size, self.factor.least_pivot = 0, 1.0
        fill(self.factored_bends, -1.0)

    @kernel
    def _solve(self, pivots: int, members: Indices) -> float:
        """Find the goal of these coordinates, pinning about `pivots` of them at most.

        Outputs that share a Gram matrix are independent, and are solved for one at a time. The `members` are one's.
        Returns the least pivot of those left free, as a share of its diagonal entry.
        """
        factor, order, goal, residual, step = self.factor, self.order, self.goal, self.residual, self.step
        values = self.values
        self._read_face(members)
        self._refactor(members)
        for i in range(factor.size):
            t = order[i]
            residual[i] = -self.form.slope(t) - self.slopes[t] - (t >= self.lead) * self.ridge * values[t]
        blocker = -1
        for _ in range(pivots * self.patience):
            for i in range(factor.size):
                step[i] = residual[i]
            factor.solve(step)
            share, blocker, kink = 1.0, -1, 0.0
            for i in range(factor.size):
                end = self._stop(order[i], step[i])
                reach = (end - goal[order[i]]) / step[i]
                if reach < share and reach < 1.0 - 1e-6:
                    share, blocker, kink = reach, i, end
            if blocker < 0 and factor.least_pivot < 1e4 * SHIFT:
                self._drop_drift()
            for i in range(factor.size):
                goal[order[i]] += share * step[i]
                residual[i] *= 1.0 - share
            if blocker < 0:
                break
            goal[order[blocker]] = kink
            self._remove(blocker)
        self.patience = 1 if blocker < 0 else 4 * self.patience
        least = 1.0
        for i in range(factor.size):
            pivot = factor.upper[i, i] * factor.upper[i, i] / self.curvatures[order[i]]
            least = pivot if pivot < least else least
        return least

    @kernel
    def _go(self) -> None:
        """Move every coordinate to its goal, unless that raises the objective."""
        values, goal, before = self.values, self.goal, self._objective()
        for _ in range(2):  # the second time is to undo the first
            for t in range(values.size):
                if goal[t] != values[t]:
                    self.form.shift(t, goal[t] - values[t])
                goal[t], values[t] = values[t], goal[t]
            if self._objective() <= before + 1e-15 * abs(before):
                break

    @kernel
    def _objective(self) -> float:
        return self.form.value(self.values, self.origin) + self.penalty(self.values)

    @kernel
    def _drop_drift(self) -> None:
        """Along a singular direction the step is rounding error over SHIFT. Take that out, unless it gains."""
        size, step, drift = self.factor.size, self.step, self.drift
        for _ in range(3):
            for i in range(size):
                drift[i] = SHIFT * self.curvatures[self.order[i]] * step[i]
            self.factor.solve(drift)
            lost = whole = 0.0
            for i in range(size):
                lost, whole = lost + drift[i] * self.residual[i], whole + step[i] * self.residual[i]
            if not abs(lost) <= 1e-9 * whole:
                return
            for i in range(size):
                step[i] -= drift[i]

    @kernel(reorders=False)
    def _read_face(self, members: Indices) -> None:
        for i in range(self.factor.size):  # they may be another output's
            self.bends[self.order[i]] = -1.0
        for t in members:
            value, landing, bend = self.values[t], self.landings[t], self.curvatures[t]
            self.goal[t], self.slopes[t], self.bends[t] = value, 0.0, 0.0
            if t >= self.lead:
                nudge = 1e-3 * abs(landing) + 1e-150
                up = self.prox_at(landing + nudge, 1.0 / bend, t) - value
                down = value - self.prox_at(landing - nudge, 1.0 / bend, t)
                gain = (up if up > down else down) / nudge
                self.slopes[t] = (landing - value) * bend
                if not (up > 0.0 and down > 0.0):
                    self.bends[t] = -1.0
                elif gain < 1.0 - 1e-12:
                    self.bends[t] = (1.0 / gain - 1.0) * bend

    @kernel
    def _refactor(self, members: Indices) -> None:
        factor, order, bends, factored, stale = self.factor, self.order, self.bends, self.factored_bends, 0
        for i in range(factor.size):
            t = order[i]
            if bends[t] < 0.0 or abs(bends[t] - factored[t]) > 1e-9 * self.curvatures[t]:
                factored[t], stale = -1.0, stale + 1
        # A few removals are cheaper than starting again.
        restart = stale > 4 + factor.size // 40
        for i in range(factor.size - 1, -1, -1):
            if restart:
                factored[order[i]], factor.size = -1.0, i
            elif factored[order[i]] < 0.0:
                self._remove(i)
        size = factor.size
        for t in members:
            if bends[t] >= 0.0 and factored[t] < 0.0:
                order[size], factored[t], size = t, bends[t], size + 1
        for a in range(size):
            t, row = order[a], factor.upper[a]
            for b in range(a if a > factor.size else factor.size, size):
                row[b] = self.form.entry(t, order[b])
            if a >= factor.size:
                row[a] = self.curvatures[t] + bends[t]
        if size > factor.size:
            factor.extend(size)

    @kernel
    def _remove(self, column: int) -> None:
        self.factored_bends[self.order[column]] = -1.0
        self.factor.remove(column)
        for i in range(column, self.factor.size):
            self.order[i], self.residual[i] = self.order[i + 1], self.residual[i + 1]

    @kernel(inline=True, reorders=False)
    def _stop(self, t: int, step: float) -> float:
        """Where a step ends if it stops at the first kink or bound: a long prox pulls it back there."""
        end = self.goal[t] + step
        if t < self.lead:
            return end
        slope = self.slopes[t] + self.bends[t] * (end - self.values[t])
        length = 1.0 / self.curvatures[t] + (100.0 * abs(step / self.slopes[t]) if self.slopes[t] != 0.0 else 0.0)
        stopped = self.prox_at(end + length * slope, length, t)
        return stopped if math.copysign(1.0, step) * (stopped - self.goal[t]) >= 0.0 else end
