"""Stand-ins for a prox, whose kernels are links.

A loop that calls the prox once for a vector or a block loses nothing by them. It then compiles once, and not again
for each prox.
"""

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.contracts import BlockProx, Prox
from proxframe.fusion import Link, Record, kernel

_EVERYWHERE = np.empty(0, np.int64)


class _Vectors(Record):
    prox: Prox
    places: Indices

    @kernel
    def value(self, x: Vector) -> float:
        prox, places, total = self.prox, self.places, 0.0
        if hasattr(prox, "prox_at") and places.size:
            for j in range(places.size):
                total += prox.value_at(x[j], places[j])  # type: ignore[attr-defined]
            return total
        return np.float64(prox.value(x))

    @kernel
    def scaled_prox(self, x: Vector, step: float, scales: Vector) -> None:
        prox, places = self.prox, self.places
        if hasattr(prox, "prox_at") and places.size:
            for j in range(places.size):
                x[j] = prox.prox_at(x[j], step * scales[j], places[j])
        else:
            prox.scaled_prox(x, step, scales)

    @kernel
    def subgradient(self, x: Vector, v: Vector) -> None:
        self.prox.subgradient(x, v)


class LinkedProx(Record):
    value: Link[[Vector], float]
    scaled_prox: Link[[Vector, float, Vector], None]
    subgradient: Link[[Vector, Vector], None]

    @classmethod
    def of(cls, prox: Prox, places: Indices | None = None) -> LinkedProx:
        """A separable prox may be taken on only these `places`, and then has no `subgradient`."""
        own = _Vectors(prox=prox, places=_EVERYWHERE if places is None else places)
        return cls(value=Link(own.value), scaled_prox=Link(own.scaled_prox), subgradient=Link(own.subgradient))


class _Blocks(Record):
    prox: BlockProx

    @kernel
    def block_value(self, x: Vector, b: int) -> float:
        return np.float64(self.prox.block_value(x, b))

    @kernel
    def block_prox(self, x: Vector, step: float, b: int) -> None:
        self.prox.block_prox(x, step, b)


class LinkedBlocks(Record):
    block_value: Link[[Vector, int], float]
    block_prox: Link[[Vector, float, int], None]

    @classmethod
    def of(cls, prox: BlockProx) -> LinkedBlocks:
        own = _Blocks(prox=prox)
        return cls(block_value=Link(own.block_value), block_prox=Link(own.block_prox))
