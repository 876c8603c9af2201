"""Preconditioned conjugate gradients, for a positive definite matrix that is known only by its products."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Vector
from proxframe.maths import dot


class Progress(NamedTuple):
    solution: Vector
    residual: Vector
    decrease: float  # of d'A d / 2 - r.d


def conjugate_gradients(
    product: Callable[[Vector], tuple[Vector, float]],
    r: Vector,
    precondition: Callable[[Vector], Vector],
    improves: Callable[[float], bool] | None = None,
) -> Iterator[Progress]:
    """For A d = r, where `product(v)` is A v and v'A v. It yields before each product, and ends only if one fails.

    `improves` hears the decrease so far, and says whether it has changed what `precondition` does.
    """
    solution, direction, decrease, previous = np.zeros(r.size), np.zeros(r.size), 0.0, 1.0
    while True:
        yield Progress(solution, r, decrease)
        if improves and improves(decrease):
            direction.fill(0.0)
        scaled = precondition(r)
        alignment = dot(r, scaled)
        direction, previous = scaled + alignment / previous * direction, alignment
        image, bend = product(direction)
        if not (bend > 0 and alignment > 0):
            return
        solution += alignment / bend * direction
        r = r - alignment / bend * image
        decrease += 0.5 * alignment * (alignment / bend)
