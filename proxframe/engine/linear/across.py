"""Passes over stored rows that serve several outputs at once.

A feature's coefficients for a panel of eight outputs lie side by side. So an entry of the matrix is read once for
them all, and a sparse one fetches one cache line where it would fetch eight. For sparse rows a feature's panels
follow one another, and for dense rows a panel's features do.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Table, Vector
from proxframe.engine.linear.server import Server, sweep_over
from proxframe.engine.linear.sweep import RowActions, Sweep
from proxframe.fusion import Given, kernel
from proxframe.fusion.simd import WIDTH, fma, load, prefetch, splat, stack_buffer, store, times
from proxframe.matrix import Dense, Matrix, Sparse
from proxframe.matrix.gram import aligned
from proxframe.matrix.vectors import fill

_FEWEST = 4  # outputs
_PAYS = 100_000  # entries times outputs, below which a pass is too quick to be worth compiling another for
# Dense rows this short stay in the first level of cache from one output to the next, so the lanes must be this full.
_SHORT, _FULL = 256, 0.75
_BLOCK_ENTRIES = 2**15  # in the second level of cache: a loss of many scores is slow on a few rows
_WHOLE_TABLE, _SPAN = 2**14, 384  # coefficients, beyond which dense rows are read this many columns at a time
_FETCHING_PAYS, _LOOKAHEAD = 2**17, 24  # coefficients, and entries


def _lanes_for(outputs: int) -> int:
    return -(-outputs // WIDTH) * WIDTH


def goes_across(matrix: Matrix, outputs: int) -> bool:
    if not (matrix.by_rows and outputs >= _FEWEST and matrix.entries * outputs > _PAYS):
        return False
    return isinstance(matrix, Sparse) or matrix.n_columns > _SHORT or outputs >= _FULL * _lanes_for(outputs)


def sweep_across(matrix: Matrix, actions: RowActions, parts: int) -> Sweep:
    width, lanes = matrix.n_columns, _lanes_for(actions.slots.shape[1])
    tables = aligned((1 + parts, width * lanes))
    tables[0] = 0.0
    own, dense = {"matrix": matrix, "table": tables[0], "lane_sums": tables[1:]}, isinstance(matrix, Dense)
    span = math.ceil(width / math.ceil(width / _SPAN)) if dense and width * lanes > _WHOLE_TABLE else width
    height = max(matrix.block_rows, min(_BLOCK_ENTRIES // span // WIDTH * WIDTH, 256))
    if isinstance(matrix, Dense):
        doubles = matrix.values if matrix.values.dtype == np.float64 else np.empty((0, 0))
        own.update(along=WIDTH, across=width, span=span, doubles=doubles, copies=np.empty((parts, height, span)))
    else:
        own.update(along=lanes, across=1)
    sweep = sweep_over(matrix, actions, parts, _DenseSweep if dense else _SparseSweep, **own)
    sweep.block_rows = height
    return sweep


@kernel(inline=True)
def _entry(value: Any, squared: bool) -> float:
    return np.float64(value) * value if squared else np.float64(value)


class _AcrossSweep(Sweep):
    """Its own two tables stand in for `coefficients` and for the outputs' rows of `sums`, which are left out."""

    matrix: Any
    table: Vector
    lane_sums: Table  # for each part
    along: Given[int]  # the tables' strides, for a feature and for a panel's first output
    across: Given[int]

    @kernel(inline=True)
    def place_of(self, j: int, first: int) -> int:
        """Of feature j in the panel that starts at output `first`."""
        return j * self.along + first * self.across

    def first_sums(self) -> Vector:
        return self.lane_sums[:, :: self.along].sum(axis=0)

    @kernel
    def clear(self, part: int, first: int, last: int) -> None:
        fill(self.lane_sums[part], 0.0)
        for moment in range(self.moments):
            fill(self.sums[part, moment], 0.0)

    @kernel(inline=True)
    def _add_scores(self, i: int, first: int, lanes: Any) -> None:
        """To row i, for the outputs from `first` on."""
        scores, found = self.slots[self.request.slot], stack_buffer()
        store(found, 0, WIDTH, lanes)
        for c in range(first, first + WIDTH if first + WIDTH < len(scores) else len(scores)):
            scores[c, i] += found[c - first]

    @kernel(inline=True)
    def _sources(self, i: int, first: int) -> tuple[Any, bool]:
        """Row i's u for the outputs from `first` on, and whether any is non-zero."""
        source, given, counts = self.slots[self.source], stack_buffer(), False
        for c in range(WIDTH):
            given[c] = source[first + c, i] if first + c < len(source) else 0.0
            counts |= given[c] != 0.0
        return load(given, 0, WIDTH), counts


@kernel(inline=True)
def _fetch(table: NDArray, positions: NDArray, k: Any, lanes: int, first: int) -> None:
    """What a later entry will need, if the table is too large to stay in cache."""
    ahead = np.int64(k) + _LOOKAHEAD
    if table.size > _FETCHING_PAYS and ahead < positions.size:
        prefetch(table, np.int64(positions[np.uint64(ahead)]) * lanes + first)


