"""Different proxes on different features. A list of them nests as pairs: the first prox, and all the rest."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.combinators.as_blocks import as_blocks
from proxframe.contracts import BlockProx, IntegerArray, Prox, SeparableProx, derived
from proxframe.contracts.sized_prox import SizedProx
from proxframe.errors import SpecError
from proxframe.fusion import kernel
from proxframe.maths import require_entries
from proxframe.registry import Spec, as_prox, plugin

_NONE = np.empty(0, np.int64)


def blocks(*parts: tuple[Spec, Any]) -> Prox:
    """The sum of g_b(x[features_b]) over pairs (g_b, features_b). Features that no pair names are unpenalised.

    Features are given as indices, a range, a mask, or a slice with an end. No two blocks may share one.
    """
    if not parts or not all(isinstance(part, tuple | list) and len(part) == 2 for part in parts):
        raise SpecError("blocks takes pairs of a prox and its features, such as blocks(('l1:0.1', [0, 1]), ...)")
    proxes, features = [plugin(spec, "prox") for spec, _ in parts], [_indices(given) for _, given in parts]
    named, counts = np.unique(np.concatenate(features), return_counts=True)
    if counts.max() > 1:
        raise SpecError(f"blocks must not overlap, but feature {named[counts.argmax()]} is named twice")
    pair = as_prox(None)
    for place in reversed(range(len(parts))):
        # A pair sees only the features that the pairs around it have left.
        taken = np.sort(np.concatenate([_NONE, *features[:place]]))
        separable = isinstance(proxes[place], SeparableProx) and isinstance(pair, SeparableProx)
        own = features[place] - taken.searchsorted(features[place])
        pair = (SeparablePair if separable else BlockPair)(first=proxes[place], features=own, rest=pair)
    with contextlib.suppress(SpecError):  # its parts may be meant for several outputs
        return pair.bind((int(named[-1]) + 1, 1))  # ready for a direct call on the shortest x that fits
    return pair


def _indices(given: Any) -> Indices:
    if isinstance(given, slice) and given.stop is not None:
        given = range(given.start or 0, given.stop, given.step or 1)
    found = np.atleast_1d(given)
    found = np.flatnonzero(found) if found.dtype == bool else found
    if found.ndim != 1 or found.size == 0 or found.dtype.kind not in "iu" or found.min() < 0:
        raise SpecError(f"a block's features must be indices from 0, a mask or a slice with an end, not {given!r:.60}")
    return found.astype(np.int64)


@dataclass(frozen=True, kw_only=True)
class Pair(Prox):
    """g(x) = first(x[features]) + rest(the other features, in order)."""

    first: Any
    features: IntegerArray
    rest: Any
    # Once bound: the two proxes as the kernels use them, and the coordinates of each.
    left: Any = derived()
    right: Any = derived()
    own: Indices = derived()
    others: Indices = derived()

    @property
    def label(self) -> str:
        return f"{self.first.label} beside {self.rest.label}"

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.first.convex and self.rest.convex

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return self.first.smooth and self.rest.smooth

    @property
    def has_conjugate(self) -> bool:
        return self.first.has_conjugate and self.rest.has_conjugate

    @property
    def has_subgradient(self) -> bool:
        return self.first.has_subgradient and self.rest.has_subgradient

    @property
    def strong_convexity(self) -> float | Vector:  # type: ignore[override]
        return 0.0 if self.own is None else self._merge(self.left.strong_convexity, self.right.strong_convexity)

    def bind(self, shape: tuple[int, int]) -> Self:
        if self.features.max() >= shape[0]:
            raise SpecError(f"the block of {self.first.label} names a feature that x does not have")
        coordinates = np.arange(math.prod(shape)).reshape(shape)
        own, others = coordinates[self.features], np.delete(coordinates, self.features, axis=0)
        left, right = self.first.bind((len(own), shape[1])), self.rest.bind((len(others), shape[1]))
        return self.replace(left=left, right=right, own=own.ravel(), others=others.ravel())

    def on_factors(self, column_of: Indices, n_columns: int) -> Self:
        def side(prox: Prox, own: Indices) -> Prox:
            columns, renumbered = np.unique(own, return_inverse=True)
            return prox.on_factors(renumbered, columns.size) if columns.size < own.size else prox

        if self.features.max() >= column_of.size:  # `bind` says so
            return self
        own, others = column_of[self.features], np.delete(column_of, self.features)
        return self.replace(first=side(self.first, own), rest=side(self.rest, others))

    def standardised(self, deviations: Vector) -> Self:
        left, right = self.left.standardised(deviations[self.own]), self.right.standardised(deviations[self.others])
        return self.replace(left=left, right=right)

    def pool(self, curvatures: Vector) -> Vector:
        return self._merge(self.left.pool(curvatures[self.own]), self.right.pool(curvatures[self.others]))

    def _merge(self, own: Any, others: Any) -> Vector:
        merged = np.empty(self.own.size + self.others.size)
        merged[self.own], merged[self.others] = own, others
        return merged


@dataclass(frozen=True, kw_only=True)
class SeparablePair(Pair, SizedProx):
    """Both sides are separable."""

    places: Indices = derived()  # each coordinate's number within `first`, or minus one less its number within `rest`

    @property
    def concave_in_size(self) -> bool:  # type: ignore[override]
        return self.first.concave_in_size and self.rest.concave_in_size

    def bind(self, shape: tuple[int, int]) -> Self:
        bound = super().bind(shape)
        places = bound._merge(np.arange(bound.own.size), -1 - np.arange(bound.others.size))
        return bound.replace(places=places.astype(np.int64))

    @kernel(inline=True)
    def value_at(self, x: float, j: int) -> float:
        i = self.places[j]
        return self.left.value_at(x, i) if i >= 0 else self.right.value_at(x, -1 - i)

    @kernel(inline=True)
    def prox_at(self, x: float, step: float, j: int) -> float:
        i = self.places[j]
        return self.left.prox_at(x, step, i) if i >= 0 else self.right.prox_at(x, step, -1 - i)

    @kernel(inline=True)
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        i = self.places[j]
        return self.left.subgradient_at(x, v, i) if i >= 0 else self.right.subgradient_at(x, v, -1 - i)

    @kernel(inline=True)
    def require_size(self, size: int) -> None:
        require_entries(self.places, size)


@dataclass(frozen=True, kw_only=True)
class BlockPair(Pair, BlockProx):
    """The blocks of `first`, and then those of `rest`."""

    unchecked_value = BlockProx.value

    def block_of(self, shape: tuple[int, int]) -> Indices:
        bound, labels = self.bind(shape), np.empty(math.prod(shape), np.int64)
        labels[bound.members] = np.repeat(np.arange(bound.starts.size - 1), np.diff(bound.starts))
        return labels

    def bind(self, shape: tuple[int, int]) -> Self:
        bound = super().bind(shape)
        left, right = as_blocks(bound.left, bound.own.size), as_blocks(bound.right, bound.others.size)
        members = np.concatenate([bound.own[left.members], bound.others[right.members]])
        starts = np.concatenate([left.starts, bound.own.size + right.starts[1:]])
        return bound.replace(left=left, right=right, members=members, starts=starts)

    @kernel(inline=True)
    def in_rest(self, b: int) -> int:
        """Block b's number within `rest`, which is negative for a block of `first`."""
        return b + 1 - self.left.starts.size

    @kernel
    def block_value(self, x: Vector, b: int) -> float:
        return self.left.block_value(x, b) if self.in_rest(b) < 0 else self.right.block_value(x, self.in_rest(b))

    @kernel
    def block_prox(self, x: Vector, step: float, b: int) -> None:
        if self.in_rest(b) < 0:
            self.left.block_prox(x, step, b)
        else:
            self.right.block_prox(x, step, self.in_rest(b))

    @kernel
    def block_subgradient(self, x: Vector, v: Vector, b: int) -> None:
        if self.in_rest(b) < 0:
            self.left.block_subgradient(x, v, b)
        else:
            self.right.block_subgradient(x, v, self.in_rest(b))

    @kernel
    def block_dual_norm(self, v: Vector, b: int) -> float:
        later = self.in_rest(b)
        return self.left.block_dual_norm(v, b) if later < 0 else self.right.block_dual_norm(v, later)

    @kernel
    def block_conjugate(self, v: Vector, b: int) -> float:
        later = self.in_rest(b)
        return self.left.block_conjugate(v, b) if later < 0 else self.right.block_conjugate(v, later)

    @kernel(allocates=True)
    def mark_unbounded(self, out: Vector) -> None:
        own, others = np.zeros(self.own.size), np.zeros(self.others.size)
        self.left.mark_unbounded(own)
        self.right.mark_unbounded(others)
        for i in range(own.size):
            out[self.own[i]] = own[i]
        for i in range(others.size):
            out[self.others[i]] = others[i]

    @kernel
    def value(self, x: Vector) -> float:
        require_entries(self.members, x.size)
        return self.unchecked_value(x)

    @kernel
    def prox(self, x: Vector, step: float) -> None:
        require_entries(self.members, x.size)
        self.scaled_prox(x, step, x[:0])
