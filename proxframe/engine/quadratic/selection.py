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

    def __init__(self, units: Indices, coordinates: Indices, starts: Indices | None, shape: tuple[int, int]) -> None:
        self.units, self.coordinates, self.starts, self.outputs = units, coordinates, starts, shape[1]
        features = coordinates
        if self.outputs > 1:
            features, first, inverse = np.unique(coordinates // shape[1], return_index=True, return_inverse=True)
            order = first.argsort()
            features, self.positions = features[order], order.argsort()[inverse]
        self.n_features = features.size
        whole = features.size == shape[0] and (features[1:] > features[:-1]).all()
        # Those that it touches, in order of first appearance; None for all, in their own order.
        self.features = None if whole else features

    @lazy
    def positions(self) -> Indices:
        """Each coordinate's place among the features."""
        return np.arange(self.coordinates.size)

    @lazy
    def output_of(self) -> Indices:
        return self.coordinates % self.outputs


class Selector:
    def __init__(self, penalty: Penalty, shape: tuple[int, int]) -> None:
        self.penalty, self.shape = penalty, shape
        self.blocks = penalty.prox if isinstance(penalty.prox, BlockProx) else None
        self.n_units = self.blocks.starts.size - 1 if self.blocks else penalty.size
        self.jointly = not (penalty.prox.separable or self.blocks)  # the set's coordinates make one block
        self._probe = np.empty(penalty.scales.size)

    def working_set(self, units: Indices) -> WorkingSet:
        if not self.blocks:
            return WorkingSet(units, units, np.array([0, units.size]) if self.jointly else None, self.shape)
        first = self.blocks.starts[units]
        sizes = self.blocks.starts[units + 1] - first
        starts = np.concatenate([[0], sizes.cumsum()])
        members = self.blocks.members[np.arange(starts[-1]) + (first - starts[:-1]).repeat(sizes)]
        return WorkingSet(units, members, starts, self.shape)

    def per_unit(self, values: NDArray) -> NDArray:
        """The sum over each unit of a vector over the coordinates."""
        own = values[: self.penalty.size]
        if not self.blocks:
            return own
        return (np.logical_or if own.dtype == bool else np.add).reduceat(
            own[self.blocks.members], self.blocks.starts[:-1]
        )

    def candidates(self, x: Vector, gradient: Vector, barred: list[NDArray], count: int) -> Indices:
        """Up to `count` units that are not `barred`, by how far a prox-gradient step would move them."""
        probe, scales = self._probe, self.penalty.scales
        self.penalty.step(x, _REACH * gradient, 1.0, probe)
        eligible = self.per_unit(probe != 0)
        for units in barred:
            eligible[units] = False
        found = eligible.nonzero()[0]
        if found.size <= count:
            return found
        scores = self.per_unit(probe * probe / scales)[found] if self.blocks else probe[found] ** 2 / scales[found]
        return found[scores.argpartition(-count)[-count:]]
