"""Random choices that kernels can make: a shuffle, and a sample of the rows for a Gram matrix."""

import math

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.fusion import kernel, portable


@kernel
def shuffle(order: Indices, seed: int) -> int:
    """Fisher and Yates's shuffle, from the high bits of Knuth's linear congruential generator. Returns a new seed."""
    state = np.uint64(seed)
    for k in range(1, order.size):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = (state >> np.uint64(32)) * np.uint64(k + 1) >> np.uint64(32)
        order[k], order[other] = order[other], order[k]
    return int(np.int64(state))


@portable
def is_a_sample(count: float, rows: int) -> bool:
    """Whether to sample `count` rows, and not use them all."""
    return 0 < count < 0.6 * rows


@kernel
def sample_rows(weights: Vector, leverages: Vector, count: float, out: Vector) -> None:
    """New weights, about `count` of them non-zero, that equal the old ones on average.

    A row's chance grows with its leverage and with the root of its weight. A rare feature has its curvature from a
    few rows, which must be kept even when all their weights are small.
    """
    total = 0.0
    for i in range(weights.size):
        out[i] = math.sqrt(weights[i]) * leverages[i]
        total += out[i]
    for i in range(weights.size):
        chance = out[i] * (count / total)
        turns = (i + 1) * 0.6180339887498949  # its fractions are spread more evenly than random numbers
        out[i] = weights[i] if chance >= 1.0 else weights[i] / chance if turns - np.floor(turns) < chance else 0.0
