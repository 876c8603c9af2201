"""Rough running times, in nanoseconds, that decide how to hold the quadratic model and how often to renew it.

Like those of `pass_costs`, they depend on sizes and the number of threads alone.
"""

import math
from typing import NamedTuple

from proxframe.contracts import Loss
from proxframe.data import Sample
from proxframe.engine.pass_costs import CALLS, gradient_step_cost, pass_cost, product_cost, rows_cost
from proxframe.matrix import Dense
from proxframe.matrix.gram import gram_cost

# How many passes a Newton step is worth: against methods that have only a smooth problem's gradients, and `gradient`.
SMOOTH_PASSES, GRADIENT_PASSES = 10.0, 100.0
_SAMPLED_ROWS_PER_FEATURE = 20.0
_BRIEF_STEP = 500_000
_SINGLE_PRECISION = 0.45  # the time that updates take on a float32 copy of dense columns, as a share
_GRAM_UPDATE, _SECANT = 0.09, 1.5  # for each entry of the matrix
_FACTOR = 0.0045  # times the cube of its size
_BUILD, _QUADRATIC_BUILD = 0.2, 1.3  # the share of the estimated Gram matrix that a step is charged
_SPARSE_BUILD, _SPARSE_EPOCH = 5.0, 2.2  # how many times as much each is charged on sparse data
_COUPLING = 7.0  # for each row and pair of outputs
_COUPLED_UPDATE = 1.3  # times a plain residual update
_FOR_EXACT_SOLVES = 30.0 * CALLS  # what a small problem pays for a Gram matrix, on which bad conditioning costs less
_UNCOUPLED_STEPS = 4.0  # how many times as many it takes if updates leave out how a loss couples its scores
_SCORE = 4.0  # more for each score, in a Hessian product that couples them
_JOINT_PRODUCT = 20.0  # for each row, of a loss that couples them
_HELPER = 0.8  # what a thread adds to the first
_SOLVED_EPOCHS = 50  # at most, on a Gram matrix, where exact solves take over
_CYCLED_DENSE, _CYCLED_SPARSE = 1.2, 9.0  # for each entry, in the few epochs of a step
_FACTORISATIONS = 30
_OUTRIGHT = 30.0  # passes
_APART = 40.0  # passes, up to which each output has a factor of its own
_USES = 2.5  # of a factor, at the least
_CHOLESKY, _COPYING, _SOLVING = 0.008, 4.0, 0.4  # times the cube of a factor's size, and times its square
_GRAM_TABLES, _SPARE_BYTES = 5, 40e6
_SINGLE_ENTRY_BYTES = 5.5  # that tables may take for each entry of float32 data, which keeps a fit within 2.5 times X
_LARGEST_TRAVELLING = 1500  # rows of a Gram matrix that workers send


class Updating(NamedTuple):
    """What a step costs in each form of the model. The constants are fitted to timings of whole fits."""

    epoch: float  # of residual updates, over every coordinate
    gram_epoch: float = 0.0
    build: float = 0.0  # the step's share of the Gram matrix, on one thread
    upkeep: float = 0.0  # of secant updates and factors

    def prefer_gram(self, share_to_build: float, epochs: float, threads: int, solves: float) -> bool:
        """To this many epochs of residual updates, on one thread. The matrix and its factor serve some `solves`."""
        build = self.build / (1 + _HELPER * (threads - 1)) + self.upkeep
        by_gram = build * share_to_build / solves + min(epochs, _SOLVED_EPOCHS / solves) * self.gram_epoch
        return by_gram < 1.5 * CALLS + epochs * self.epoch


class Costs(NamedTuple):
    rows_sampled: float  # for a Gram matrix; 0 for all
    gram: float  # to build it
    step: float  # to test a step and take the next gradient
    updating: Updating
    exact: bool = True  # whether exact solves may be used
    rough: bool = False  # whether the matrix is built in single precision
    measured: bool = False  # whether it is built from a Hessian product for each coordinate

    @property
    def brief(self) -> bool:
        """Whether steps are so short that Python's share matters, and that Ctrl-C can wait for several."""
        return self.updating.epoch < math.inf and self.step < _BRIEF_STEP and self.gram < 20 * _BRIEF_STEP

    @property
    def steps_per_gram(self) -> float:
        """How many steps one Gram matrix should serve, with secant updates in between."""
        return 1.5 * math.sqrt(self.gram / self.step) + 0.5


