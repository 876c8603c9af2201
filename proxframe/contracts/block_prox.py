"""Penalties that are a sum over disjoint blocks of coordinates: g(x) = sum_b g_b(x_b)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.contracts.parameters import derived
from proxframe.contracts.prox import FAR, Prox
from proxframe.errors import SpecError
from proxframe.fusion import kernel


@dataclass(frozen=True)
class BlockProx(Prox):
    """`block_of`, `block_value` and `block_prox` give every method. Kernels see one block, gathered, and its number."""

    required_kernels = ("block_value", "block_prox")
    block_separable = True

    # Block b is the coordinates members[starts[b] : starts[b + 1]].
    members: Indices = derived()
    starts: Indices = derived()

    def block_of(self, shape: tuple[int, int]) -> Indices:
        """A label for each feature, or for each entry of x, features by outputs. Blocks go in the labels' order."""
        raise NotImplementedError

    def block_value(self, x: Vector, b: int) -> float:
        """g_b(x)."""
        raise NotImplementedError

    def block_prox(self, x: Vector, step: float, b: int) -> None:
        """Replace x by argmin_u g_b(u) + |u - x|^2 / (2 step)."""
        raise NotImplementedError

    @kernel(inline=True)
    def block_subgradient(self, x: Vector, v: Vector, b: int) -> None:
        """Optional: `Prox.subgradient` for one block."""

    @kernel(inline=True)
    def block_dual_norm(self, v: Vector, b: int) -> float:
        """Optional: `Prox.dual_norm` for one block."""
        return 0.0

    @kernel(inline=True)
    def block_conjugate(self, v: Vector, b: int) -> float:
        """Optional: `Prox.conjugate` for one block."""
        return 0.0

    @property
    def has_conjugate(self) -> bool:
        return self.provides("block_conjugate") or self.provides("block_dual_norm")

    @property
    def has_subgradient(self) -> bool:
        return self.provides("block_subgradient")

    def bind(self, shape: tuple[int, int]) -> Self:
        labels = np.ravel(self.block_of(shape))
        if labels.size == shape[0]:
            labels = labels.repeat(shape[1])
        elif labels.size != shape[0] * shape[1]:
            raise SpecError(f"block_of of {self.label} gives {labels.size} labels for x of {shape[0]} by {shape[1]}")
        members, begins = labels.argsort(kind="stable"), np.ones(labels.size + 1, bool)
        begins[1:-1] = (ordered := labels[members])[1:] != ordered[:-1]
        starts = begins.nonzero()[0]
        return super().bind(shape).replace(members=members, starts=starts)

    def pool(self, curvatures: Vector) -> Vector:
        sizes, pooled = self.starts[1:] - self.starts[:-1], np.empty_like(curvatures)
        pooled[self.members] = np.repeat(np.add.reduceat(curvatures[self.members], self.starts[:-1]) / sizes, sizes)
        return pooled

    @kernel(inline=True, allocates=True)
    def gather(self, x: Vector, b: int, buffer: Vector) -> Vector:
        """Block b of x, copied into the front of `buffer`."""
        members = self.members[self.starts[b] : self.starts[b + 1]]
        for i in range(members.size):
            buffer[i] = x[np.uint64(members[i])]
        return buffer[: members.size]

    @kernel(inline=True)
    def scatter(self, block: Vector, b: int, x: Vector) -> None:
        members = self.members[self.starts[b] : self.starts[b + 1]]
        for i in range(members.size):
            x[np.uint64(members[i])] = block[i]

    @kernel(allocates=True)
    def value(self, x: Vector) -> float:
        total, buffer = 0.0, np.empty(x.size)
        for b in range(self.starts.size - 1):
            total += self.block_value(self.gather(x, b, buffer), b)
        return total

    @kernel
    def prox(self, x: Vector, step: float) -> None:
        self.scaled_prox(x, step, x[:0])

    @kernel(allocates=True)
    def scaled_prox(self, x: Vector, step: float, scales: Vector) -> None:
        buffer = np.empty(x.size)
        for b in range(self.starts.size - 1):
            block = self.gather(x, b, buffer)
            self.block_prox(block, step * scales[self.members[self.starts[b]]] if scales.size else step, b)
            self.scatter(block, b, x)

    @kernel(allocates=True)
    def subgradient(self, x: Vector, v: Vector) -> None:
        first, second = np.empty(x.size), np.empty(x.size)
        for b in range(self.starts.size - 1):
            block = self.gather(v, b, second)
            self.block_subgradient(self.gather(x, b, first), block, b)
            self.scatter(block, b, v)

    @kernel(allocates=True)
    def dual_norm(self, v: Vector) -> float:
        largest, buffer = 0.0, np.empty(v.size)
        for b in range(self.starts.size - 1):
            norm = self.block_dual_norm(self.gather(v, b, buffer), b)
            largest = norm if norm > largest else largest  # passes over the 0 / 0 of an unpenalised block
        return largest

    @kernel(allocates=True)
    def conjugate(self, v: Vector) -> float:
        total, buffer = 0.0, np.empty(v.size)
        for b in range(self.starts.size - 1):
            total += self.block_conjugate(self.gather(v, b, buffer), b)
        return total

    @kernel(allocates=True)
    def mark_unbounded(self, out: Vector) -> None:
        buffer = np.empty(out.size)
        for b in range(self.starts.size - 1):
            block = self.gather(out, b, buffer)
            for i in range(block.size):
                block[i] = FAR
            free = self.block_value(block, b) < math.sqrt(FAR)
            for i in range(block.size):
                block[i] = free
            self.scatter(block, b, out)
