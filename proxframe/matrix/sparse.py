"""Compressed sparse storage, by rows or by columns."""

import bisect
import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.fusion import kernel, lazy
from proxframe.fusion.simd import STACK_BUFFER, WIDTH, add_first, load, prefetch, splat, stack_buffer, store, total
from proxframe.matrix.base import Matrix

_BLOCK_ENTRIES = 2**14
_ENTRIES_PER_LINE = 16  # what starting and leaving a line costs
_STRIP = 4 * WIDTH
_CHUNK = STACK_BUFFER - _STRIP
_FETCHING_PAYS, _LOOKAHEAD = 2**20, 512  # entries
_ONE, _TWO, _THREE, _FOUR = map(np.uint64, (1, 2, 3, 4))


@kernel(inline=True)
def fetch_ahead(values: NDArray, positions: NDArray, k: Any, ones: bool) -> None:
    """Every mispredicted end of a line stalls the processor's own prefetching, which slows a product by a third."""
    prefetch(positions, np.int64(k) + _LOOKAHEAD)
    if not ones:
        prefetch(values, np.int64(k) + _LOOKAHEAD)


@kernel(inline=True)
def _fetch_strip(values: NDArray, positions: NDArray, k: int, ones: bool) -> None:
    """Fetch the strip that lies one chunk after entry k."""
    for ahead in range(_CHUNK - _LOOKAHEAD, _CHUNK - _LOOKAHEAD + _STRIP, WIDTH):
        fetch_ahead(values, positions, k + ahead, ones)


@kernel(inline=True)
def _entry(values: NDArray, k: Any, ones: bool, squared: bool = False) -> float:
    value = 1.0 if ones else np.float64(values[k])
    return value * value if squared else value


@kernel(inline=True)
def _last_three(k: Any, end: Any) -> Any:
    """The one to three entries from k on, with repeats. A loop over them would mispredict its exit."""
    last = end - _ONE
    return k, k + np.uint64(k < last), last


@kernel(inline=True, reorders=False)  # a vectorised gather is slower than this
def line_dot(values: NDArray, positions: NDArray, k: Any, end: Any, v: Vector, ones: bool, fetching: bool) -> float:
    """Of a line: entries k to `end`. It keeps four sums, since one would wait on each addition."""
    a = b = c = d = 0.0
    while k + _FOUR <= end:
        if fetching:
            fetch_ahead(values, positions, k, ones)
        a += _entry(values, k, ones) * v[positions[k]]
        b += _entry(values, k + _ONE, ones) * v[positions[k + _ONE]]
        c += _entry(values, k + _TWO, ones) * v[positions[k + _TWO]]
        d += _entry(values, k + _THREE, ones) * v[positions[k + _THREE]]
        k += _FOUR
    if k < end:
        p, q, r = _last_three(k, end)
        a += _entry(values, p, ones) * v[positions[p]]
        second, third = _entry(values, q, ones) * v[positions[q]], _entry(values, r, ones) * v[positions[r]]
        b, c = b + (second if q > p else 0.0), c + (third if r > q else 0.0)
    return (a + b) + (c + d)


