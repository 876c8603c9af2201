"""The order in which rows are visited."""

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.fusion import kernel
from proxframe.matrix.sampling import shuffle


def draw(probabilities: Vector, count: int, rng: np.random.Generator) -> Indices:
    """`count` rows in random order, in which row i appears count * probabilities[i] times, give or take two.

    Each place holds row i with probability probabilities[i], as in independent draws, but few rows are left out by
    bad luck. With equal probabilities and one draw a row, this is a shuffle.
    """
    order = np.zeros(count + 1, np.int64)
    _deal(probabilities, rng.random(count + 1), order)
    shuffle(order[:count], int(rng.integers(2**62)))
    return order[:count]


@kernel
def _deal(probabilities: Vector, phases: Vector, order: Indices) -> None:
    """Stratified sampling: lay the rows along a line, and give place k the row at k + phases[k].

    One phase for all would take every fifth row, say, of data that repeats in tens. The last place is a spare.
    """
    count, reach, last = order.size - 1, 0.0, 0
    # Marking where each row begins, and then filling forwards, avoids a branch that cannot be predicted.
    for i in range(probabilities.size):
        if probabilities[i] > 0.0:
            place = int(reach) if reach < count else count
            place += (place < count) & (place + phases[np.uint64(place)] < reach)
            order[np.uint64(place)] = i
        reach += count * probabilities[i]
    for k in range(count):
        last = order[k] if order[k] > last else last
        order[k] = last
