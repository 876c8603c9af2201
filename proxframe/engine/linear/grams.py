"""The Gram matrices of a linear model: its Hessian on some features, and the products of its rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Table, Vector
from proxframe.data import Sample
from proxframe.engine import objective as seam
from proxframe.engine.objective import NOTHING
from proxframe.fusion import Team, lazy
from proxframe.maths import dot
from proxframe.matrix import Matrix, Sparse
from proxframe.matrix.gram import Design, GramJob, RowWeighting, gram_cost, gram_of
from proxframe.matrix.reshape import in_order
from proxframe.matrix.sampling import is_a_sample, sample_rows

_PROBED_ROWS = 400
_WORTH_NARROWING = 200_000  # nanoseconds for a block


class RowWeights(NamedTuple):
    """How the rows' curvatures enter an approximate Hessian."""

    floor: float = 0.0  # no second derivative counts as less
    sample: float = 0.0  # about this many rows are used; 0 for all
    rough: bool = False  # their products may be taken in single precision


class Grams:
    """The part of `LinearModel` that builds them. It reads these of the model's attributes."""

    sample: Sample
    shape: tuple[int, int]
    size: int
    intercept: bool
    centre: Vector
    gain: Vector
    team: Team
    slots: NDArray
    loss: Any
    objective: Any
    write_couplings: Any
    squares: Any
    restricted: Any
    _part: Any
    _by_columns: Any
    _rising = True  # the positions in each sparse row

    @property
    def has_level(self) -> bool:
        """Whether an intercept, or the loss itself, takes up a shift of the columns, so that they may be centred."""
        return self.intercept or self.loss.absorbs_intercept

    def row_curvatures(self, floor: float) -> Table:
        curvatures = self.slots[seam.CURVATURES]
        return np.maximum(curvatures, floor * self.sample.labels.weights) if floor else curvatures

    def gram(
        self, weights: RowWeights, output: int | None, out: Table, first: int = 0, features: Indices | None = None
    ) -> None:
        """Write one output's Hessian on the intercept and then the `features`, from row `first` on.

        It follows `Objective.fix_curvature`. With no `output`, it is the mean of them all.
        """
        self.gram_job(weights, output, out, first, features).build(float(weights.floor), float(weights.sample))

    def gram_job(
        self, weights: RowWeights, output: int | None, out: Table, first: int, features: Indices | None
    ) -> GramJob:
        """For `gram`, again and again, from at least `weights.sample` rows."""
        model, features = self._gram_source(features)
        bends = self.slots[seam.CURVATURES].mean(axis=0) if output is None else self.slots[seam.CURVATURES, output]
        return model._job(bends, weights, out, first, features)

    def _job(self, bends: Vector, weights: RowWeights, out: Table, first: int, features: Indices | None) -> GramJob:
        leverages = self._leverages if is_a_sample(weights.sample, bends.size) else NOTHING
        rows = RowWeighting(bends, self.sample.labels.weights, leverages)
        squares = self.squares if weights.rough else None
        design = Design(self._for_grams, self.centre, self.gain, self.intercept, self._rising, squares)
        return GramJob.of(design, rows, self.team, out, first, features)

    def coupled_grams(
        self, weights: RowWeights, features: Indices | None, wanted: NDArray
    ) -> Iterator[tuple[int, int, Indices, Table]]:
        """The block of the Hessian between each pair of outputs, for a loss that couples a row's scores.

        `wanted` marks each output's among the `features`. A block spans the intercept and those that either of its
        outputs wants, whose places come with it.
        """
        model, features = self._gram_source(features)
        diagonal = self.row_curvatures(weights.floor)
        # One sample serves every pair, or the whole would not be positive semi-definite.
        traces, factors = diagonal.sum(axis=0) + 1e-300, np.ones(diagonal.shape[1])
        if is_a_sample(weights.sample, traces.size):
            sample_rows(traces, model._leverages, weights.sample, factors)
            factors /= traces
        kept = slice(None) if factors.all() else factors.nonzero()[0]
        between, factors = np.zeros(traces.size), factors[kept]
        everything, spanned = np.arange(wanted.shape[1]), np.zeros(0, bool)
        whole = gram_cost(model.sample.matrix, everything.size) < _WORTH_NARROWING
        for d, earlier in enumerate(self._cross_bends(kept)):
            for c, bends in enumerate([*earlier, diagonal[d, kept]]):
                between[kept] = bends * factors
                marks = wanted[c] | wanted[d]
                marks |= whole or not marks.any()
                if not np.array_equal(marks, spanned):
                    spanned, places = marks, everything[marks]
                    own = features[places] if features is not None else None if marks.all() else places
                    source, own = model._gram_source(own)
                    out = np.empty((places.size + self.intercept,) * 2)
                    job = source._job(np.empty(traces.size), RowWeights(rough=weights.rough), out, 0, own)
                yield c, d, places, job.signed(between)

    def _cross_bends(self, rows: Any) -> Iterator[Table]:
        """For each output, these rows' second derivatives between it and each earlier output."""
        table = self.slots[seam.DIRECTION]
        if self.loss.has_coupling:
            self.write_couplings(table)
            couplings = table[:, rows]
            yield from (couplings[:d] * -couplings[d] for d in range(len(table)))
            return
        for d in range(len(table)):
            table[:], table[d] = 0.0, 1.0
            self.objective.hessian_product(NOTHING, NOTHING)
            yield table[:d, rows]

    def row_gram(self, spreads: Vector, out: Table) -> None:
        """Write Z diag(spreads) Z'. Z is the matrix in the engine's coordinates, with no column for the intercept."""
        matrix, weights = self.sample.matrix, self.sample.labels.weights
        columns = (self._by_columns if isinstance(matrix, Sparse) else matrix).transposed()
        gram_of(columns, spreads * self.gain**2, self.team, out)
        gram = out[: weights.size, : weights.size]
        if self.centre.any():  # it is the rows' weighted mean
            gram -= np.einsum("i,ij->j", weights, gram)
            gram -= np.einsum("ij,j->i", gram, weights)[:, np.newaxis]

    def _gram_source(self, features: Indices | None) -> tuple[Grams, Indices | None]:
        """Dense columns are read in place, unless they have been copied anyway."""
        copied = self._part is not None and self._part[0] is features
        if features is not None and (copied or isinstance(self.sample.matrix, Sparse)):
            return self.restricted(features), None
        return self, features

    @lazy
    def _for_grams(self) -> Matrix:
        matrix = self.sample.matrix
        return in_order(matrix, True, self.team) if isinstance(matrix, Sparse) else matrix

    def _is_even(self) -> bool:
        """Whether a few rows of a tall, dense matrix show each column's mean square, so that no feature is rare."""
        matrix = self.sample.matrix
        if isinstance(matrix, Sparse) or matrix.n_rows < 32 * _PROBED_ROWS:
            return False
        rows = matrix.unwrap()[:: matrix.n_rows // _PROBED_ROWS]
        seen = np.einsum("ij,ij->j", rows, rows, dtype=float) / len(rows)
        return bool((np.abs(seen - self.squares) <= 0.4 * self.squares).all())

    @lazy
    def _leverages(self) -> Vector:
        """Each row's share of its columns' squares, summed. It is high where a row holds a rare feature."""
        if self._is_even():
            return np.ones(self.sample.matrix.n_rows)
        units, outputs = self.squares * self.gain, self.shape[1]
        x = np.zeros(self.size)
        x[: units.size * outputs : outputs] = inverse = 1 / (units + (units == 0))
        self.objective.multiply(x, NOTHING, squared=True)
        uncentred = self.slots[seam.DIRECTION, 0] + dot(self.centre, inverse * self.gain)
        return np.abs(uncentred) + 1.0