class Sparse(Matrix):
    """Each line's positions rise strictly, unless `take_columns` was given columns out of order.

    They are unsigned, which spares Numba's wrap-around checks.
    """

    entry_cost = 0.45

    values: NDArray
    positions: NDArray
    starts: Indices  # line i is starts[i] to starts[i + 1]
    ragged: bool  # a line's length is no guide to the next one's
    ones: bool  # every entry is 1, as indicators are, so the products need not read them

    @classmethod
    def over(cls, array: Any) -> Sparse:
        """Wrap a SciPy CSR or CSC array without copying its entries."""
        values, positions = np.ascontiguousarray(array.data), np.ascontiguousarray(array.indices)
        lengths = np.diff(array.indptr[:257])
        return cls(
            n_rows=array.shape[0],
            n_columns=array.shape[1],
            by_rows=array.format == "csr",
            values=values,
            positions=positions.view(f"u{positions.itemsize}"),
            starts=array.indptr.astype(np.int64),
            ragged=3 * np.count_nonzero(lengths[1:] != lengths[:-1]) > lengths.size,
            ones=bool((values[:64] == 1).all() and (values == 1).all()),
        )

    def blank(self, n_rows: int, n_columns: int, by_rows: bool, entries: int) -> Sparse:
        """An empty matrix of the same types, with room for some entries."""
        return Sparse(
            n_rows=n_rows,
            n_columns=n_columns,
            by_rows=by_rows,
            values=np.empty(entries, self.values.dtype),
            positions=np.empty(entries, self.positions.dtype),
            starts=np.zeros((n_rows if by_rows else n_columns) + 1, np.int64),
            ragged=True,
            ones=self.ones,
        )

    def compacted(self) -> tuple[Indices, Sparse]:
        """The columns that hold anything, or the first if none does, and a matrix of just those."""
        compact = copy.copy(self)
        if self.by_rows:
            used, positions = np.unique(self.positions[: self.entries], return_inverse=True)
            compact.positions = positions.astype(self.positions.dtype)
        else:
            used = (self.starts[1:] > self.starts[:-1]).nonzero()[0]
            compact.starts = np.append(self.starts[used] if used.size else 0, self.entries)
        compact.n_columns = max(used.size, 1)
        return used.astype(np.int64) if used.size else np.zeros(1, np.int64), compact

    @kernel(inline=True)
    def is_large(self) -> bool:
        """Whether a loop over the entries should `fetch_ahead`."""
        return self.starts[-1] > _FETCHING_PAYS

    @kernel(reorders=False)
    def dots(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        values, positions, starts, ones = self.values, self.positions, self.starts, self.ones
        if self.ragged and starts[last] - starts[first] < _STRIP * (last - first):
            self._ragged_dots(first, last, v, out, squared)
        elif squared:
            for line in range(first, last):
                found = 0.0
                for k in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
                    fetch_ahead(values, positions, k, ones)
                    found += _entry(values, k, ones, squared) * v[positions[k]]
                out[line] += found
        elif ones:  # with constant flags, the loops test none
            self._dot_lines(first, v, out[first:last], True)
        else:
            self._dot_lines(first, v, out[first:last], False)

    @kernel(inline=True, reorders=False)
    def _dot_lines(self, first: int, v: Vector, out: Vector, ones: bool) -> None:
        values, positions, starts = self.values, self.positions, self.starts[first:]
        end = np.uint64(starts[0])
        for line in range(out.size):
            k, end = end, np.uint64(starts[line + 1])
            out[line] += line_dot(values, positions, k, end, v, ones, True)

    @kernel
    def combine(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        starts, ones = self.starts, self.ones
        if self.ragged and self.by_rows and starts[last] - starts[first] < _STRIP * (last - first):
            self._ragged_combine(first, last, v, out, squared)
        elif ones or squared:  # the square of 1 is 1
            self._combine_lines(first, v[first:last], out, ones, True)
        else:
            self._combine_lines(first, v[first:last], out, False, False)

    @kernel(inline=True)
    def _combine_lines(self, first: int, v: Vector, out: Vector, ones: bool, squared: bool) -> None:
        values, positions, starts = self.values, self.positions, self.starts[first:]
        fetching, ragged, end = self.is_large(), self.ragged, np.uint64(starts[0])
        for line in range(v.size):
            weight, k, end = v[line], end, np.uint64(starts[line + 1])
            if weight == 0.0:
                continue
            while k + _FOUR <= end:
                if fetching:
                    fetch_ahead(values, positions, k, ones)
                for each in range(4):
                    at = k + np.uint64(each)
                    out[positions[at]] += _entry(values, at, ones, squared) * weight
                k += _FOUR
            if not ragged:
                for rest in range(k, end):
                    out[positions[rest]] += _entry(values, rest, ones, squared) * weight
            elif k < end:
                p, q, r = _last_three(k, end)
                i, j, m = positions[p], positions[q], positions[r]
                out[i], out[j], out[m] = (  # all are read first, so a repeat is added once
                    out[i] + _entry(values, p, ones, squared) * weight,
                    out[j] + _entry(values, q, ones, squared) * weight,
                    out[m] + _entry(values, r, ones, squared) * weight,
                )

    # Where lengths vary, a loop over each line's own entries spends most of its time on mispredicted exits.
    # So one flat loop goes over a chunk of entries, and another over the chunk's lines, a strip at a time.

    @kernel(reorders=False)
    def _ragged_dots(self, line: int, last: int, v: Vector, out: Vector, squared: bool) -> None:
        starts, terms, ones, fetching = self.starts, stack_buffer(), self.ones, self.is_large()
        for chunk in range(starts[line], starts[last], _CHUNK):
            end = chunk + _CHUNK if chunk + _CHUNK < starts[last] else starts[last]
            values, positions, k = self.values[chunk:end], self.positions[chunk:end], 0
            for i in range(values.size):
                terms[i] = v[positions[i]] if ones else values[i] * v[positions[i]]
            for i in range(values.size if squared and not ones else 0):
                terms[i] *= values[i]
            while line < last:
                line_end = starts[line + 1]
                sums, until = splat(0.0), (line_end if line_end < end else end) - chunk
                while True:
                    if fetching:
                        _fetch_strip(values, positions, k, ones)
                    sums = add_first(sums, load(terms, k, WIDTH), until - k)
                    sums = add_first(sums, load(terms, k + WIDTH, WIDTH), until - k - WIDTH)
                    sums = add_first(sums, load(terms, k + 2 * WIDTH, WIDTH), until - k - 2 * WIDTH)
                    sums = add_first(sums, load(terms, k + 3 * WIDTH, WIDTH), until - k - 3 * WIDTH)
                    k += _STRIP
                    if k >= until:
                        break
                out[line] += total(sums)
                if line_end > end:
                    break
                k, line = until, line + 1

    @kernel
    def _ragged_combine(self, line: int, last: int, v: Vector, out: Vector, squared: bool) -> None:
        starts, weights, ones, fetching = self.starts, stack_buffer(), self.ones, self.is_large()
        for chunk in range(starts[line], starts[last], _CHUNK):
            end = chunk + _CHUNK if chunk + _CHUNK < starts[last] else starts[last]
            values, positions, k = self.values[chunk:end], self.positions[chunk:end], 0
            while line < last:
                line_end = starts[line + 1]
                weight, until = splat(v[line]), (line_end if line_end < end else end) - chunk
                while True:  # what spills past the line's end is overwritten by the next line
                    if fetching:
                        _fetch_strip(values, positions, k, ones)
                    store(weights, k, WIDTH, weight)
                    store(weights, k + WIDTH, WIDTH, weight)
                    store(weights, k + 2 * WIDTH, WIDTH, weight)
                    store(weights, k + 3 * WIDTH, WIDTH, weight)
                    k += _STRIP
                    if k >= until:
                        break
                if line_end > end:
                    break
                k, line = until, line + 1
            for i in range(values.size if squared and not ones else 0):
                weights[i] *= values[i]
            for i in range(values.size):
                out[positions[i]] += weights[i] if ones else values[i] * weights[i]

    @property
    def entries(self) -> int:
        return int(self.starts[-1])

    @lazy
    def row_pairs(self) -> float:
        """Roughly how many pairs of entries share a row."""
        if not self.by_rows:
            return self.entries**2 / self.n_rows
        stride = 1 + self.n_rows // 1024
        return float(np.square(self.starts[1::stride] - self.starts[:-1:stride]).sum()) * stride / 2

    @property
    def sweeps_by_rows(self) -> bool:
        return self.by_rows

    @property
    def block_rows(self) -> int:
        return min(max(_BLOCK_ENTRIES * self.n_rows // (self.entries + 1) // 8 * 8, 8), 512)

    def split(self, parts: int) -> Indices:
        def work(line: int) -> int:
            return self.starts.item(line) + _ENTRIES_PER_LINE * line

        lines = range(self.starts.size - 1)
        cuts = [bisect.bisect_left(lines, work(len(lines)) * part // parts, key=work) for part in range(1, parts)]
        return np.array([0, *cuts, len(lines)])

    def unwrap(self) -> Any:
        from scipy import sparse

        signed = self.positions.view(f"i{self.positions.itemsize}")
        kind = sparse.csr_array if self.by_rows else sparse.csc_array
        return kind(
            (self.values[: self.entries], signed[: self.entries], self.starts.astype(signed.dtype)),
            shape=(self.n_rows, self.n_columns),
        )
