"""Sets of coordinates to work on."""

import numpy as np

from proxframe.arrays import Indices
from proxframe.contracts import BlockProx
from proxframe.engine.penalty import Penalty
from proxframe.fusion import lazy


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
    """Turns units into working sets."""

    def __init__(self, penalty: Penalty, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.blocks = penalty.prox if isinstance(penalty.prox, BlockProx) else None
        self.n_units = self.blocks.starts.size - 1 if self.blocks else penalty.size
        self.jointly = not (penalty.prox.separable or self.blocks)  # the set's coordinates make one block

    def working_set(self, units: Indices) -> WorkingSet:
        if not self.blocks:
            return WorkingSet(units, units, np.array([0, units.size]) if self.jointly else None, self.shape)
        first = self.blocks.starts[units]
        sizes = self.blocks.starts[units + 1] - first
        starts = np.concatenate([[0], sizes.cumsum()])
        members = self.blocks.members[np.arange(starts[-1]) + (first - starts[:-1]).repeat(sizes)]
        return WorkingSet(units, members, starts, self.shape)
