"""Which units to work on: the support, and those closest to joining it."""

import math

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.penalty import Penalty
from proxframe.engine.quadratic.selection import Selector
from proxframe.fusion import Given, Link, Record, kernel

_FAINTEST = 1e-300
# Positive doubles are in the order of their bits, read as whole numbers.
_OCTAVE, _INFINITY = 2**52, 2047 * 2**52
NO_UNITS = _NO_BLOCKS = np.empty(0, np.int64)


class Ranking(Record):
    prox_step: Link[[Vector, Vector, float, Vector], float]
    scales: Vector
    starts: Indices  # of a block prox, or empty
    members: Indices
    pull: Vector
    probe: Vector
    scores: Vector  # for each unit: infinite on the support, and 0 unless it is a candidate
    bits: Indices  # the same memory
    reach: Given[float] = 1.25  # a unit is a candidate if it would move under a gradient this many times larger

    @classmethod
    def of(cls, penalty: Penalty, selector: Selector) -> Ranking:
        blocks, (pull, probe) = selector.blocks, np.empty((2, penalty.scales.size))
        scores = np.empty(selector.n_units) if blocks else probe[: penalty.size]
        return cls(
            prox_step=Link(penalty.step),
            scales=penalty.scales,
            starts=blocks.starts if blocks else _NO_BLOCKS,
            members=blocks.members if blocks else _NO_BLOCKS,
            pull=pull,
            probe=probe,
            scores=scores,
            bits=scores.view(np.int64),
        )

    @kernel
    def missing(self, stepped: Vector, units: Indices) -> int:
        """How many units, other than these, a prox-gradient step to `stepped` has made non-zero."""
        probe, scores = self.probe, self.scores
        for j in range(probe.size):
            probe[j] = abs(stepped[j])
        self._sum_blocks()
        count = self._count_above(0)
        for unit in units:
            count -= scores[unit] > 0.0
        return count

    @kernel
    def score(self, x: Vector, gradient: Vector, stepped: Vector, kept: Indices) -> int:
        """By how far a longer step would move each unit. Returns the size of the support.

        Those that the plain step to `stepped` moves come before all others, and `kept` ones score at least faintly.
        """
        pull, probe, scales, scores = self.pull, self.probe, self.scales, self.scores
        for j in range(x.size):
            pull[j] = self.reach * gradient[j]
        self.prox_step(x, pull, 1.0, probe)
        for j in range(x.size):
            gain = probe[j] * (probe[j] / scales[j]) * (1.0 if stepped[j] != 0.0 else 1e-30)
            probe[j] = math.inf if x[j] != 0.0 else gain + 2 * _FAINTEST if abs(probe[j]) > 0.0 else 0.0
        self._sum_blocks()
        for unit in kept:
            scores[unit] += _FAINTEST
        return self._count_above(_INFINITY - 1)

    @kernel
    def choose(self, out: Indices) -> int:
        """Fill `out`, in rising order, with about the best units that have a score. Returns how many there are."""
        bits, room, low, high, stride = self.bits, out.size, 0, 0, 2 * _OCTAVE
        for unit in range(bits.size):
            high = bits[unit] if high < bits[unit] < _INFINITY else high
        # Bisect until all above `high` fit, and those above `low` overflow by a little at most.
        sure, possible = self._count_above(high), self._count_above(low)
        while possible > room > sure and 8 * (possible - sure) > room and high - low > 1:
            middle = high - (stride if stride < (high - low) >> 1 else (high - low) >> 1)
            count = self._count_above(middle)
            if count > room:
                low, possible = middle, count
            else:
                high, sure, stride = middle, count, 2 * (high - middle)
        spare, taken = room - sure, 0
        for unit in range(bits.size):
            if bits[unit] > low and (bits[unit] > high or spare > 0) and taken < room:
                out[taken], taken, spare = unit, taken + 1, spare - (bits[unit] <= high)
        return taken

    @kernel
    def _count_above(self, least: int) -> int:
        bits, count = self.bits, 0
        for unit in range(bits.size):
            count += bits[unit] > least
        return count

    @kernel
    def _sum_blocks(self) -> None:
        probe, starts = self.probe, self.starts
        for unit in range(starts.size - 1):
            total = 0.0
            for j in self.members[starts[unit] : starts[unit + 1]]:
                total += probe[j]
            self.scores[unit] = total
