"""A prox under a change of variable: alpha * g(stretch * (x - by)). It is as separable as g is."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from proxframe.arrays import EPSILON, Indices, Vector
from proxframe.contracts import BlockProx, PerFeature, Positive, Prox, SeparableProx
from proxframe.contracts.sized_prox import SizedProx
from proxframe.errors import SpecError
from proxframe.fusion import kernel
from proxframe.maths import clip, entry, require_entries
from proxframe.registry import Spec, plugin

# With so short a step, a prox only projects on its domain.
_TINY_STEP = 1e-300


def shift(prox: Spec, by: Any) -> Prox:
    """g(x - by), where `by` is a number or has an entry for each feature."""
    return _transformed(prox, by=by)


def scale(prox: Spec, alpha: float = 1.0, stretch: float = 1.0) -> Prox:
    """alpha * g(stretch * x), for a positive `alpha` and a non-zero `stretch`."""
    return _transformed(prox, alpha=alpha, stretch=stretch)


def _transformed(spec: Spec, **change: Any) -> Prox:
    inner = plugin(spec, "prox")
    if isinstance(inner, SeparableProx):
        return SeparableTransformed(inner=inner, **change)
    return (BlockTransformed if isinstance(inner, BlockProx) else Transformed)(inner=inner, **change)


@dataclass(frozen=True, kw_only=True)
class Transformed(Prox):
    """g(x) = alpha * inner(stretch * (x - by))."""

    inner: Any
    alpha: Positive = 1.0
    stretch: float = 1.0
    by: PerFeature = 0.0

    def __post_init__(self) -> None:
        if self.stretch == 0:
            raise SpecError(f"{self.label}: stretch must not be zero")

    @property
    def label(self) -> str:
        return f"the shifted or scaled {self.inner.label}"

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.inner.convex

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return self.inner.smooth

    @property
    def sparsifying(self) -> bool:  # type: ignore[override]
        return self.inner.sparsifying and not np.any(self.by)

    @property
    def strong_convexity(self) -> float | Vector:  # type: ignore[override]
        return self.alpha * self.stretch**2 * self.inner.strong_convexity

    @property
    def has_conjugate(self) -> bool:
        return self.inner.has_conjugate

    @property
    def has_subgradient(self) -> bool:
        return self.inner.has_subgradient

    def bind(self, shape: tuple[int, int]) -> Self:
        return Prox.bind(self, shape).replace(inner=self.inner.bind(shape))

    def on_factors(self, column_of: Indices, n_columns: int) -> Self:
        return Prox.on_factors(self, column_of, n_columns).replace(inner=self.inner.on_factors(column_of, n_columns))

    def standardised(self, deviations: Vector) -> Self:
        return self.replace(inner=self.inner.standardised(deviations), by=self.by * deviations)

    def pool(self, curvatures: Vector) -> Vector:
        return self.inner.pool(curvatures)

    @kernel(inline=True, reorders=False)
    def inward(self, x: float, j: int) -> float:
        return self.stretch * (x - entry(self.by, j, 0.0))

    @kernel(inline=True, reorders=False)
    def outward(self, u: float, j: int) -> float:
        return u / self.stretch + entry(self.by, j, 0.0)

    @kernel(inline=True)
    def rounding(self, x: float, j: int) -> float:
        """How far `inward` may land from the point that `outward` started from, and so outside a constraint."""
        return 4.0 * EPSILON * abs(self.stretch) * (abs(x) + abs(entry(self.by, j, 0.0)))

    @kernel(allocates=True)
    def inward_copy(self, x: Vector) -> Vector:
        require_entries(self.by, x.size)
        u = np.empty(x.size)
        for j in range(x.size):
            u[j] = self.inward(x[j], j)
        return u

    @kernel(allocates=True)
    def inner_slopes(self, v: Vector) -> Vector:
        slopes = np.empty(v.size)
        for j in range(v.size):
            slopes[j] = v[j] / (self.alpha * self.stretch)
        return slopes

    @kernel(allocates=True)
    def value(self, x: Vector) -> float:
        u = self.inward_copy(x)
        value = self.inner.value(u)
        if value == math.inf:
            self.inner.prox(u, _TINY_STEP)
            moved, allowed = 0.0, 0.0
            for j in range(x.size):
                moved, allowed = moved + (u[j] - self.inward(x[j], j)) ** 2, allowed + self.rounding(x[j], j) ** 2
            value = self.inner.value(u) if moved <= allowed else math.inf
        return self.alpha * value

    @kernel(allocates=True)
    def prox(self, x: Vector, step: float) -> None:
        u = self.inward_copy(x)
        self.inner.prox(u, step * self.alpha * self.stretch**2)
        for j in range(x.size):
            x[j] = self.outward(u[j], j)

    @kernel(allocates=True)
    def scaled_prox(self, x: Vector, step: float, scales: Vector) -> None:
        u = self.inward_copy(x)
        self.inner.scaled_prox(u, step * self.alpha * self.stretch**2, scales)
        for j in range(x.size):
            x[j] = self.outward(u[j], j)

    @kernel(allocates=True)
    def subgradient(self, x: Vector, v: Vector) -> None:
        slopes = self.inner_slopes(v)
        self.inner.subgradient(self.inward_copy(x), slopes)
        for j in range(v.size):
            v[j] = self.alpha * self.stretch * slopes[j]

    @kernel(allocates=True)
    def dual_norm(self, v: Vector) -> float:
        return self.inner.dual_norm(self.inner_slopes(v))

    @kernel(allocates=True)
    def conjugate(self, v: Vector) -> float:
        require_entries(self.by, v.size)
        total = self.alpha * self.inner.conjugate(self.inner_slopes(v))
        for j in range(v.size):
            total += v[j] * entry(self.by, j, 0.0)
        return total

    @kernel
    def mark_unbounded(self, out: Vector) -> None:
        self.inner.mark_unbounded(out)


@dataclass(frozen=True, kw_only=True)
class SeparableTransformed(SizedProx, Transformed):
    """The same, a coordinate at a time."""

    has_subgradient = Transformed.has_subgradient

    @property
    def concave_in_size(self) -> bool:  # type: ignore[override]
        return self.inner.concave_in_size and not np.any(self.by)

    @kernel(inline=True)
    def require_size(self, size: int) -> None:
        require_entries(self.by, size)
        if hasattr(self.inner, "require_size"):
            self.inner.require_size(size)

    @kernel(inline=True)
    def value_at(self, x: float, j: int) -> float:
        u = self.inward(x, j)
        value = self.inner.value_at(u, j)
        if value == math.inf:
            inside = self.inner.prox_at(u, _TINY_STEP, j)
            value = self.inner.value_at(inside, j) if abs(inside - u) <= self.rounding(x, j) else math.inf
        return self.alpha * value

    @kernel(inline=True, reorders=False)
    def prox_at(self, x: float, step: float, j: int) -> float:
        u = self.inward(x, j)
        moved = self.inner.prox_at(u, step * self.alpha * self.stretch**2, j)
        return x if moved == u else self.outward(moved, j)

    @kernel(inline=True, reorders=False)
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        """Rounding may have moved x off a kink or a bound, so both sides of it count."""
        u, reach, gain = self.inward(x, j), self.rounding(x, j), self.alpha * self.stretch
        below = self.inner.subgradient_at(u - reach, v / gain, j)
        here = self.inner.subgradient_at(u, v / gain, j)
        above = self.inner.subgradient_at(u + reach, v / gain, j)
        return clip(v, min(gain * below, gain * here, gain * above), max(gain * below, gain * here, gain * above))


@dataclass(frozen=True, kw_only=True)
class BlockTransformed(Transformed, BlockProx):
    """The same, a block at a time."""

    def block_of(self, shape: tuple[int, int]) -> Indices:
        return self.inner.block_of(shape)

    def bind(self, shape: tuple[int, int]) -> Self:
        bound = super().bind(shape)
        return bound.replace(members=bound.inner.members, starts=bound.inner.starts)

    @kernel(allocates=True)
    def inward_block(self, x: Vector, b: int) -> Vector:
        u = np.empty(x.size)
        for i in range(x.size):
            u[i] = self.inward(x[i], self.members[self.starts[b] + i])
        return u

    @kernel(allocates=True)
    def block_value(self, x: Vector, b: int) -> float:
        u = self.inward_block(x, b)
        value = self.inner.block_value(u, b)
        if value == math.inf:
            self.inner.block_prox(u, _TINY_STEP, b)
            moved, allowed = 0.0, 0.0
            for i in range(x.size):
                j = self.members[self.starts[b] + i]
                moved, allowed = moved + (u[i] - self.inward(x[i], j)) ** 2, allowed + self.rounding(x[i], j) ** 2
            value = self.inner.block_value(u, b) if moved <= allowed else math.inf
        return self.alpha * value

    @kernel(allocates=True)
    def block_prox(self, x: Vector, step: float, b: int) -> None:
        u = self.inward_block(x, b)
        self.inner.block_prox(u, step * self.alpha * self.stretch**2, b)
        for i in range(x.size):
            x[i] = self.outward(u[i], self.members[self.starts[b] + i])

    @kernel(allocates=True)
    def block_subgradient(self, x: Vector, v: Vector, b: int) -> None:
        slopes = self.inner_slopes(v)
        self.inner.block_subgradient(self.inward_block(x, b), slopes, b)
        for i in range(v.size):
            v[i] = self.alpha * self.stretch * slopes[i]

    @kernel(allocates=True)
    def block_dual_norm(self, v: Vector, b: int) -> float:
        return self.inner.block_dual_norm(self.inner_slopes(v), b)

    @kernel(allocates=True)
    def block_conjugate(self, v: Vector, b: int) -> float:
        total = self.alpha * self.inner.block_conjugate(self.inner_slopes(v), b)
        for i in range(v.size):
            total += v[i] * entry(self.by, self.members[self.starts[b] + i], 0.0)
        return total
