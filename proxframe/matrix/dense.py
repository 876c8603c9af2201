"""Dense float64 or float32 storage."""

from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.fusion import kernel
from proxframe.fusion.simd import WIDTH, fma, load, prefetch, splat, store, times, total
from proxframe.matrix.base import Matrix, even_bounds

# Blocks of rows from memory are smaller, so that fetching the next overlaps with the work on this one.
_BLOCK_BYTES, _STREAMED_BLOCK_BYTES = 2**17, 2**14
_CACHED_BYTES = 2**25
_STRIP = 4 * WIDTH


@kernel(inline=True)
def _entries(values: NDArray, position: int, left: int, squared: bool) -> object:
    lanes = load(values, position, left)
    return times(lanes, lanes) if squared else lanes


class Dense(Matrix):
    entry_cost = 0.12

    values: NDArray  # lines by positions
    lookahead: int  # how far ahead to prefetch: to the next lines that will be read; 0 if the cache holds them

    @classmethod
    def over(cls, array: NDArray, by_rows: bool | None = None) -> "Dense":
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
        if array.nbytes > _CACHED_BYTES:
            matrix.lookahead = (matrix.block_rows if by_rows else 8) * matrix.values.shape[1]
        return matrix

    @kernel
    def dots(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        values, lookahead = self.values, self.lookahead
        length = values.shape[1]
        for a in range(first, last, 4):
            # Four lines share each load of v. Past the last line, it stands in for the missing ones.
            b, c, d = a + (a + 1 < last), a + 2 * (a + 2 < last), a + 3 * (a + 3 < last)
            sum_a = sum_b = sum_c = sum_d = splat(0.0)
            for j in range(start, stop, WIDTH):
                lanes = load(v, j, stop - j)
                sum_a = fma(_entries(values, a * length + j, stop - j, squared), lanes, sum_a)
                sum_b = fma(_entries(values, b * length + j, stop - j, squared), lanes, sum_b)
                sum_c = fma(_entries(values, c * length + j, stop - j, squared), lanes, sum_c)
                sum_d = fma(_entries(values, d * length + j, stop - j, squared), lanes, sum_d)
                if lookahead:
                    prefetch(values, a * length + j + lookahead)
                    prefetch(values, c * length + j + lookahead)
                    if not self.by_rows:
                        prefetch(values, b * length + j + lookahead)
                        prefetch(values, d * length + j + lookahead)
            before = out[a]
            out[d] += total(sum_d)
            out[c] += total(sum_c)
            out[b] += total(sum_b)
            out[a] = before + total(sum_a)

    @kernel
    def combine(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        values, lookahead = self.values, self.lookahead
        length = values.shape[1]
        # A strip of `out` stays in registers across a group of lines, which is small if the lines are long.
        group = 8 if stop - start > 4 * _STRIP else 128
        while first < last:
            if v[first] == 0.0:
                first += 1
                continue
            end = first + group if first + group < last else last
            for j in range(start, stop, _STRIP):
                left = stop - j
                a, b = load(out, j, left), load(out, j + WIDTH, left - WIDTH)
                c, d = load(out, j + 2 * WIDTH, left - 2 * WIDTH), load(out, j + 3 * WIDTH, left - 3 * WIDTH)
                for line in range(first, end):
                    if v[line] != 0.0:
                        weight, at = splat(v[line]), line * length + j
                        a = fma(_entries(values, at, left, squared), weight, a)
                        b = fma(_entries(values, at + WIDTH, left - WIDTH, squared), weight, b)
                        c = fma(_entries(values, at + 2 * WIDTH, left - 2 * WIDTH, squared), weight, c)
                        d = fma(_entries(values, at + 3 * WIDTH, left - 3 * WIDTH, squared), weight, d)
                        if lookahead:
                            prefetch(values, at + lookahead)
                            prefetch(values, at + lookahead + WIDTH)
                            prefetch(values, at + lookahead + 2 * WIDTH)
                            prefetch(values, at + lookahead + 3 * WIDTH)
                store(out, j, left, a)
                store(out, j + WIDTH, left - WIDTH, b)
                store(out, j + 2 * WIDTH, left - 2 * WIDTH, c)
                store(out, j + 3 * WIDTH, left - 3 * WIDTH, d)
            first = end

    @property
    def entries(self) -> int:
        return self.values.size

    @property
    def sweeps_by_rows(self) -> bool:
        return self.by_rows or self.n_rows > self.n_columns

    @property
    def block_rows(self) -> int:
        room = _STREAMED_BLOCK_BYTES if self.values.nbytes > _CACHED_BYTES else _BLOCK_BYTES
        fitting = room // (self.values.itemsize * self.n_columns) // 4 * 4
        return min(max(fitting, 4 if self.by_rows else 256), 512)

    def split(self, parts: int) -> Indices:
        return even_bounds(self.n_rows if self.sweeps_by_rows else self.n_columns, parts)

    def unwrap(self) -> NDArray:
        return self.values if self.by_rows else self.values.T
