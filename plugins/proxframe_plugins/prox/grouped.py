"""What the penalties on groups of features share."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from proxframe.contracts import Array, BlockProx, Indices, IntegerArray, Prox, Range, SpecError, Vector, derived, kernel
from proxframe.maths import require_entries


@dataclass(frozen=True, kw_only=True)
class Grouped(BlockProx):
    """`groups` is a label for each feature, or a size for runs of consecutive features.

    `weights` has one entry a group, in the order of the labels. With several outputs, a group covers them all.
    """

    groups: Annotated[int, Range(-(2**62), 2**62)] | IntegerArray = 1
    weights: Annotated[Array, Range(0, math.inf, "[)")] | None = None
    width: int = derived(0)  # of the runs, if the groups are runs: they need no gathering, and no `bind` for a flat x

    def __post_init__(self) -> None:
        if isinstance(self.groups, int) and self.groups < 1:
            raise SpecError(f"{self.label}: a group size must be at least 1, not {self.groups}")
        if self.members is not None:
            return
        empty = np.empty(0, np.int64)
        vars(self).update(members=empty, starts=empty, width=self.groups if isinstance(self.groups, int) else 0)
        if np.ndim(self.groups) and np.size(self.groups):
            flat = self.bind((np.size(self.groups), 1))
            vars(self).update(members=flat.members, starts=flat.starts)

    def block_of(self, shape: tuple[int, int]) -> Indices:
        labels = np.arange(shape[0]) // self.groups if isinstance(self.groups, int) else self.groups
        if labels.shape != shape[:1]:
            raise SpecError(f"{self.label}: groups has {labels.size} labels for {shape[0]} features")
        return labels

    def on_factors(self, column_of: Indices, n_columns: int) -> Self:
        """Sizes count columns, and there may be a label for each, so that a factor's levels stay together."""
        labels = np.arange(n_columns) // self.groups if isinstance(self.groups, int) else self.groups
        if labels.shape != (n_columns,) or n_columns == column_of.size:
            return self
        if self.weights is not None and self.weights.size != np.unique(labels).size:  # they are for runs of features
            return self
        bare = self.weights is None and isinstance(self.groups, int) and self.groups == 1
        weights = np.sqrt(np.bincount(column_of)) if bare else self.weights  # or many levels of noise would enter first
        return self.replace(groups=labels[column_of], weights=weights, members=None, starts=None)

    def bind(self, shape: tuple[int, int]) -> Self:
        if isinstance(self.groups, int):
            width, members = min(self.groups, shape[0]) * shape[1], np.arange(shape[0] * shape[1])
            starts = np.minimum(np.arange(0, members.size + width, width), members.size)
            bound = Prox.bind(self, shape).replace(members=members, starts=starts, width=width)
        else:
            bound = super().bind(shape)
        if self.weights is not None and self.weights.shape != (bound.starts.size - 1,):
            raise SpecError(f"{self.label}: weights has {self.weights.size} entries for {bound.starts.size - 1} groups")
        return bound

    gathered_value, gathered_prox = BlockProx.value, BlockProx.scaled_prox
    gathered_dual_norm, gathered_subgradient = BlockProx.dual_norm, BlockProx.subgradient

    @kernel(inline=True)
    def runs(self, x: Vector) -> int:
        """How many runs x holds, or 0 if the groups must be gathered. Checks that x fits."""
        if self.width == 0:
            require_entries(self.members, x.size)
            return 0
        count = (x.size + self.width - 1) // self.width
        require_entries(self.weights, count)
        return count

    @kernel
    def value(self, x: Vector) -> float:
        total = 0.0
        for b in range(self.runs(x)):
            total += self.block_value(x[b * self.width : (b + 1) * self.width], b)
        return total if self.width else self.gathered_value(x)

    @kernel
    def scaled_prox(self, x: Vector, step: float, scales: Vector) -> None:
        for b in range(self.runs(x)):
            self.block_prox(
                x[b * self.width : (b + 1) * self.width], step * scales[b * self.width] if scales.size else step, b
            )
        if not self.width:
            self.gathered_prox(x, step, scales)

    @kernel
    def dual_norm(self, v: Vector) -> float:
        largest = 0.0
        for b in range(self.runs(v)):
            norm = self.block_dual_norm(v[b * self.width : (b + 1) * self.width], b)
            largest = norm if norm > largest else largest
        return largest if self.width else self.gathered_dual_norm(v)

    @kernel
    def subgradient(self, x: Vector, v: Vector) -> None:
        for b in range(self.runs(x)):
            self.block_subgradient(
                x[b * self.width : (b + 1) * self.width], v[b * self.width : (b + 1) * self.width], b
            )
        if not self.width:
            self.gathered_subgradient(x, v)
