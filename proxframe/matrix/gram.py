"""Weighted Gram matrices A' diag(weights) A, on all threads. Rows of weight zero cost nothing."""

import math
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion import Link, Record, Team, kernel
from proxframe.fusion.simd import TILE, WIDTH
from proxframe.matrix.base import Matrix
from proxframe.matrix.gram_sums import DenseTiles, Scatter, SparseTiles, Sums
from proxframe.matrix.sampling import is_a_sample, sample_rows
from proxframe.matrix.sparse import Sparse

# Rough costs in nanoseconds: of one product in a register tile, and of one scattered into memory.
_TILED, _SCATTERED = 0.02, 0.7
_COST_PER_THREAD = 20_000
_COPIED_SUMS = 3 * 2**20  # entries, up to which each thread has a table of its own
# A tile reads and writes its sums once for each panel, so panels are tall while together they fit in these entries.
_PANEL_ENTRIES, _SHORTEST, _TALLEST = 2**21, 32, 128


class Design(NamedTuple):
    """The matrix A: a leading column of ones if there is an `intercept`, then (X[:, j] - centre[j]) * gain[j]."""

    matrix: Matrix  # by rows, if it is sparse
    centre: Vector
    gain: Vector
    intercept: bool
    rising: bool = True  # each sparse row's positions, which `take_columns` can leave out of order
    squares: Vector | None = None  # the columns' mean squares, if single precision will do for the products


def padded_table(rows: int, columns: int) -> Table:
    """Uninitialised, with room for whole tiles. Rows start an odd number of cache lines apart, to share no set."""
    return aligned((rows + WIDTH, _padded(columns)))


def aligned(shape: tuple[int, int]) -> Table:
    """Uninitialised, and starting on a cache line."""
    flat = np.empty(shape[0] * shape[1] + WIDTH)
    start = _misalignment(flat)
    return flat[start : start + shape[0] * shape[1]].reshape(shape)


