"""Passes over stored rows that serve several outputs at once.

A feature's coefficients lie side by side, as they do in x, padded to whole lanes. So an entry of the matrix is read
once for eight outputs, and a sparse one fetches one cache line where it would fetch eight.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Table, Vector
from proxframe.engine.linear.server import Server, sweep_over
from proxframe.engine.linear.sweep import RowActions, Sweep
from proxframe.fusion import kernel
from proxframe.fusion.simd import WIDTH, fma, load, prefetch, splat, stack_buffer, store, times
from proxframe.matrix import Matrix, Sparse
from proxframe.matrix.gram import aligned
from proxframe.matrix.vectors import fill

_FEWEST = 4  # outputs
_PAYS = 100_000  # entries times outputs, below which a pass is too quick to be worth compiling another for
# Dense rows this short stay in the first level of cache from one output to the next, so the lanes must be this full.
_SHORT, _FULL = 256, 0.75
_BLOCK_ENTRIES = 2**15  # in the second level of cache: a loss of many scores is slow on a few rows
_FETCHING_PAYS, _LOOKAHEAD = 2**17, 24  # coefficients, and entries


def _lanes_for(outputs: int) -> int:
    return -(-outputs // WIDTH) * WIDTH


def goes_across(matrix: Matrix, outputs: int) -> bool:
    if not (matrix.by_rows and outputs >= _FEWEST and matrix.entries * outputs > _PAYS):
        return False
    return isinstance(matrix, Sparse) or matrix.n_columns > _SHORT or outputs >= _FULL * _lanes_for(outputs)


def sweep_across(matrix: Matrix, actions: RowActions, parts: int) -> Sweep:
    shape = matrix.n_columns, _lanes_for(actions.slots.shape[1])
    table, kind = aligned(shape), _SparseSweep if isinstance(matrix, Sparse) else _DenseSweep
    table.fill(0.0)
    own = {"matrix": matrix, "table": table, "lane_sums": aligned((parts, table.size))}
    sweep = sweep_over(matrix, actions, parts, kind, **own)
    sweep.block_rows = max(sweep.block_rows, min(_BLOCK_ENTRIES // matrix.n_columns // WIDTH * WIDTH, 256))
    return sweep


@kernel(inline=True)
def _entry(value: Any, squared: bool) -> Any:
    return splat(np.float64(value) * value if squared else np.float64(value))


class _AcrossSweep(Sweep):
    """Its own two tables stand in for `coefficients` and for the outputs' rows of `sums`, which are left out."""

    matrix: Any
    table: Table  # features by lanes
    lane_sums: Table  # for each part, the same but flat

    def first_sums(self) -> Vector:
        return self.lane_sums[:, :: self.table.shape[1]].sum(axis=0)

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
    def add_products(self, start: int, stop: int) -> None:
        values, positions, starts = self.matrix.values, self.matrix.positions, self.matrix.starts
        table, lanes, squared = self.table, self.table.shape[1], self.squares()
        for i in range(start, stop):
            for first in range(0, lanes, WIDTH):
                total = splat(0.0)
                for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    _fetch(table, positions, k, lanes, first)
                    place = np.int64(positions[k]) * lanes + first
                    total = fma(_entry(values[k], squared), load(table, place, WIDTH), total)
                self._add_scores(i, first, total)

    @kernel
    def add_sums(self, part: int, _first: int, _last: int, start: int, stop: int) -> None:
        values, positions, starts = self.matrix.values, self.matrix.positions, self.matrix.starts
        sums, lanes, squared = self.lane_sums[part], self.table.shape[1], self.squares()
        for i in range(start, stop):
            for first in range(0, lanes, WIDTH):
                weights, counts = self._sources(i, first)
                for k in range(np.uint64(starts[i]), np.uint64(starts[i + counts])):
                    _fetch(sums, positions, k, lanes, first)
                    place = np.int64(positions[k]) * lanes + first
                    store(sums, place, WIDTH, fma(_entry(values[k], squared), weights, load(sums, place, WIDTH)))


class _DenseSweep(_AcrossSweep):
    """Four rows share each load from a table. Where there are fewer, some are repeated to no effect."""

    @kernel
    def add_products(self, start: int, stop: int) -> None:
        values, table, lanes, squared = self.matrix.values, self.table, self.table.shape[1], self.squares()
        for i in range(start, stop, 4):
            a, b, c = values[i], values[i + (i + 1 < stop)], values[i + 2 * (i + 2 < stop)]
            d = values[i + 3 * (i + 3 < stop)]
            for first in range(0, lanes, WIDTH):
                p = q = r = s = splat(0.0)
                for j in range(a.size):
                    own = load(table, j * lanes + first, WIDTH)
                    p, q = fma(_entry(a[j], squared), own, p), fma(_entry(b[j], squared), own, q)
                    r, s = fma(_entry(c[j], squared), own, r), fma(_entry(d[j], squared), own, s)
                for row in range(i, i + 4 if i + 4 < stop else stop):
                    self._add_scores(row, first, p)
                    p, q, r = q, r, s

    @kernel
    def add_sums(self, part: int, _first: int, _last: int, start: int, stop: int) -> None:
        values, sums, lanes, squared = self.matrix.values, self.lane_sums[part], self.table.shape[1], self.squares()
        for first in range(0, lanes, WIDTH):
            held, a, p = 0, values[start], splat(0.0)
            b, c, d, q, r, s = a, a, a, p, p, p
            for i in range(start, stop):
                weights, counts = self._sources(i, first)
                if counts:
                    a, b, c, d = (b, c, d, values[i]) if held else (values[i], values[i], values[i], values[i])
                    p, q, r, s, held = q, r, s, weights, held + 1
                if held == 4 or (held and i + 1 == stop):
                    for j in range(a.size):
                        total = fma(_entry(a[j], squared), p, load(sums, j * lanes + first, WIDTH))
                        total = fma(_entry(c[j], squared), r, fma(_entry(b[j], squared), q, total))
                        store(sums, j * lanes + first, WIDTH, fma(_entry(d[j], squared), s, total))
                    held, q, r, s = 0, splat(0.0), splat(0.0), splat(0.0)


class AcrossServer(Server):
    sweep: Any  # from `sweep_across`

    @kernel
    def place(self, x: Vector) -> bool:
        gain, centre, bias, table, non_zeros = self.gain, self.centre, self.sweep.bias, self.sweep.table, 0
        for j in range(gain.size):
            given, own, scale, mean = x[j * bias.size :], table[j], gain[j], centre[j]
            for c in range(bias.size):
                own[c] = coefficient = given[c] * scale
                bias[c] -= coefficient * mean
                non_zeros += coefficient != 0.0
        return non_zeros > 0

    @kernel
    def collect(self, out: Vector) -> None:
        gain, centre, sweep = self.gain, self.centre, self.sweep
        sums, totals, outputs, lanes = sweep.lane_sums, sweep.totals[0], sweep.bias.size, sweep.table.shape[1]
        for j in range(gain.size):
            for first in range(0, outputs, WIDTH):
                found = times(load(totals, 2 + first, WIDTH), splat(-centre[j]))
                for part in range(len(sums)):
                    found = fma(load(sums[part], j * lanes + first, WIDTH), splat(1.0), found)
                # Lanes that spill over are written again with the next feature.
                left = WIDTH if (gain.size - j) * outputs - first >= WIDTH else outputs - first
                store(out, j * outputs + first, left, times(found, splat(gain[j])))
