"""Sums that do not depend on which worker holds which partition."""

from typing import NamedTuple

import numpy as np

from proxframe.arrays import Vector


class Total(NamedTuple):
    """A sum to twice the precision of its terms, so that regrouping them does not change it once it is rounded."""

    high: Vector
    low: Vector | float = 0.0

    def rounded(self) -> Vector:
        return np.where(np.isfinite(self.high), self.high + self.low, self.high)


def add(first: Total | Vector, second: Total | Vector) -> Total:
    """Knuth's two-sum gives the rounding error of the high parts exactly."""
    (a, a_low), (b, b_low) = as_total(first), as_total(second)
    with np.errstate(all="ignore"):
        high = a + b
        b_seen = high - a
        return Total(high, (a - (high - b_seen)) + (b - b_seen) + a_low + b_low)


def as_total(term: Total | Vector) -> Total:
    return term if isinstance(term, Total) else Total(term)
