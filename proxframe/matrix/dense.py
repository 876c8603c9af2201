"""Dense float64 or float32 storage."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.fusion import kernel
from proxframe.fusion.simd import WIDTH, fma, load, load_before, prefetch, splat, store, times, total, until_aligned
from proxframe.matrix.base import Matrix, even_bounds

# A block of short rows stays in the first level of cache, and one of long rows in the second.
_FIRST_LEVEL_BYTES, _SECOND_LEVEL_BYTES = 28 * 2**10, 2**18
_FETCHING_PAYS = 2**22  # bytes of the matrix
# Going across columns, memory is slow unless each is read in long runs.
_RUN = 1024
# Loads that straddle cache lines slow a pass by a sixth. On a run this long, avoiding them is worth a partial load.
_ALIGNING_PAYS = 96


@kernel(inline=True)
def _squares_if(squared: bool, a: Any, b: Any, c: Any, d: Any) -> Any:
    return (times(a, a), times(b, b), times(c, c), times(d, d)) if squared else (a, b, c, d)


@kernel(inline=True)
def _across(values: NDArray, origins: Any, j: int, left: int, squared: bool) -> Any:
    """The lanes at position j of the four lines that start at `origins`."""
    a, b = load(values, origins[0] + j, left), load(values, origins[1] + j, left)
    return _squares_if(squared, a, b, load(values, origins[2] + j, left), load(values, origins[3] + j, left))


@kernel(inline=True)
def _across_before(values: NDArray, origins: Any, j: int, count: int, squared: bool) -> Any:
    a, b = load_before(values, origins[0] + j, count), load_before(values, origins[1] + j, count)
    c, d = load_before(values, origins[2] + j, count), load_before(values, origins[3] + j, count)
    return _squares_if(squared, a, b, c, d)


@kernel(inline=True)
def _whole_lanes(values: NDArray, origin: int, start: int, stop: int) -> tuple[int, int]:
    """The part of a run that is read in whole loads: aligned ones, for the line at `origin`, if the run is long.

    Each lane still sums every eighth entry in order, so results do not depend on where the matrix lies in memory.
    """
    begin = start + until_aligned(values, origin + start) * (stop - start >= _ALIGNING_PAYS)
    return begin, stop - (stop - begin) % WIDTH


@kernel(inline=True)
def _add_products(sums: Any, lines: Any, v: Any) -> Any:
    return fma(lines[0], v, sums[0]), fma(lines[1], v, sums[1]), fma(lines[2], v, sums[2]), fma(lines[3], v, sums[3])


@kernel(inline=True)
def _add_weighted(out: Any, lines: Any, weights: Any) -> Any:
    half = fma(lines[1], weights[1], fma(lines[0], weights[0], out))
    return fma(lines[3], weights[3], fma(lines[2], weights[2], half))


@kernel(inline=True)
def _fetch(values: NDArray, one: int, other: int, lookahead: int) -> None:
    """Each product fetches two in four of the next block's lines, so that memory is busy during both."""
    if lookahead:
        prefetch(values, one + lookahead)
        prefetch(values, other + lookahead)


@kernel(inline=True)
def _next_line(v: Vector, line: int, last: int) -> int:
    """The first from `line` on that has any weight, or one past `last`."""
    while line < last and v[np.uint64(line)] == 0.0:
        line += 1
    return line


@kernel(inline=True)
def _line(v: Vector, line: int, stand_in: int, last: int, length: int) -> Any:
    """Where it starts, and its weight in every lane."""
    if line < last:
        return line * length, splat(v[np.uint64(line)])
    return stand_in * length, splat(0.0)


