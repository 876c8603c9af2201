import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from proxframe.contracts import Array, Fraction, Indices, NonNegative, Prox, Range, SpecError, Vector, derived, kernel
from proxframe_plugins.prox.norms import largest_magnitude, mark_all
from proxframe_plugins.prox.selection import sort_descending


@kernel(allocates=True)
def _normal_quantiles(size: int, q: float) -> Vector:
    """Phi^-1(1 - q i / (2 size)) for i = 1 to size, each by Halley's method from its neighbour."""
    out, z = np.empty(size), math.sqrt(-2.0 * math.log(q)) / 2.0
    for i in range(size, 0, -1):
        for _ in range(100):
            tail = math.erfc(z * math.sqrt(0.5))
            mills = tail * math.exp(0.5 * z * z) * math.sqrt(0.5 * math.pi)
            newton = mills * math.log(tail * size / (q * i))
            z += newton / (1.0 + 0.5 * newton * (1.0 / mills - z))
            if abs(newton) < 1e-5:
                break
        out[i - 1] = z
    return out


@kernel(allocates=True)
def _leaders(x: Vector, weights: Vector, scale: float) -> tuple[Vector, Indices]:
    """The largest magnitudes, sorted, and their places: at least up to the last rank k with |x|_(k) > scale w_k.

    With m entries left, that rank is at most m, so an entry below scale * w_m can go too.
    """
    sizes, places, count, floor = np.empty(x.size), np.empty(x.size, np.int64), 0, scale * weights[x.size - 1]
    for j in range(x.size):
        sizes[np.uint64(count)], places[np.uint64(count)] = abs(x[j]), j
        count += not abs(x[j]) <= floor
    while count:
        before, count, floor = count, 0, scale * weights[count - 1]
        for i in range(before):
            size = sizes[i]
            sizes[np.uint64(count)], places[np.uint64(count)] = size, places[i]
            count += not size <= floor
        if 16 * count > 15 * before:
            break
    sort_descending(sizes[:count], places[:count])
    return sizes[:count], places[:count]


@dataclass(frozen=True)
class Slope(Prox):
    """g(x) = alpha * sum_i w_i |x|_(i), with the magnitudes in falling order: the sorted l1 norm.

    The `weights` must not rise. They default to Benjamini and Hochberg's, w_i = Phi^-1(1 - q i / (2 p)) for p
    coefficients, which aim at a false discovery rate of q.
    """

    name = "slope"
    sparsifying = True
    alpha: NonNegative = 1.0
    q: Fraction = 0.1
    weights: Annotated[Array, Range(0, math.inf, "[)")] | None = None
    sequence: Vector = derived()  # the weights in use; empty until the number of coefficients is known

    def __post_init__(self) -> None:
        if self.weights is not None:
            if self.weights.ndim != 1 or self.weights.size == 0 or (np.diff(self.weights) > 0).any():
                raise SpecError(f"{self.label}: weights must be a list of numbers that never rises")
            vars(self)["sequence"] = self.weights
        elif self.sequence is None:
            vars(self)["sequence"] = np.empty(0)

    def bind(self, shape: tuple[int, int]) -> Self:
        size = math.prod(shape)
        if self.weights is None:
            return self.replace(sequence=_normal_quantiles(size, self.q))
        if self.weights.size != size:
            raise SpecError(f"{self.label}: weights has {self.weights.size} entries for {size} coefficients")
        return self

    @kernel(allocates=True)
    def weights_for(self, x: Vector) -> Vector:
        """A short x stands for one that is padded with zeros."""
        if x.size == 0 or 0 < self.sequence.size < x.size:
            raise SpecError("x is empty, or has more entries than 'slope' has weights")
        return self.sequence if self.sequence.size else _normal_quantiles(x.size, self.q)

    @kernel(allocates=True)
    def value(self, x: Vector) -> float:
        weights, total = self.weights_for(x), 0.0
        sizes, _ = _leaders(x, weights, 0.0)
        for i in range(sizes.size):
            total += weights[i] * sizes[i]
        return self.alpha * total

    @kernel(allocates=True, reorders=False)
    def prox(self, x: Vector, step: float) -> None:
        weights, scale = self.weights_for(x), step * self.alpha
        sizes, places = _leaders(x, weights, scale)
        # Pool adjacent violators: a stack of runs whose means of |x| - scale * w fall.
        sums, lengths, runs = np.empty(sizes.size), np.empty(sizes.size, np.int64), 0
        for i in range(sizes.size):
            total, length = sizes[i] - scale * weights[i], 1
            while runs and sums[runs - 1] * length <= total * lengths[runs - 1]:
                runs -= 1
                total, length = total + sums[runs], length + lengths[runs]
            sums[runs], lengths[runs] = total, length
            runs += 1
        first = 0
        for run in range(runs):
            mean = 0.0 if sums[run] <= 0.0 else sums[run] / lengths[run]
            for i in range(first, first + lengths[run]):
                sizes[i] = math.copysign(mean, x[places[i]]) + 0.0
            first += lengths[run]
        for j in range(x.size):
            x[j] = 0.0
        for i in range(sizes.size):
            x[places[i]] = sizes[i]

    @kernel(allocates=True)
    def dual_norm(self, v: Vector) -> float:
        weights, largest = self.weights_for(v), largest_magnitude(v)
        if largest == 0.0:
            return 0.0
        best, total, allowed = largest / weights[0], 0.0, 0.0
        sizes, _ = _leaders(v, weights, best)
        for i in range(sizes.size):
            total, allowed = total + sizes[i], allowed + weights[i]
            best = max(best, total / allowed)
        return best / self.alpha

    @kernel
    def mark_unbounded(self, out: Vector) -> None:
        mark_all(out, self.alpha == 0.0 or (self.sequence.size > 0 and self.sequence[0] == 0.0))
