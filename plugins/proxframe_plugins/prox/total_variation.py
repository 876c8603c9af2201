from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from proxframe.contracts import Indices, NonNegative, Prox, Vector, derived, kernel
from proxframe.maths import clip
from proxframe_plugins.prox.norms import mark_all, ratio


@kernel(allocates=True, reorders=False)
def _denoise(x: Vector, strength: float) -> None:
    """Replace x by the prox of strength * sum |x_{j+1} - x_j|, by Johnson's dynamic programme: O(n) at worst.

    The derivative of the best cost so far, as a function of the latest entry, is piecewise linear. A step clips
    it to [-strength, strength], which removes knots at both ends and adds one at each, and then adds a line.
    """
    n = x.size
    if n < 2 or strength == 0.0:
        return
    mean, excess, needed = 0.0, 0.0, 0.0
    for j in range(n):
        mean += x[j] / n
    for j in range(n):
        excess += x[j] - mean
        needed = max(needed, abs(excess))
    if strength >= needed:  # the answer is flat, and a huge strength would swamp the entries below
        for j in range(n):
            x[j] = mean
        return
    knots = np.empty((2 * n + 2, 3))  # the place of each, and the changes in slope and in offset there
    floors, first, last, limit = np.empty(n), n + 1, n, 0.0
    for j in range(n):
        value = x[j] - mean
        slope, offset, level = 1.0, -value - limit, -strength if j < n - 1 else 0.0
        while first <= last and slope * knots[first, 0] + offset <= level:
            slope, offset, first = slope + knots[first, 1], offset + knots[first, 2], first + 1
        floors[j] = (level - offset) / slope
        top_slope, top_offset = 1.0, limit - value
        while first <= last and top_slope * knots[last, 0] + top_offset >= strength:
            top_slope, top_offset, last = top_slope - knots[last, 1], top_offset - knots[last, 2], last - 1
        x[j] = (strength - top_offset) / top_slope  # the ceiling
        first, last, limit = first - 1, last + 1, strength
        knots[first, 0], knots[first, 1], knots[first, 2] = floors[j], slope, offset + strength
        knots[last, 0], knots[last, 1], knots[last, 2] = x[j], -top_slope, strength - top_offset
    best = floors[n - 1]
    x[n - 1] = best + mean
    for j in range(n - 2, -1, -1):
        best = clip(best, floors[j], x[j])
        x[j] = best + mean


@dataclass(frozen=True)
class Ordered(Prox):
    """A penalty on the differences between neighbouring features, for each output on its own."""

    outputs: int = derived(1)

    def bind(self, shape: tuple[int, int]) -> Self:
        return self.replace(outputs=shape[1])

    @kernel
    def variation(self, x: Vector) -> float:
        total, later = 0.0, x[self.outputs :]
        for j in range(later.size):
            total += abs(later[j] - x[j])
        return total

    @kernel(allocates=True)
    def flatten(self, x: Vector, strength: float) -> None:
        """The prox of strength * variation."""
        outputs = self.outputs
        column = x if outputs == 1 else np.empty(x.size // outputs)
        for c in range(outputs):
            for j in range(column.size if outputs > 1 else 0):
                column[j] = x[j * outputs + c]
            _denoise(column, strength)
            for j in range(column.size if outputs > 1 else 0):
                x[j * outputs + c] = column[j]


@dataclass(frozen=True)
class TotalVariation(Ordered):
    """g(x) = alpha * sum |x_{j+1} - x_j|, along the features. For an image, see `composite` in `minimize`."""

    name = "total-variation"
    alpha: NonNegative = 1.0

    @njit
    def value(self, x: Vector) -> float:
        return self.alpha * self.variation(x)

    @njit
    def prox(self, x: Vector, step: float) -> None:
        self.flatten(x, step * self.alpha)

    @kernel(reorders=False)
    def dual_norm(self, v: Vector) -> float:
        """v.x is a sum of the differences of x, each times a running sum of v."""
        largest, outputs = 0.0, self.outputs
        for c in range(outputs):
            running = 0.0
            for j in range(c, v.size - outputs, outputs):
                running += v[j]
                largest = abs(running) if abs(running) > largest else largest
        return ratio(largest, self.alpha)

    def flat_groups(self, size: int) -> Indices | None:
        return np.arange(size) % self.outputs if self.alpha else None

    @njit
    def mark_unbounded(self, out: Vector) -> None:
        mark_all(out, True)
