"""Any prox seen as a sum over blocks: a separable one has a block for each coordinate, any other a single block."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import BlockProx, Prox, SeparableProx
from proxframe.contracts.prox import FAR
from proxframe.fusion import kernel


def as_blocks(bound: Prox, size: int) -> BlockProx:
    """For a prox that is bound to `size` coordinates."""
    if isinstance(bound, BlockProx):
        return bound
    if isinstance(bound, SeparableProx):
        return Singletons(inner=bound, members=np.arange(size), starts=np.arange(size + 1))
    return Whole(inner=bound, members=np.arange(size), starts=np.array([0, size]))


@dataclass(frozen=True, kw_only=True)
class _Adapter(BlockProx):
    inner: Any

    @property
    def strong_convexity(self) -> float | Vector:  # type: ignore[override]
        return self.inner.strong_convexity

    def standardised(self, deviations: Vector) -> Self:
        return self.replace(inner=self.inner.standardised(deviations))

    def pool(self, curvatures: Vector) -> Vector:
        return super().pool(curvatures) if curvatures.size else curvatures

    @kernel
    def mark_unbounded(self, out: Vector) -> None:
        self.inner.mark_unbounded(out)


@dataclass(frozen=True, kw_only=True)
class Whole(_Adapter):
    @kernel
    def block_value(self, x: Vector, b: int) -> float:
        return self.inner.value(x)

    @kernel
    def block_prox(self, x: Vector, step: float, b: int) -> None:
        self.inner.prox(x, step)

    @kernel
    def block_subgradient(self, x: Vector, v: Vector, b: int) -> None:
        self.inner.subgradient(x, v)

    @kernel
    def block_dual_norm(self, v: Vector, b: int) -> float:
        return self.inner.dual_norm(v)

    @kernel
    def block_conjugate(self, v: Vector, b: int) -> float:
        return self.inner.conjugate(v)


@dataclass(frozen=True, kw_only=True)
class Singletons(_Adapter):
    @kernel(inline=True)
    def block_value(self, x: Vector, b: int) -> float:
        return self.inner.value_at(x[0], b)

    @kernel(inline=True)
    def block_prox(self, x: Vector, step: float, b: int) -> None:
        x[0] = self.inner.prox_at(x[0], step, b)

    @kernel(inline=True)
    def block_subgradient(self, x: Vector, v: Vector, b: int) -> None:
        v[0] = self.inner.subgradient_at(x[0], v[0], b)

    @kernel(inline=True)
    def block_dual_norm(self, v: Vector, b: int) -> float:
        return abs(v[0]) * FAR / self.inner.value_at(math.copysign(FAR, v[0]), b) if v[0] else 0.0

    @kernel
    def block_conjugate(self, v: Vector, b: int) -> float:
        value, error, allowed = self.inner.derived_conjugate_at(v[0], 1.0, b)
        return value if error <= allowed else math.inf
