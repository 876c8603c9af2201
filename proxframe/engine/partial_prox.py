"""The prox of g on some coordinates, with the rest held at zero, and its Jacobian by differences."""

import math

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.engine.penalty import Penalty
from proxframe.fusion import Link, Record, kernel
from proxframe.matrix.vectors import copy

_NUDGE = 1e-7  # of a unit's largest entry


class PartialProx(Record):
    """Its vectors hold these `places`. g couples only entries of one unit, which runs from one start to the next."""

    step: Link[[Vector, Vector, float, Vector], float]
    places: Indices
    starts: Indices
    scales: Vector  # the steps of all the coordinates, which may be changed by whole units
    whole: Table  # an argument, a gradient of zeros and a result
    work: Table

    @classmethod
    def of(cls, penalty: Penalty, places: Indices, starts: Indices) -> PartialProx:
        bare = penalty.without_ridge()
        whole, work = np.zeros((3, bare.scales.size)), np.empty((4, places.size))
        return cls(step=Link(bare.step), places=places, starts=starts, scales=bare.scales, whole=whole, work=work)

    @kernel
    def apply(self, v: Vector, length: float, out: Vector) -> None:
        places, argument, result = self.places, self.whole[0], self.whole[2]
        for t in range(v.size):
            argument[places[t]] = v[t]
        self.step(argument, self.whole[1], length, result)
        for t in range(v.size):
            out[t] = result[places[t]]

    @kernel(reorders=False)
    def complement(self, v: Vector, length: float, out: Table) -> None:
        """I - J, from nudges away from zero. Column i is for entry i of every unit."""
        starts, base, moved, landed, nudges = self.starts, self.work[0], self.work[1], self.work[2], self.work[3]
        self.apply(v, length, base)
        for unit in range(starts.size - 1):
            largest = 0.0
            for value in v[starts[unit] : starts[unit + 1]]:
                largest = abs(value) if abs(value) > largest else largest
            nudges[unit] = _NUDGE * largest + 1e-150
        for i in range(out.shape[1]):
            copy(v, moved)
            for unit in range(starts.size - 1):
                t = starts[unit] + i
                if t < starts[unit + 1]:
                    moved[t] += math.copysign(nudges[unit], v[t])
            self.apply(moved, length, landed)
            for unit in range(starts.size - 1):
                start, stop = starts[unit], starts[unit + 1]
                for t in range(start, stop if start + i < stop else start):
                    out[t, i] = ((moved[t] - v[t]) - (landed[t] - base[t])) / math.copysign(nudges[unit], v[start + i])
