"""Vector helpers. They compile faster than array expressions and, unlike BLAS, wake no threads."""

from proxframe.arrays import Vector
from proxframe.fusion import kernel


@kernel
def sum_of(v: Vector) -> float:
    total = 0.0
    for j in range(v.size):
        total += v[j]
    return total


@kernel
def weighted_square(v: Vector, weights: Vector) -> float:
    total = 0.0
    for j in range(v.size):
        total += weights[j] * v[j] * v[j]
    return total


@kernel
def copy(source: Vector, out: Vector) -> None:
    for j in range(out.size):
        out[j] = source[j]


@kernel
def fill(out: Vector, value: float) -> None:
    for j in range(out.size):
        out[j] = value


@kernel
def add_scaled(out: Vector, weight: float, v: Vector) -> None:
    """out += weight * v"""
    for j in range(out.size):
        out[j] += weight * v[j]


@kernel(reorders=False)
def extrapolate(x: Vector, behind: Vector, weight: float, out: Vector) -> None:
    """out = x + weight * (x - behind)"""
    for j in range(out.size):
        out[j] = x[j] + weight * (x[j] - behind[j])


@kernel(reorders=False)
def extrapolate_in_place(x: Vector, behind: Vector, weight: float) -> None:
    """The same into x, whose old value is left in `behind`."""
    for j in range(x.size):
        x[j], behind[j] = x[j] + weight * (x[j] - behind[j]), x[j]
