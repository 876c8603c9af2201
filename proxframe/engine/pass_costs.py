"""Rough running times, in nanoseconds, of a pass over the data and of the steps that are built on one.

They depend on sizes alone and are never measured, so that a run repeats exactly.
"""

from proxframe.data import Sample

CALLS = 30_000  # Python's share of a step
_VECTOR_WORK = 10.0  # of a gradient step, for each coefficient
_LOOP = 500  # of a gradient step, however small
_CACHED, _STREAMED = 2e6, 2.5  # entries, and how many times as long a pass over more takes
SQUARE_ENTRY = 0.25  # in a pass over a square table


def pass_cost(sample: Sample) -> float:
    """Reading data on a cluster takes a round, however few columns are read."""
    return 0.0 if sample.remote else sample.matrix.entry_cost * sample.matrix.entries * sample.outputs


def rows_cost(sample: Sample) -> float:
    """Of the loss, in a pass."""
    return 4.0 * sample.outputs * sample.matrix.n_rows


def product_cost(sample: Sample) -> float:
    """A pass over more than the cache holds waits on memory, as a Gram matrix does not."""
    matrix = sample.matrix
    return pass_cost(sample) * (_STREAMED if matrix.entries > _CACHED else 1) + rows_cost(sample) + CALLS


def step_cost(sample: Sample) -> float:
    """Of an outer iteration, without its cycling."""
    return 5 * CALLS + pass_cost(sample)


def gradient_step_cost(sample: Sample) -> float:
    return pass_cost(sample) + _VECTOR_WORK * sample.matrix.n_columns * sample.outputs


def steps_per_call(sample: Sample) -> float:
    """How many compiled gradient steps fit in the time of a certificate's Python. On large data it is next to none."""
    return 0.0 if sample.remote else CALLS / (gradient_step_cost(sample) + rows_cost(sample) + _LOOP)
