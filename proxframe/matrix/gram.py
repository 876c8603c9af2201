"""Weighted Gram matrices A' diag(weights) A, on all threads. Rows of weight zero cost nothing."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion import Link, Record, Team, kernel, share
from proxframe.fusion.simd import WIDTH, add_gram_tile
from proxframe.matrix.base import Matrix
from proxframe.matrix.dense import Dense
from proxframe.matrix.sparse import Sparse

# Rough costs in nanoseconds: of one product in a register tile, and of one scattered into memory.
_TILED, _SCATTERED = 0.03, 0.7
_COST_PER_THREAD = 20_000
_PANEL_BYTES = 2**19


class Design(NamedTuple):
    """The matrix A: a leading column of ones if there is an `intercept`, then (X[:, j] - centre[j]) * gain[j]."""

    matrix: Matrix  # by rows, if it is sparse
    centre: Vector
    gain: Vector
    intercept: bool


def padded_table(rows: int, columns: int) -> Table:
    """Uninitialised, with room for whole tiles. Rows start on cache lines, an odd number apart, so that they share no set."""
    shape = rows + WIDTH, (columns // (2 * WIDTH) + 1) * 2 * WIDTH + WIDTH
    flat = np.empty(shape[0] * shape[1] + WIDTH)
    start = _misalignment(flat)
    return flat[start : start + shape[0] * shape[1]].reshape(shape)


@kernel
def _misalignment(flat: Vector) -> int:
    """Several times quicker than asking NumPy from Python."""
    return -np.int64(flat.ctypes.data) // 8 % WIDTH


def gram_cost(matrix: Matrix) -> float:
    """Nanoseconds on one thread, roughly."""
    return min(_tiled_cost(matrix), _scattered_cost(matrix))


def _tiled_cost(matrix: Matrix) -> float:
    return matrix.entries / 2 + matrix.n_rows * (5 + _TILED * (matrix.n_columns + 2 * WIDTH) ** 2 / 2)


def _scattered_cost(matrix: Matrix) -> float:
    if not isinstance(matrix, Sparse):
        return math.inf
    return _SCATTERED * matrix.row_pairs + 2 * matrix.entries + matrix.n_columns**2


class GramBuilder:
    """Builds rows and columns `first` onwards of one design's Gram matrix, for any weights."""

    def __init__(self, design: Design, team: Team, first: int = 0) -> None:
        matrix, lead = design.matrix, int(design.intercept)
        size, tiled, scattered = matrix.n_columns + lead, _tiled_cost(matrix), _scattered_cost(matrix)
        self.team, self.parts = team, min(team.size, 1 + int(min(tiled, scattered) // _COST_PER_THREAD))
        sums = padded_table(self.parts * (size - first + WIDTH), size)
        self.job = _Job(weights=design.gain, lead=lead, size=size, first=first, parts=self.parts, sums=sums)
        self.centre, self.gain = np.zeros(size), np.empty(size)
        self.gain[0], self.gain[lead:] = 1.0, design.gain
        if tiled < scattered:
            # Columns are centred as they are packed, which cancels no digits.
            packer = (_DensePacker if isinstance(matrix, Dense) else _SparsePacker)(matrix=matrix, centre=design.centre)
            shape = self.parts, max(16, min(_PANEL_BYTES // (8 * size), 128, matrix.n_rows))
            panels, chosen = padded_table(shape[0] * shape[1], size), np.empty(shape, np.int64)
            self.task = Link(
                _Tiles(job=self.job, packer=packer, panels=panels, chosen=chosen, roots=np.empty(shape)).run
            )
        else:
            assert isinstance(matrix, Sparse)
            self.task, self.centre[lead:] = Link(_Scatter(job=self.job, matrix=matrix).run), design.centre

    def build(self, weights: Vector, out: Table) -> None:
        self.job.weights = weights
        self.team.run(self.task, self.parts)
        self.job.collect(self.centre, self.gain, out)


class _Job(Record):
    weights: Vector
    lead: int
    size: int
    first: int
    parts: int
    sums: Table  # each part's rows `first` onwards, of which the lower triangle counts

    @kernel(inline=True)
    def origin(self, part: int) -> int:
        """Row a of this part's sums is at origin + a."""
        return part * (self.size - self.first + WIDTH) - self.first

    @kernel
    def clear(self, part: int) -> None:
        for a in range(self.first, self.size):
            row = self.sums[self.origin(part) + a]
            for b in range(a + 1):
                row[b] = 0.0

    @kernel
    def collect(self, centre: Vector, gain: Vector, out: Table) -> None:
        sums, first, size = self.sums, self.first, self.size
        for block in range(first, size, WIDTH):
            end = block + WIDTH if block + WIDTH < size else size
            for a in range(block, end):
                row = sums[a - first]
                for part in range(1, self.parts):
                    other = sums[self.origin(part) + a]
                    for b in range(a + 1):
                        row[b] += other[b]
                total, target = row[0], out[a]
                for b in range(a + 1):
                    target[b] = (row[b] - centre[b] * total) * (gain[a] * gain[b])
                if centre[a] != 0.0:  # the first row, against the ones, has been written already
                    for b in range(a + 1):
                        target[b] -= centre[a] * gain[a] * out[b, 0]
            for b in range(end):
                for a in range(block if block > b else b, end):
                    out[b, a] = out[a, b]


class _DensePacker(Record):
    matrix: Dense
    centre: Vector

    @kernel
    def pack(self, chosen: Indices, roots: Vector, panel: Table, lead: int) -> None:
        values, centre = self.matrix.values, self.centre
        if self.matrix.by_rows:
            for r in range(chosen.size):
                source, target, root = values[np.uint64(chosen[r])], panel[r, lead:], roots[r]
                for j in range(centre.size):
                    target[j] = (source[j] - centre[j]) * root
        else:
            for j in range(centre.size):
                source, shift, column = values[j], centre[j], np.uint64(lead + j)
                for r in range(chosen.size):
                    panel[r, column] = (source[np.uint64(chosen[r])] - shift) * roots[r]


class _SparsePacker(Record):
    matrix: Sparse
    centre: Vector

    @kernel
    def pack(self, chosen: Indices, roots: Vector, panel: Table, lead: int) -> None:
        matrix, centre = self.matrix, self.centre
        values, positions, starts = matrix.values, matrix.positions, matrix.starts
        for r in range(chosen.size):
            target, root = panel[r, lead:], roots[r]
            for j in range(centre.size):
                target[j] = -centre[j] * root
        for r in range(chosen.size):
            target, root = panel[r, lead:], roots[r]
            for k in range(np.uint64(starts[chosen[r]]), np.uint64(starts[chosen[r] + 1])):
                target[positions[k]] = (values[k] - centre[positions[k]]) * root


class _Tiles(Record):
    """Packs the rows that count, scaled by the roots of their weights, into panels that register tiles multiply."""

    job: _Job
    packer: _DensePacker | _SparsePacker
    panels: Table
    chosen: NDArray
    roots: Table

    @kernel
    def run(self, part: int) -> None:
        job, chosen, roots = self.job, self.chosen[part], self.roots[part]
        weights, height, sums = job.weights, chosen.size, job.sums
        panel = self.panels[part * height :]
        job.clear(part)
        i, stop = share(weights.size, part, job.parts)
        while i < stop:
            count = 0
            while i < stop and count < height:
                chosen[count], roots[count] = i, weights[i]
                count += weights[i] > 0.0
                i += 1
            for r in range(count):
                panel[r, 0] = roots[r] = math.sqrt(roots[r])
            self.packer.pack(chosen[:count], roots, panel, job.lead)
            for b in range(0, job.size, 2 * WIDTH):
                for a in range(job.first, job.size, WIDTH):
                    if a + WIDTH > b:
                        add_gram_tile(panel, count, a, b, sums, job.origin(part) + a)


class _Scatter(Record):
    """Adds each sparse row's products one by one. With `first` at 0, each row's positions must rise."""

    job: _Job
    matrix: Sparse

    @kernel
    def run(self, part: int) -> None:
        job, matrix = self.job, self.matrix
        values, positions, starts = matrix.values, matrix.positions, matrix.starts
        weights, sums, lead, first, origin = job.weights, job.sums, job.lead, job.first, job.origin(part)
        job.clear(part)
        begin, end = share(weights.size, part, job.parts)
        for i in range(begin, end):
            weight = weights[i]
            if not weight > 0.0:
                continue
            start, stop = np.uint64(starts[i]), np.uint64(starts[i + 1])
            if lead and not first:
                sums[origin, 0] += weight
            for k in range(start, stop):
                a = lead + np.int64(positions[k])
                if a >= first:
                    scaled, row = weight * values[k], np.uint64(origin + a)
                    sums[row, 0] += lead * scaled
                    for other in range(start, stop if first else k + np.uint64(1)):
                        sums[row, np.uint64(lead) + positions[other]] += scaled * values[other]
