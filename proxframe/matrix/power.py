"""Power iteration, for the largest curvature of something that is known only by its products."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Vector
from proxframe.maths import dot

Product = Callable[[Vector], Vector]


class PowerStep(NamedTuple):
    """Both numbers approach the dominant eigenvalue from below."""

    bend: float  # the Rayleigh quotient, which has the eigenvalue's sign
    growth: float  # how much the product stretched the vector
    direction: Vector  # to go on from


def power_steps(product: Product, start: Vector, scales: Vector | float) -> Iterator[PowerStep]:
    """For a symmetric `product`, in the norm sum v_j^2 / scales_j. It ends only if a product is zero or not finite."""
    direction = start / math.sqrt(dot(start, start / scales))
    while True:
        image = product(direction)
        following = scales * image
        if not 0 < (peak := np.abs(following).max()) < math.inf:
            return
        following /= peak  # or its square could overflow
        length = math.sqrt(dot(following, following / scales))
        following /= length
        yield PowerStep(dot(direction, image), peak * length, following)
        direction = following


def power_step(count: int, product: Product, start: Vector, scales: Vector | float) -> PowerStep | None:
    """The last of `count` steps, or None if they end sooner."""
    return next(islice(power_steps(product, start, scales), count - 1, None), None)


def random_direction(scales: Vector, rng: np.random.Generator) -> Vector:
    """Uniform on the sphere of that norm, up to its length."""
    return np.sqrt(scales) * rng.standard_normal(scales.size)
