"""Weighted Gram matrices A' diag(weights) A, on all threads. Rows of weight zero cost nothing."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion import Link, Record, Team, kernel, share
from proxframe.fusion.simd import WIDTH, add_gram_tile, prefetch
from proxframe.matrix.base import Matrix
from proxframe.matrix.sparse import Sparse

# Rough costs in nanoseconds: of one product in a register tile, and of one scattered into memory.
_TILED, _SCATTERED = 0.02, 0.7
_COST_PER_THREAD = 20_000
_PANEL_BYTES = 2**19


class Design(NamedTuple):
    """The matrix A: a leading column of ones if there is an `intercept`, then (X[:, j] - centre[j]) * gain[j]."""

    matrix: Matrix  # by rows, if it is sparse
    centre: Vector
    gain: Vector
    intercept: bool


def padded_table(rows: int, columns: int) -> Table:
    """Uninitialised, with room for whole tiles. Rows start an odd number of cache lines apart, to share no set."""
    shape = rows + WIDTH, (columns // (2 * WIDTH) + 1) * 2 * WIDTH + WIDTH
    flat = np.empty(shape[0] * shape[1] + WIDTH)
    start = _misalignment(flat)
    return flat[start : start + shape[0] * shape[1]].reshape(shape)


@kernel
def _misalignment(flat: Vector) -> np.int64:
    """Several times quicker than asking NumPy from Python."""
    return -np.int64(flat.ctypes.data) // 8 % WIDTH


def gram_cost(matrix: Matrix, columns: int) -> float:
    """Nanoseconds on one thread, roughly, for some columns of a dense matrix or all of a sparse one."""
    return min(_tiled_cost(matrix, columns), _scattered_cost(matrix))


def _tiled_cost(matrix: Matrix, columns: int) -> float:
    packing = matrix.entries * columns / matrix.n_columns / 2
    return packing + matrix.n_rows * (5 + _TILED * (columns + 2 * WIDTH) ** 2 / 2)


def _scattered_cost(matrix: Matrix) -> float:
    if not isinstance(matrix, Sparse):
        return math.inf
    return _SCATTERED * matrix.row_pairs + 2 * matrix.entries + matrix.n_columns**2


class GramBuilder:
    """Builds Gram matrices of one design, and keeps its buffers from one to the next."""

    def __init__(self, design: Design, team: Team) -> None:
        self.design, self.team = design, team
        self.scattered = _scattered_cost(design.matrix) < _tiled_cost(design.matrix, design.matrix.n_columns)
        self.job: _Job | None = None
        self.columns: Indices | None = None

    def build(self, weights: Vector, out: Table, first: int = 0, columns: Indices | None = None) -> None:
        """Write rows and columns `first` onwards. Only a dense design can be cut down to some `columns`."""
        job, matrix = self.job, self.design.matrix
        count = matrix.n_columns if columns is None else columns.size
        size = count + self.design.intercept
        parts = min(self.team.size, 1 + int(gram_cost(matrix, count) // _COST_PER_THREAD))
        if job is None or size > self.room or parts * (size - first + WIDTH) > len(job.sums) or parts > self.most:
            job = self._allocate(size if columns is None else size + size // 2, first, parts)
        if columns is not self.columns:
            job.columns = np.arange(count) if columns is None else columns
            self.columns, job.whole = columns, columns is None
        job.weights, job.size, job.first, job.parts = weights, size, first, parts
        self.team.run(self.task, parts)
        job.collect(out)

    def _allocate(self, room: int, first: int, parts: int) -> "_Job":
        matrix, centre, gain, intercept = self.design
        self.job, self.room, self.most, self.columns = None, room, parts, None
        self.job = job = _Job(
            weights=gain,
            columns=np.arange(min(room, matrix.n_columns)),
            centre=centre,
            gain=gain,
            lead=int(intercept),
            centred=not self.scattered,
            sums=padded_table(parts * (room - first + WIDTH), room),
            units=np.empty((2, room)),
        )
        if self.scattered:
            assert isinstance(matrix, Sparse)
            self.task = Link(_Scatter(job=job, matrix=matrix).run)
        else:
            packer = _SparsePacker(matrix=matrix) if isinstance(matrix, Sparse) else _DensePacker(matrix=matrix)
            shape = parts, max(16, min(_PANEL_BYTES // (8 * room), 128, matrix.n_rows))
            panels, chosen = padded_table(shape[0] * shape[1], room), np.empty(shape, np.int64)
            self.task = Link(_Tiles(job=job, packer=packer, panels=panels, chosen=chosen, roots=np.empty(shape)).run)
        return job


class _Job(Record):
    weights: Vector
    columns: Indices
    centre: Vector  # of every column of the matrix
    gain: Vector
    lead: int
    centred: bool  # the sums are of centred columns already, which cancels no digits
    sums: Table  # each part's rows `first` onwards, of which the lower triangle counts
    units: Table
    whole: bool = True  # the columns are all there are, in order
    size: int = 0
    first: int = 0
    parts: int = 1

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
    def collect(self, out: Table) -> None:
        sums, first, size, centre, gain = self.sums, self.first, self.size, self.units[0], self.units[1]
        centre[0], gain[0] = 0.0, 1.0
        for a in range(self.lead, size):
            j = self.columns[a - self.lead]
            centre[a], gain[a] = 0.0 if self.centred else self.centre[j], self.gain[j]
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
    matrix: Matrix

    @kernel
    def pack(self, job: _Job, chosen: Indices, roots: Vector, panel: Table) -> None:
        values, centre, columns, count = self.matrix.values, job.centre, job.columns, job.size - job.lead
        if not self.matrix.by_rows:
            for j in range(count):
                source, shift, place = values[columns[j]], centre[columns[j]], np.uint64(job.lead + j)
                for r in range(chosen.size):
                    panel[r, place] = (source[np.uint64(chosen[r])] - shift) * roots[r]
            return
        for r in range(chosen.size):
            source, target, root = values[np.uint64(chosen[r])], panel[r, job.lead :], roots[r]
            if job.whole:
                for j in range(count):
                    target[j] = (source[j] - centre[j]) * root
            else:
                ahead = chosen[r + 1 if r + 1 < chosen.size else r] * source.size
                for j in range(count):
                    column = np.uint64(columns[j])
                    prefetch(values, ahead + columns[j])
                    target[j] = (source[column] - centre[column]) * root


class _SparsePacker(Record):
    matrix: Sparse

    @kernel
    def pack(self, job: _Job, chosen: Indices, roots: Vector, panel: Table) -> None:
        matrix, centre, lead = self.matrix, job.centre, job.lead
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
            self.packer.pack(job, chosen[:count], roots, panel)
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
