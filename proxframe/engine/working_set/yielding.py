"""When plain gradient steps deserve a try in the place of residual updates."""

import math

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.quadratic.block_cycle import WIDEST
from proxframe.engine.quadratic.costs import cycling_over_gradient, largest_gram
from proxframe.engine.quadratic.coupled_subproblem import CoupledSubproblem
from proxframe.engine.quadratic.residual_subproblem import ResidualSubproblem
from proxframe.matrix import Sparse

# A step that costs this many gradient steps is dear: over wide blocks, and with a loss's coupling.
_WIDE_DEAR, _COUPLED_DEAR = 5.0, 3.0
_TRIAL_PASSES = 15.0  # for each gradient step that a coupled one costs
_EASY = 12.0  # epochs for a step
_BLOCK_READS = 3.0  # how many times as long a block's visit takes as those of its coordinates
_ROOMY = 0.8  # the share of the largest Gram matrix that a support may fill


def passes_to_yield(sub: ResidualSubproblem, x: Vector, epochs: float) -> float:
    """For how many passes, if any, given the `epochs` that a step on this set is expected to need."""
    sample, part, starts = sub.model.sample, sub.part.sample.matrix, sub.chosen.starts
    ratio = cycling_over_gradient(sample, sub.places.size * part.entries / part.n_columns)
    # An epoch over a single block, or over wide sparse ones, gains little more than a gradient step.
    wide = starts is not None and starts[-1] > WIDEST * (starts.size - 1)
    if wide and (not sub.problem.penalty.prox.block_separable or isinstance(part, Sparse)) and ratio > _WIDE_DEAR:
        return math.inf
    if sub.model.loss.diagonal_hessian:
        return 0.0
    if isinstance(sub, CoupledSubproblem):  # gradient steps win only where good conditioning makes them few
        ratio *= 1 if starts is None else _BLOCK_READS
        return _TRIAL_PASSES * ratio if ratio > _COUPLED_DEAR and epochs < _EASY else 0.0
    # Updates that leave out a loss's coupling take about as many steps, each at the cost of several epochs.
    largest = largest_gram(sample)
    if sub.places.size > largest and np.count_nonzero(x) < _ROOMY * largest:
        return 0.0  # the set was larger than it need be, and the next will fit in a Gram matrix again
    return math.inf if ratio > 1 else 0.0