class _SparseSweep(_AcrossSweep):
    @kernel
    def add_products(self, part: int, start: int, stop: int) -> None:
        values, positions, starts = self.matrix.values, self.matrix.positions, self.matrix.starts
        table, lanes, squared = self.table, self.along, self.squares()
        for i in range(start, stop):
            for first in range(0, lanes, WIDTH):
                total = splat(0.0)
                for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    _fetch(table, positions, k, lanes, first)
                    place = np.int64(positions[k]) * lanes + first
                    total = fma(splat(_entry(values[k], squared)), load(table, place, WIDTH), total)
                self._add_scores(i, first, total)

    @kernel
    def add_sums(self, part: int, _first: int, _last: int, start: int, stop: int) -> None:
        values, positions, starts = self.matrix.values, self.matrix.positions, self.matrix.starts
        sums, lanes, squared = self.lane_sums[part], self.along, self.squares()
        for i in range(start, stop):
            for first in range(0, lanes, WIDTH):
                weights, counts = self._sources(i, first)
                for k in range(np.uint64(starts[i]), np.uint64(starts[i + counts])):
                    _fetch(sums, positions, k, lanes, first)
                    place = np.int64(positions[k]) * lanes + first
                    store(sums, place, WIDTH, fma(splat(_entry(values[k], squared)), weights, load(sums, place, WIDTH)))


class _DenseSweep(_AcrossSweep):
    """Four rows share each load from a table. Where there are fewer, some are repeated to no effect.

    A `span` of the block's columns stays in the second level of cache while each panel in turn stays in the first.
    """

    span: Given[int]
    doubles: Table  # the matrix, or nothing if it is in single precision
    copies: NDArray  # parts by rows by span

    @kernel
    def _tile(self, part: int, start: int, stop: int, left: int) -> tuple[Table, int, int]:
        """Rows in which the span's entries are ready to be multiplied, and its first column and its width in them."""
        width = self.span if left + self.span < self.matrix.n_columns else self.matrix.n_columns - left
        if self.doubles.size and not self.squares():
            return self.doubles[start:stop], left, width
        copies, squared = self.copies[part], self.squares()
        for i in range(stop - start):
            given, own = self.matrix.values[start + i, left:], copies[i]
            for j in range(width):
                own[j] = _entry(given[j], squared)
        return copies[: stop - start], 0, width

    @kernel
    def add_products(self, part: int, start: int, stop: int) -> None:
        table = self.table
        for left in range(0, self.matrix.n_columns, self.span):
            (rows, at, width), height = self._tile(part, start, stop, left), stop - start
            for first in range(0, self.bias.size, WIDTH):
                origin = self.place_of(left, first)
                for i in range(0, height, 4):
                    a, b = rows[i, at:], rows[i + (i + 1 < height), at:]
                    c, d = rows[i + 2 * (i + 2 < height), at:], rows[i + 3 * (i + 3 < height), at:]
                    p = q = r = s = splat(0.0)
                    for j in range(width):
                        own = load(table, origin + j * WIDTH, WIDTH)
                        p, q = fma(splat(a[j]), own, p), fma(splat(b[j]), own, q)
                        r, s = fma(splat(c[j]), own, r), fma(splat(d[j]), own, s)
                    for row in range(i, i + 4 if i + 4 < height else height):
                        self._add_scores(start + row, first, p)
                        p, q, r = q, r, s

    @kernel
    def add_sums(self, part: int, _first: int, _last: int, start: int, stop: int) -> None:
        for left in range(0, self.matrix.n_columns, self.span):
            rows, at, width = self._tile(part, start, stop, left)
            for first in range(0, self.bias.size, WIDTH):
                sums = self.lane_sums[part, self.place_of(left, first) :]
                held, a, p = 0, rows[0], splat(0.0)
                b, c, d, q, r, s = a, a, a, p, p, p
                for i in range(len(rows)):
                    (weights, counts), row = self._sources(start + i, first), rows[i, at:]
                    if counts:
                        a, b, c, d = (b, c, d, row) if held else (row, row, row, row)
                        p, q, r, s, held = q, r, s, weights, held + 1
                    if held == 4 or (held and i + 1 == len(rows)):
                        for j in range(width):
                            total = fma(splat(a[j]), p, load(sums, j * WIDTH, WIDTH))
                            total = fma(splat(c[j]), r, fma(splat(b[j]), q, total))
                            store(sums, j * WIDTH, WIDTH, fma(splat(d[j]), s, total))
                        held, q, r, s = 0, splat(0.0), splat(0.0), splat(0.0)


class AcrossServer(Server):
    sweep: Any  # from `sweep_across`

    @kernel
    def place(self, x: Vector) -> bool:
        gain, centre, sweep, non_zeros = self.gain, self.centre, self.sweep, 0
        bias, table = sweep.bias, sweep.table
        for j in range(gain.size):
            scale, mean = gain[j], centre[j]
            for first in range(0, bias.size, WIDTH):
                given, own, shifts = x[j * bias.size + first :], table[sweep.place_of(j, first) :], bias[first:]
                for c in range(shifts.size if shifts.size < WIDTH else WIDTH):
                    own[c] = coefficient = given[c] * scale
                    shifts[c] -= coefficient * mean
                    non_zeros += coefficient != 0.0
        return non_zeros > 0

    @kernel
    def collect(self, out: Vector) -> None:
        gain, centre, sweep = self.gain, self.centre, self.sweep
        sums, totals, outputs = sweep.lane_sums, sweep.totals[0], sweep.bias.size
        for j in range(gain.size):
            for first in range(0, outputs, WIDTH):
                found = times(load(totals, 2 + first, WIDTH), splat(-centre[j]))
                for part in range(len(sums)):
                    found = fma(load(sums[part], sweep.place_of(j, first), WIDTH), splat(1.0), found)
                # Lanes that spill over are written again with the next feature.
                left = WIDTH if (gain.size - j) * outputs - first >= WIDTH else outputs - first
                store(out, j * outputs + first, left, times(found, splat(gain[j])))
