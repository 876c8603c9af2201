"""Harrell's concordance: how often, of two subjects, the one with the higher score fails first."""

import math

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion import kernel


def concordance(scores: Vector, targets: Table, weights: Vector) -> float:
    """Over the pairs whose order is known, each counted by the product of its weights. A tied score counts half.

    A subject that is censored at the time of an event outlives it. NaN if no pair's order is known.
    """
    times, happened = targets
    order = np.lexsort((happened, -times))
    levels, ranks = np.unique(scores[order], return_inverse=True)
    events = happened[order] > 0
    # A run of events at one time meets everyone before it in this order.
    new_time = np.diff(times[order], prepend=math.inf, append=-math.inf) != 0
    starts = np.flatnonzero(new_time | np.diff(events, prepend=False, append=False))
    agreeing, known = _count_pairs(starts, events, ranks, weights[order], np.zeros(levels.size + 1))
    return agreeing / known if known else math.nan


@kernel
def _count_pairs(
    starts: Indices, events: NDArray, ranks: Indices, weights: Vector, tree: Vector
) -> tuple[float, float]:
    """`tree` is Fenwick's, of the weight at each rank among those who last longer."""
    agreeing = known = at_risk = 0.0
    for run in range(starts.size - 1):
        for i in range(starts[run], starts[run + 1] if events[starts[run]] else 0):
            agreeing += weights[i] * (_weight_below(tree, ranks[i]) + _weight_below(tree, ranks[i] + 1)) / 2
            known += weights[i] * at_risk
        for i in range(starts[run], starts[run + 1]):
            node, at_risk = ranks[i] + 1, at_risk + weights[i]
            while node < tree.size:
                tree[node] += weights[i]
                node += node & -node
    return agreeing, known


@kernel(inline=True)
def _weight_below(tree: Vector, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total, rank = total + tree[rank], rank - (rank & -rank)
    return total
