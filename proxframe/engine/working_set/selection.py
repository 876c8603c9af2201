"""Which coordinates to work on: the support, and those closest to joining it."""

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.contracts import BlockProx
from proxframe.engine.penalty import Penalty
from proxframe.fusion import lazy

# A unit is a candidate if it would move under a gradient this many times larger.
_REACH = 1.25


class WorkingSet:
    """Units of x that are free to move. A unit is a block of a block-separable prox, or else one coordinate."""

    def __init__(self, units: Indices, coordinates: Indices, starts: Indices | None, outputs: int) -> None:
        self.units, self.coordinates, self.starts, self.outputs = units, coordinates, starts, outputs

    @lazy
    def layout(self) -> tuple[Indices, Indices]:
        """The features that it touches, in order of first appearance, and each coordinate's place among them."""
        if self.outputs == 1:
            return self.coordinates, np.arange(self.coordinates.size)
        features, first, inverse = np.unique(self.coordinates // self.outputs, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return features[order], np.argsort(order)[inverse]


class Selector:
    def __init__(self, penalty: Penalty, outputs: int) -> None:
        self.penalty, self.outputs = penalty, outputs
        self.blocks = penalty.prox if isinstance(penalty.prox, BlockProx) else None
        self.n_units = self.blocks.starts.size - 1 if self.blocks else penalty.size
        self._probe = np.empty(penalty.scales.size)

    def working_set(self, units: Indices) -> WorkingSet:
        if not self.blocks:
            return WorkingSet(units, units, None, self.outputs)
        first = self.blocks.starts[units]
        sizes = self.blocks.starts[units + 1] - first
        starts = np.concatenate([[0], sizes.cumsum()])
        members = self.blocks.members[np.arange(starts[-1]) + np.repeat(first - starts[:-1], sizes)]
        return WorkingSet(units, members, starts, self.outputs)

    def per_unit(self, values: NDArray) -> NDArray:
        """The sum over each unit of a vector over the coordinates."""
        own = values[: self.penalty.size]
        return np.add.reduceat(own[self.blocks.members], self.blocks.starts[:-1]) if self.blocks else own

    def moving(self, point: Vector) -> Indices:
        """The units that are not zero in `point`."""
        return self.per_unit(point != 0).nonzero()[0]

    def candidates(self, x: Vector, gradient: Vector, taken: Indices, count: int, zeros: NDArray | None) -> Indices:
        """Up to `count` units outside `taken` and `zeros`, by how far a prox-gradient step would move them."""
        probe, scales = self._probe, self.penalty.scales
        self.penalty.step(x, _REACH * gradient, 1.0, probe)
        eligible = self.per_unit(probe != 0)
        eligible[taken] = False
        if zeros is not None:
            eligible[zeros] = False
        found = eligible.nonzero()[0]
        if found.size <= count:
            return found
        scores = self.per_unit(probe * probe / scales)[found] if self.blocks else probe[found] ** 2 / scales[found]
        return found[scores.argpartition(-count)[-count:]]
