"""Rough running times, in nanoseconds, that decide how to hold the quadratic model and how often to renew it.

They depend on sizes alone and are never measured, so that a run repeats exactly.
"""

import math
from typing import NamedTuple

from proxframe.contracts import Loss
from proxframe.data import Sample
from proxframe.matrix.gram import gram_cost

_SAMPLED_ROWS_PER_FEATURE = 20
_CALLS = 30_000  # Python's share of a step
_EPOCHS_PER_STEP = 15  # of residual updates, which a Gram matrix would replace
_PASSES_PER_GRAM = 10  # that a Newton step is worth on a smooth problem
_GRAM_TABLES, _SPARE_BYTES = 5, 40e6


class Costs(NamedTuple):
    rows_sampled: float  # for a Gram matrix; 0 for all
    gram: float  # to build it
    epoch: float  # of residual updates over every coordinate
    step: float  # to test a step and take the next gradient

    @property
    def prefer_gram(self) -> bool:
        return self.gram < 2 * _CALLS + _EPOCHS_PER_STEP * self.epoch

    @property
    def steps_per_gram(self) -> float:
        """How many steps one Gram matrix should serve, with secant updates in between."""
        return math.sqrt(self.gram / self.step) + 0.5


def estimate(sample: Sample, loss: Loss, size: int, may_sample: bool) -> Costs:
    """For a model of all the columns of `sample`, whose Gram matrix would have `size` rows."""
    matrix, outputs = sample.matrix, sample.outputs
    rows = _SAMPLED_ROWS_PER_FEATURE * (matrix.n_columns + 50) if may_sample and not loss.quadratic else 0
    # A quadratic loss builds one matrix for all its steps and outputs.
    builds = 1 / 3 if loss.quadratic else outputs * min(1, (rows or math.inf) / matrix.n_rows)
    epoch = 2 * matrix.entry_cost * matrix.entries * outputs
    step = _CALLS + epoch / 2 + 4 * matrix.n_rows * outputs + 0.3 * size**2
    return Costs(rows, builds * gram_cost(matrix) + size**2 / 2, epoch, step)


def gram_fits(sample: Sample, size: int) -> bool:
    """The matrix, its factor and the threads' partial sums must stay within about the size of the data."""
    return 8 * _GRAM_TABLES * size**2 < _SPARE_BYTES + 8 * sample.matrix.entries


def newton_pays(sample: Sample, loss: Loss) -> bool:
    """Whether Newton steps on every coordinate beat steps that use gradients alone."""
    size = sample.matrix.n_columns * (1 if loss.quadratic else sample.outputs)
    costs = estimate(sample, loss, size, may_sample=True)
    return (
        gram_fits(sample, size)
        and costs.gram + 0.02 * size**3
        < _PASSES_PER_GRAM * (costs.epoch / 2 + 4 * sample.matrix.n_rows * sample.outputs) + 10 * _CALLS
    )
