"""Cyclic descent a block at a time. A prox that is not separable makes one block of the whole set."""

import math

from proxframe.arrays import Indices, Table, Vector
from proxframe.engine.quadratic.cycle import Cycle
from proxframe.fusion import Given, kernel
from proxframe.maths import dot
from proxframe.matrix.vectors import copy, fill

WIDEST = 16  # of the blocks that always keep their own Hessian
_WIDEST_CHEAP, _WIDEST_DEAR = 256, 64  # of those that may, by how much it costs to read
_MOST_STEPS, _GROWTH, _POWERS = 50, 1.3, 10
_SETTLED = 0.1  # over the block's size: the share of a visit's gain that a further step must promise
_EVEN = 0.9  # a block's mean eigenvalue over its largest, from which one step will do


def widest_block(update_cost: float, cheap_to_read: bool) -> int:
    """That keeps its own Hessian. Several steps on that must cost less than reading the block's columns again."""
    return max(WIDEST, min(int(update_cost), _WIDEST_CHEAP if cheap_to_read else _WIDEST_DEAR))


class BlockCycle(Cycle):
    """`bends` is constant on a block, and about the largest eigenvalue of the block's Hessian.

    One prox step goes only a little way if a block's columns are correlated or differ in scale. So a narrow block
    takes several on its own Hessian, for as long as that is cheaper than reading its columns again. A wide one
    backtracks, since its prox may never move it along the direction that has that eigenvalue.
    """

    starts: Indices  # of each block, not counting the intercepts
    hessians: Table  # each coordinate's row of its block's Hessian. Blocks that fit are narrow.
    limits: Vector  # each block's largest bend
    steps: Vector  # how many a visit to each narrow block may take
    buffer: Vector
    work: Table  # four more
    convex: Given[bool]  # whether the prox is, so that those steps may have momentum
    update_cost: Given[float]  # nanoseconds to read a coordinate's slope and shift it

    @kernel
    def pool_bends(self) -> None:
        fill(self.buffer, 0.0)
        self.form.begin(self.buffer)
        for unit in range(self.starts.size - 1):
            start, stop = self.lead + self.starts[unit], self.lead + self.starts[unit + 1]
            coupled, diagonal, trace, size = False, 0.0, 0.0, stop - start
            for t in range(start, stop):
                diagonal, trace = diagonal if self.bends[t] < diagonal else self.bends[t], trace + self.bends[t]
                for u in range(start, start if coupled else t):
                    coupled |= self.form.couples(t, u)
            if size <= self.hessians.shape[1]:
                self._read_hessian(start, stop)
            largest = self._largest_eigenvalue(start, stop, 1.0 / math.sqrt(diagonal)) if coupled else 0.0
            fill(self.bends[start:stop], diagonal if largest < diagonal else largest)
            self.limits[unit] = self.bends[start] + self.ridge
            affordable = size * self.update_cost / (100.0 + size * (8.0 + 0.15 * size))
            self.steps[unit] = 1.0 if trace > _EVEN * size * self.bends[start] else affordable

    @kernel
    def _read_hessian(self, start: int, stop: int) -> None:
        """A shift by one natural unit shows a column in the slopes, and leaves only rounding when it is undone."""
        form, hessians = self.form, self.hessians
        for t in range(start, stop):
            hessians[t, t - start], unit, shifted = self.bends[t], 1.0 / math.sqrt(self.bends[t]), False
            for u in range(start, t):
                if form.couples(t, u) and not shifted:
                    form.shift(t, unit)
                    shifted = True
                hessians[t, u - start] = hessians[u, t - start] = form.slope(u) / unit if form.couples(t, u) else 0.0
            if shifted:
                form.shift(t, -unit)

    @kernel
    def _largest_eigenvalue(self, start: int, stop: int, unit: float) -> float:
        """By power iteration. It comes from below, but a prox step descends for any estimate above half the truth.

        A wide block is shifted by the vector, which is about a natural `unit` long, and in the end shifted back.
        """
        size, largest = stop - start, 0.0
        vector, product, wide = self.work[0, :size], self.work[1, :size], size > self.hessians.shape[1]
        for i in range(size):
            vector[i], product[i] = 0.0, unit * (1.0 + (0.618 * i * i) % 1.0)
        for _ in range(_POWERS):
            scale = 1.0 / largest if largest else 1.0
            for i in range(size):
                if wide:
                    self.form.shift(start + i, scale * product[i] - vector[i])
                vector[i] = scale * product[i]
            for i in range(size):
                product[i] = self.form.slope(start + i) if wide else dot(vector, self.hessians[start + i])
            largest = math.sqrt(dot(product, product) / dot(vector, vector))
            if not largest > 0.0:
                break
        for i in range(size if wide else 0):
            self.form.shift(start + i, -vector[i])
        return largest

    @kernel
    def epoch(self, skip_zeros: bool) -> float:
        values, decrease = self.values, 0.0
        for t in range(self.lead):
            decrease += self.move(t, values[t] - self.form.slope(t) / self.bends[t])
        order, starts, form, place = self.order, self.starts, self.form, self._next_place(0, skip_zeros)
        while place < order.size:
            unit, place = order[place], self._next_place(place + 1, skip_zeros)
            start, stop = self.lead + starts[unit], self.lead + starts[unit + 1]
            if hasattr(form, "expect") and place < order.size:
                form.expect(start, self.lead + starts[order[place]])
            narrow = stop - start <= self.hessians.shape[1]
            decrease += self._visit(unit, start, stop) if narrow else self._search(unit, start, stop)
        return decrease

    @kernel
    def _next_place(self, first: int, skip_zeros: bool) -> int:
        """In the order, of the next block to visit from `first` on."""
        order, starts, own = self.order, self.starts, self.values[self.lead :]
        for place in range(first, order.size):
            for t in range(starts[order[place]], starts[order[place] + 1]):
                if own[t] != 0.0 or not skip_zeros:
                    return place
        return order.size

    @kernel
    def _visit(self, unit: int, start: int, stop: int) -> float:
        """Steps on a narrow block's own Hessian, with momentum until one turns back."""
        size, bend, work, decrease, last, age = stop - start, self.bends[start], self.work, 0.0, math.inf, 0
        point, slopes, block = work[0, :size], work[1, :size], self.buffer[:size]
        ahead, pull = work[2, :size], work[3, :size]  # the extrapolated point, and its slopes
        for i in range(size):
            ahead[i] = point[i] = self.values[start + i]
            pull[i] = slopes[i] = self.form.slope(start + i)
        for taken in range(1, _MOST_STEPS):
            copy(pull, block)
            self._step(unit, ahead, block)
            gain = alignment = 0.0
            for i in range(size):
                step, move = block[i] - ahead[i], block[i] - point[i]
                point[i], block[i] = block[i], move
                gain, alignment = gain + 0.5 * bend * step * step, alignment + step * move
            decrease += gain
            if taken >= self.steps[unit] or not gain > _SETTLED / size * decrease:
                break
            # A rising gain may be the start of an oscillation, where the bend was underestimated.
            age, last = age + 1 if alignment > 0.0 and gain < last else 1, gain
            weight = (age - 1.0) / (age + 2.0) if self.convex else 0.0
            for i in range(size):
                change = dot(block, self.hessians[start + i])
                slopes[i] += change
                ahead[i], pull[i] = point[i] + weight * block[i], slopes[i] + weight * change
        for i in range(size):
            self.move(start + i, point[i])
        return decrease

    @kernel
    def _search(self, unit: int, start: int, stop: int) -> float:
        """One step on a wide block, as long as the curvature along it allows. The next tries a longer one."""
        size, values, bends = stop - start, self.values[start:stop], self.bends[start:stop]
        point, slopes, block = self.work[0, :size], self.work[1, :size], self.buffer[:size]
        for i in range(size):
            point[i], slopes[i] = values[i], self.form.slope(start + i)
        while True:
            copy(slopes, block)
            self._step(unit, point, block)
            bend, square, curved = bends[0], 0.0, 0.0
            for i in range(size):
                self.move(start + i, block[i])
            for i in range(size):
                square += (block[i] - point[i]) * (block[i] - point[i])
                curved += (block[i] - point[i]) * (self.form.slope(start + i) - slopes[i])
            curved += self.ridge * square
            if not curved > bend * square or bend >= self.limits[unit]:
                if 0.0 < 2 * curved < bend * square:
                    fill(bends, bend / _GROWTH)
                return 0.5 * bend * square
            wanted = 2 * bend if curved < 2 * bend * square else curved / square
            fill(bends, wanted if wanted < self.limits[unit] else self.limits[unit])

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
