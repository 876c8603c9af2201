"""What the penalties on groups of features share."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from proxframe.contracts import Array, BlockProx, Indices, IntegerArray, Range, SpecError, Vector, kernel


@kernel(inline=True)
def norm(x: Vector) -> float:
    """The Euclidean norm."""
    total = 0.0
    for i in range(x.size):
        total += x[i] * x[i]
    return math.sqrt(total)


@kernel(inline=True)
def shrink_norm(x: Vector, threshold: float) -> None:
    """Shorten x by `threshold`, stopping at zero: the prox of the Euclidean norm."""
    length = norm(x)
    factor = 1.0 - threshold / length if length > threshold else 0.0
    for i in range(x.size):
        x[i] = factor * x[i] + 0.0  # adding zero turns -0 into 0


@dataclass(frozen=True, kw_only=True)
class Grouped(BlockProx):
    """`groups` is a label for each feature, or a size for runs of consecutive features.

    `weights` has one entry a group, in the order of the labels. With several outputs, a group covers them all.
    """

    groups: Annotated[int, Range(-(2**62), 2**62)] | IntegerArray = 1
    weights: Annotated[Array, Range(0, math.inf, "[)")] | None = None

    def block_of(self, shape: tuple[int, int]) -> Indices:
        if isinstance(self.groups, int):
            if self.groups < 1:
                raise SpecError(f"{self.label}: a group size must be at least 1, not {self.groups}")
            return np.repeat(np.arange(shape[0]) // self.groups, shape[1])
        if self.groups.shape != shape[:1]:
            raise SpecError(f"{self.label}: groups has {self.groups.size} labels for {shape[0]} features")
        return np.repeat(self.groups, shape[1])

    def bind(self, shape: tuple[int, int]) -> Self:
        bound = super().bind(shape)
        if self.weights is not None and self.weights.shape != (bound.starts.size - 1,):
            raise SpecError(f"{self.label}: weights has {self.weights.size} entries for {bound.starts.size - 1} groups")
        return bound