def rows_sampled(loss: Loss, features: int) -> float:
    """For a Gram matrix; 0 for all."""
    return 0.0 if loss.quadratic else _SAMPLED_ROWS_PER_FEATURE * (features + 50)


def estimate(sample: Sample, loss: Loss, features: int, size: int, care: float = 1.0, coupled: bool = False) -> Costs:
    """For a model of this many typical columns of `sample`, whose Gram matrix would have `size` rows.

    That matrix samples `care` times the usual number of rows. Residual updates may be `coupled`.
    """
    matrix, outputs = sample.matrix, sample.outputs
    rows = care * rows_sampled(loss, features)
    if sample.remote:  # a Gram matrix and a step are a round each, and the columns cannot travel
        return Costs(rows, 1.0, 1.0, Updating(math.inf))
    # A quadratic loss builds one matrix for all its steps and outputs.
    blocks = outputs if loss.diagonal_hessian else outputs * (outputs + 1) / 2
    builds = 1 / 2 if loss.quadratic else blocks * min(1, (rows or math.inf) / matrix.n_rows)
    epoch = 2 * pass_cost(sample) * features / matrix.n_columns
    step = CALLS + epoch / 2 + rows_cost(sample) + 0.3 * size**2
    # Under a loss that couples its scores, a block spans only the features of its two outputs.
    spanned = features if loss.diagonal_hessian else min(features, 2 * size // outputs + 1)
    gram, dense = builds * gram_cost(matrix, spanned) + size**2 / 2, isinstance(matrix, Dense)
    build = gram * (_QUADRATIC_BUILD if loss.quadratic else _BUILD) * (1 if dense else _SPARSE_BUILD)
    # Each block between two outputs takes its weights from all the rows, sampled or not.
    weighing = blocks * (_COUPLING * matrix.n_rows + CALLS) if outputs > 1 and not loss.diagonal_hessian else 0.0
    if coupled:
        epoch *= _COUPLED_UPDATE * size / (features * outputs)
        build += max(weighing - _FOR_EXACT_SOLVES, 0.0)
    elif not loss.diagonal_hessian:
        epoch *= _UNCOUPLED_STEPS
    elif outputs == 1 and dense:
        epoch *= _SINGLE_PRECISION
    updating = Updating(
        epoch=epoch * (1 if dense else _SPARSE_EPOCH),
        gram_epoch=_GRAM_UPDATE * size**2 * (outputs if loss.quadratic else 1),
        build=build,
        upkeep=(_FACTOR * size + (0 if loss.quadratic else _SECANT)) * size**2,
    )
    return Costs(rows, gram + weighing, step, updating)


def measuring_cost(sample: Sample, size: int) -> float:
    """Of a Hessian on this many coordinates, from a product for each."""
    matrix = sample.matrix
    return size * (0.2 * CALLS + _JOINT_PRODUCT * matrix.n_rows + pass_cost(sample) * size / matrix.n_columns)


def largest_gram(sample: Sample) -> int:
    """The matrix, its factor and the threads' partial sums must stay within about the size of the data."""
    if sample.remote:
        return _LARGEST_TRAVELLING
    return math.isqrt(int(_SPARE_BYTES / 8 + sample.matrix.entries) // _GRAM_TABLES)


def table_fits(sample: Sample, size: int, count: int = 1) -> bool:
    """Whether there is room for this many Gram matrices that each share a table with their factor."""
    matrix = sample.matrix
    entry_bytes = _SINGLE_ENTRY_BYTES if isinstance(matrix, Dense) and matrix.values.itemsize < 8 else 8
    return 8 * count * size**2 <= _SPARE_BYTES + entry_bytes * matrix.entries


def gram_fits(sample: Sample, size: int) -> bool:
    return size <= largest_gram(sample)


def coupling_fits(sample: Sample, loss: Loss, size: int) -> bool:
    """Whether residual updates can follow the loss's coupling, which takes a number for each output and coordinate."""
    matrix = sample.matrix
    return loss.has_coupling and (size - matrix.n_columns) * sample.outputs <= _SPARE_BYTES / 8 + matrix.entries


def cycling_over_gradient(sample: Sample, entries: float) -> float:
    """How many gradient steps a step by residual updates that read this many entries costs."""
    entry_cost = _CYCLED_DENSE if isinstance(sample.matrix, Dense) else _CYCLED_SPARSE
    return entry_cost * entries / gradient_step_cost(sample)


def root_cost(sample: Sample, size: int) -> float:
    """Of the few dozen factorisations that minimise a model of `size` coordinates through its square root."""
    if sample.remote or not gram_fits(sample, size):
        return math.inf
    return _FACTORISATIONS * (8 * CALLS + 40 * size**2 + 0.2 * size**3)


def newton_pays(sample: Sample, loss: Loss, passes: float) -> bool:
    """Whether Newton steps on every coordinate beat this many `passes` each by a method that has only gradients."""
    features = sample.matrix.n_columns
    size = features * (1 if loss.quadratic else sample.outputs)
    costs = estimate(sample, loss, features, size)
    one_pass = pass_cost(sample) + rows_cost(sample)
    cheap = costs.gram + 0.02 * size**3 < passes * (one_pass + CALLS)
    return gram_fits(sample, size) and (cheap or sample.remote)


class Factoring(NamedTuple):
    """In passes, what it takes to precondition the Hessian on every coordinate by factorised Gram matrices."""

    gram: float  # for the features in single precision, and for the rows in double
    factor: float
    solve: float = 0.0  # for each use
    tables: int = 1  # or one for each output
    by_rows: bool = False

    @property
    def passes(self) -> float:
        return self.gram + self.factor + _USES * self.solve

    @property
    def outright(self) -> bool:
        """Whether it is too cheap to be worth trying conjugate gradients first."""
        return self.passes < _OUTRIGHT


def factoring(sample: Sample, loss: Loss) -> Factoring:
    """By the features or by the rows, whichever is the cheaper. Infinite if neither fits."""
    ways = [Factoring(math.inf, math.inf)]
    if sample.remote:
        return ways[0]
    matrix, outputs = sample.matrix, sample.outputs
    features, rows = matrix.n_columns, matrix.n_rows
    one_pass = product_cost(sample)

    def way(gram: float, size: int, tables: int = 1, by_rows: bool = False) -> Factoring:
        factor, solve = (_CHOLESKY * size + _COPYING) * size**2, _SOLVING * outputs * size**2 + 2 * by_rows * one_pass
        return Factoring(tables * gram / one_pass, tables * factor / one_pass, solve / one_pass, tables, by_rows)

    if table_fits(sample, features):
        gram = gram_cost(matrix, features) * min(1, (rows_sampled(loss, features) or rows) / rows)
        apart = way(gram, features, outputs)
        if outputs > 1 and not loss.quadratic and apart.passes < _APART and table_fits(sample, features, outputs):
            return apart
        ways.append(way(gram, features))
    if table_fits(sample, rows):
        ways.append(way(2 * gram_cost(matrix.transposed(), rows), rows, by_rows=True))
    return min(ways, key=lambda way: way.passes)


def coupled_factor_passes(sample: Sample, loss: Loss) -> float:
    """To factorise one matrix that spans every output, under a loss that couples a row's scores."""
    matrix, outputs = sample.matrix, sample.outputs
    size, one_pass = matrix.n_columns * outputs, product_cost(sample) + _SCORE * matrix.n_rows * outputs
    if sample.remote or loss.diagonal_hessian or not loss.separable_rows or not table_fits(sample, size):
        return math.inf
    block = gram_cost(matrix, matrix.n_columns) + _COUPLING * matrix.n_rows + CALLS
    return (outputs * (outputs + 1) / 2 * block + (_CHOLESKY * size + _COPYING) * size**2) / one_pass