def _padded(columns: int) -> int:
    return (columns // TILE + 1) * TILE + WIDTH


@kernel
def _misalignment(flat: Vector) -> np.int64:
    """Several times quicker than asking NumPy from Python."""
    return -np.int64(flat.ctypes.data) // 8 % WIDTH


def gram_cost(matrix: Matrix, columns: int) -> float:
    """Nanoseconds on one thread, roughly, for this many typical columns."""
    return min(_tiled_cost(matrix, columns), _scattered_cost(matrix, columns))


def _tiled_cost(matrix: Matrix, columns: int) -> float:
    packing = matrix.entries * columns / matrix.n_columns / 2
    return packing + matrix.n_rows * (5 + _TILED * (columns + TILE) ** 2 / 2)


def _scattered_cost(matrix: Matrix, columns: int) -> float:
    if not isinstance(matrix, Sparse):
        return math.inf
    return _SCATTERED * matrix.row_pairs * (columns / matrix.n_columns) ** 2 + 2 * matrix.entries + columns**2


class RowWeighting(NamedTuple):
    """The rows' weights, which each build reads anew, and what it takes to raise them or to sample the rows."""

    weights: Vector
    floors: Vector
    leverages: Vector  # empty to use every row


class GramJob(Record):
    """Builds one Gram matrix again and again, as the weights change, or the entries of `columns` do."""

    sums: Sums
    task: Link
    team: Team
    weights: Vector
    floors: Vector
    leverages: Vector
    spare: Vector
    out: Table

    @classmethod
    def of(
        cls, design: Design, rows: RowWeighting, team: Team, out: Table, first: int = 0, columns: Indices | None = None
    ) -> GramJob:
        """Its first build keeps the `first` rows of `out`. Only a dense design can be cut down to some `columns`.

        If `out` is a `padded_table`, a large matrix needs no other.
        """
        matrix, centre, gain, intercept, rising, squares = design
        counting = np.arange((matrix.n_columns if columns is None else columns.size) + intercept)
        size, tiled = counting.size, _tiled_cost(matrix, counting.size - intercept)
        cost = min(tiled, _scattered_cost(matrix, size - intercept))
        parts = min(team.size, 1 + int(cost // _COST_PER_THREAD))
        copies = min(parts, max(1, _COPIED_SUMS // size**2))
        parts -= parts % copies
        squares = centre[:0] if squares is None or cost < tiled else squares
        in_place = copies == 1 and not first and len(out) >= size + WIDTH and out.shape[1] >= _padded(size)
        sums = Sums(
            weights=np.empty(matrix.n_rows),
            columns=counting[: size - intercept] if columns is None else columns,
            counting=counting,
            whole=columns is None,
            centre=centre,
            gain=gain,
            squares=squares,
            lead=intercept,
            centred=cost == tiled,
            table=out if in_place else padded_table(copies * (size + WIDTH), size),
            units=np.empty((3, size)),
            first=first,
            copies=copies,
            hands=parts // copies,
        )
        if isinstance(matrix, Sparse) and cost < tiled:
            task = Scatter(sums=sums, matrix=matrix, rising=rising).run
        else:
            task = _tiles(sums, matrix, parts).run
        spare = np.empty(rows.leverages.size)
        return cls(sums=sums, task=Link(task), team=team, spare=spare, out=out, **rows._asdict())

    @kernel
    def build(self, floor: float, count: float) -> None:
        """No weight counts as below `floor` times its own floor. About `count` rows are used, or all if it is 0."""
        sums, given, floors = self.sums, self.weights, self.floors
        sampled = self.leverages.size > 0 and is_a_sample(count, given.size)
        raised = self.spare if sampled else sums.weights
        for i in range(given.size):
            raised[i] = floor * floors[i] if given[i] < floor * floors[i] else given[i]
        if sampled:
            sample_rows(raised, self.leverages, count, sums.weights)
        sums.read_units()
        self.team.run(self.task, sums.copies * sums.hands)
        sums.collect(self.out)
        sums.first = 0

    def signed(self, weights: Vector) -> Table:
        """Build from every row, under weights of either sign. A plain build passes over negative ones."""
        sign = 1.0 if weights.min() >= 0 else -1.0
        np.multiply(weights, sign, out=self.weights)
        self.build(0.0, 0.0)
        if sign > 0:
            return self.out
        negative = -self.out
        return negative + self.signed(np.maximum(weights, 0.0)) if weights.max() > 0 else negative


def _tiles(sums: Sums, matrix: Matrix, parts: int) -> DenseTiles | SparseTiles:
    size, rough = sums.counting.size, sums.squares.size > 0
    height = min(max(_PANEL_ENTRIES // (parts * size), _SHORTEST), _TALLEST, matrix.n_rows + WIDTH) // WIDTH * WIDTH
    panels = padded_table(parts * height, (size + TILE) // 2 if rough else size)
    panels = panels.view(np.float32) if rough else panels
    panels[:, size:] = 0.0  # tiles read it, and some processors are slow on whatever looks subnormal
    chosen, roots = np.empty((parts, height), np.int64), np.empty((parts, height))
    if isinstance(matrix, Sparse):
        return SparseTiles(sums=sums, matrix=matrix, panels=panels, chosen=chosen, roots=roots)
    raw = padded_table(parts * height, size) if rough else panels
    return DenseTiles(sums=sums, matrix=matrix, panels=panels, chosen=chosen, roots=roots, raw=raw)


def gram_of(matrix: Matrix, weights: Vector, team: Team, out: Table) -> None:
    """matrix' diag(weights) matrix, into the leading part of `out`. A sparse matrix must be stored by rows."""
    design = Design(matrix, np.zeros(matrix.n_columns), np.ones(matrix.n_columns), False)
    GramJob.of(design, RowWeighting(weights, weights, weights[:0]), team, out).build(0.0, 0.0)