class Dense(Matrix):
    entry_cost = 0.12

    values: NDArray  # lines by positions
    lookahead: int  # how far ahead to prefetch: to the next block of rows; 0 for not at all

    @classmethod
    def over(cls, array: NDArray, by_rows: bool | None = None) -> Dense:
        """Wrap a contiguous array, in either order, without copying it."""
        by_rows = array.flags.c_contiguous if by_rows is None else by_rows
        n_rows, n_columns = array.shape
        matrix = cls(
            n_rows=n_rows,
            n_columns=n_columns,
            by_rows=by_rows,
            values=array if by_rows else array.T,
            lookahead=0,
        )
        if by_rows and array.nbytes > _FETCHING_PAYS:
            block = matrix.block_rows * n_columns
            matrix.lookahead = block if block * array.itemsize <= _SECOND_LEVEL_BYTES else 0
        return matrix

    @kernel
    def dots(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        values, lookahead = self.values, self.lookahead
        length, zero = values.shape[1], splat(0.0)
        begin, end = _whole_lanes(values, first * length, start, stop)
        head, tail = load_before(v, begin, begin - start), load(v, end, stop - end)
        # A block of rows stored by columns has just been combined, and its last columns are the nearest in cache.
        backwards = stop - start < length
        for onward in range(first, last, 4):
            a = first + (last - 1 - onward) // 4 * 4 if backwards else onward
            # Four lines share each load of v. Past the last line, it stands in for the missing ones.
            b, c, d = a + (a + 1 < last), a + 2 * (a + 2 < last), a + 3 * (a + 3 < last)
            origins = a * length, b * length, c * length, d * length
            sums = zero, zero, zero, zero
            if begin > start:
                sums = _add_products(sums, _across_before(values, origins, begin, begin - start, squared), head)
            for j in range(begin, end, WIDTH):
                sums = _add_products(sums, _across(values, origins, j, WIDTH, squared), load(v, j, WIDTH))
                _fetch(values, origins[0] + j, origins[2] + j, lookahead)
            sums = _add_products(sums, _across(values, origins, end, stop - end, squared), tail)
            _fetch(values, origins[0] + end, origins[2] + end, lookahead)
            before = out[a]
            out[d] += total(sums[3])
            out[c] += total(sums[2])
            out[b] += total(sums[1])
            out[a] = before + total(sums[0])

    @kernel
    def combine(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        values, lookahead = self.values, self.lookahead
        length, following = values.shape[1], _next_line(v, first, last)
        begin, end = _whole_lanes(values, first * length, start, stop)
        # Both are held throughout, since a load would wait long for a partial store.
        head, tail = load(out, start, begin - start), load(out, end, stop - end)
        while following < last:
            # Four lines share each load and store of `out`. Any that are missing are the first again, at no weight.
            a = following
            b = _next_line(v, a + 1, last)
            c = _next_line(v, b + 1, last)
            d = _next_line(v, c + 1, last)
            following = _next_line(v, d + 1, last)
            (at_a, weight_a), (at_b, weight_b) = _line(v, a, a, last, length), _line(v, b, a, last, length)
            (at_c, weight_c), (at_d, weight_d) = _line(v, c, a, last, length), _line(v, d, a, last, length)
            origins, weights = (at_a, at_b, at_c, at_d), (weight_a, weight_b, weight_c, weight_d)
            if begin > start:
                head = _add_weighted(head, _across(values, origins, start, begin - start, squared), weights)
            for j in range(begin, end, WIDTH):
                lines = _across(values, origins, j, WIDTH, squared)
                store(out, j, WIDTH, _add_weighted(load(out, j, WIDTH), lines, weights))
                _fetch(values, at_b + j, at_d + j, lookahead)
            tail = _add_weighted(tail, _across(values, origins, end, stop - end, squared), weights)
            _fetch(values, at_b + end, at_d + end, lookahead)
        store(out, start, begin - start, head)
        store(out, end, stop - end, tail)

    @property
    def entries(self) -> int:
        return self.values.size

    @property
    def sweeps_by_rows(self) -> bool:
        return self.by_rows or self.n_rows > self.n_columns

    @property
    def block_rows(self) -> int:
        if not self.by_rows:
            return _RUN
        row = self.values.itemsize * self.n_columns
        # The loss takes several vectors of rows at once, and any that are left over one by one.
        return min(_FIRST_LEVEL_BYTES // row // 16 * 16, 512) or min(max(_SECOND_LEVEL_BYTES // row // 4 * 4, 4), 64)

    def split(self, parts: int) -> Indices:
        return even_bounds(self.n_rows if self.sweeps_by_rows else self.n_columns, parts)

    def unwrap(self) -> NDArray:
        return self.values if self.by_rows else self.values.T
