"""Norms of a vector, and the small kernels that several proxes build on them."""

import math

from proxframe.contracts import Vector, kernel
from proxframe.maths import larger

# A constraint counts as met within this relative error, so that a projected point has a finite value.
SLACK = 1e-10


@kernel(inline=True)
def norm(x: Vector) -> float:
    """The Euclidean norm."""
    total = 0.0
    for i in range(x.size):
        total += x[i] * x[i]
    return math.sqrt(total)


@kernel(inline=True)
def absolute_sum(x: Vector) -> float:
    total = 0.0
    for i in range(x.size):
        total += abs(x[i])
    return total


@kernel
def largest_magnitude(x: Vector) -> float:
    largest = 0.0
    for i in range(x.size):
        largest = larger(largest, abs(x[i]))
    return largest


@kernel(inline=True)
def multiply(x: Vector, factor: float) -> None:
    for i in range(x.size):
        x[i] = factor * x[i] + 0.0  # adding zero turns -0 into 0


@kernel(inline=True)
def shrink_norm(x: Vector, threshold: float) -> None:
    """Shorten x by `threshold`, stopping at zero: the prox of the Euclidean norm."""
    # Any test of the length would compile to a branch that is hard to predict. The limits avoid 0 / 0 and inf / inf.
    threshold = threshold if threshold < 1e308 else 1e308
    multiply(x, 1.0 - threshold / larger(norm(x), larger(threshold, 1e-300)))


@kernel(inline=True)
def nearest_norm_slope(x: Vector, v: Vector, strength: float) -> None:
    """Replace v by the nearest subgradient of strength * |x|_2."""
    length, wanted = norm(x), norm(v)
    for i in range(x.size):
        if length > 0.0:
            v[i] = strength * x[i] / length
        elif wanted > strength:
            v[i] *= strength / wanted


@kernel(inline=True)
def mark_all(out: Vector, unbounded: bool) -> None:
    """`mark_unbounded` for a g whose coordinates can run off only together."""
    for j in range(out.size if unbounded else 0):
        out[j] = 1.0


@kernel(inline=True)
def ratio(size: float, limit: float) -> float:
    """size / limit, with 0 / 0 as 0."""
    return 0.0 if size == 0.0 else size / limit
