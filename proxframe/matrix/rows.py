"""Rows in any order, for the methods that visit a few at a time."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion import Record, kernel
from proxframe.fusion.simd import WIDTH, fma, load, prefetch, splat, total
from proxframe.matrix.base import Matrix
from proxframe.matrix.sparse import Sparse, line_dot


class Rows(Record):
    """A storage says where a row's entries lie and which column each is in. Every loop is written once, here.

    Vectors over the columns are flat: features by outputs, row after row. Vectors over the chosen rows are
    tables of outputs by rows.
    """

    values: NDArray

    def entries(self, i: int) -> tuple[NDArray, Any]:
        """Row i's values, and whatever `column` needs to place them."""
        raise NotImplementedError

    def column(self, places: Any, k: int) -> np.uint64:
        """Of a row's k-th value."""
        raise NotImplementedError

    def with_values(self, dtype: type) -> Self:
        """The same pattern, with uninitialised values of another type."""
        fields = {name: getattr(self, name) for name in self._kinds}
        return type(self)(**fields | {"values": np.empty(self.values.shape, dtype)})

    def fetch(self, i: int) -> None:
        """Start loading a row that will be needed soon."""
        raise NotImplementedError

    @kernel(inline=True)
    def expect(self, i: int, following: int) -> None:
        """Say which row's `long_dot` will follow that of row i."""
        self.fetch(following)

    @kernel(inline=True, reorders=False)  # a vectorised gather is slower than this
    def dot(self, i: int, v: Vector, output: int, outputs: int) -> float:
        (values, places), total = self.entries(i), 0.0
        for k in range(values.size):
            total += values[k] * v[self.column(places, k) * np.uint64(outputs) + np.uint64(output)]
        return total

    @kernel(inline=True)
    def long_dot(self, i: int, v: Vector) -> float:
        """As `dot`, for one output and a row of many entries."""
        return self.dot(i, v, 0, 1)

    @kernel(inline=True)
    def add(self, i: int, weight: float, out: Vector, output: int, outputs: int) -> None:
        """out += weight * row i"""
        values, places = self.entries(i)
        for k in range(values.size):
            out[self.column(places, k) * np.uint64(outputs) + np.uint64(output)] += weight * values[k]

    @kernel
    def dots(self, chosen: Indices, v: Vector, out: Table) -> None:
        """out[:, r] += (row chosen[r]) . v"""
        outputs = out.shape[0]
        for r in range(chosen.size):
            if outputs == 1:  # a constant stride makes a faster loop
                out[0, r] += self.dot(chosen[r], v, 0, 1)
            else:
                for c in range(outputs):
                    out[c, r] += self.dot(chosen[r], v, c, outputs)

    @kernel
    def combine(self, chosen: Indices, weights: Table, out: Vector) -> None:
        """out += sum of weights[:, r] * (row chosen[r])"""
        outputs = weights.shape[0]
        for r in range(chosen.size):
            if outputs == 1:
                self.add(chosen[r], weights[0, r], out, 0, 1)
            else:
                for c in range(outputs):
                    self.add(chosen[r], weights[c, r], out, c, outputs)


@kernel(inline=True)
def _add_product(sums: Any, values: NDArray, origin: int, v: Vector, j: int, left: int) -> Any:
    return fma(load(values, origin + j, left), load(v, j, left), sums)


class DenseRows(Rows):
    width: int
    lookahead: int = 0  # how far ahead `long_dot` prefetches

    dot = kernel(inline=True)(Rows.dot.py_func)  # type: ignore[attr-defined]  # the same loop, free to vectorise

    @kernel(inline=True)
    def entries(self, i: int) -> tuple[NDArray, Any]:
        return self.values[np.uint64(i)], 0

    @kernel(inline=True)
    def column(self, places: Any, k: int) -> np.uint64:
        return np.uint64(k)

    @kernel(inline=True)
    def expect(self, i: int, following: int) -> None:
        self.lookahead = (following - i) * self.width

    @kernel
    def long_dot(self, i: int, v: Vector) -> float:
        """The processor's own prefetching starts afresh at each row, which leaves half of the memory's speed unused."""
        values, width, lookahead = self.values, self.width, self.lookahead
        origin, whole = i * width, width - width % (4 * WIDTH)
        a = b = c = d = splat(0.0)
        for j in range(0, whole, 4 * WIDTH):
            prefetch(values, origin + j + lookahead)
            prefetch(values, origin + j + lookahead + 2 * WIDTH)
            a, b = _add_product(a, values, origin, v, j, WIDTH), _add_product(b, values, origin, v, j + WIDTH, WIDTH)
            c = _add_product(c, values, origin, v, j + 2 * WIDTH, WIDTH)
            d = _add_product(d, values, origin, v, j + 3 * WIDTH, WIDTH)
        for j in range(whole, width, WIDTH):
            prefetch(values, origin + j + lookahead)
            a = _add_product(a, values, origin, v, j, width - j)
        one = splat(1.0)
        return total(fma(fma(a, one, b), one, fma(c, one, d)))

    @kernel(inline=True)
    def fetch(self, i: int) -> None:
        for ahead in (0, 8, 16, 24):
            prefetch(self.values, i * self.width + ahead)


class SparseRows(Rows):
    positions: NDArray
    starts: Indices

    @kernel(inline=True)
    def entries(self, i: int) -> tuple[NDArray, Any]:
        start, stop = self.starts[np.uint64(i)], self.starts[np.uint64(i + 1)]
        return self.values[start:stop], self.positions[start:stop]

    @kernel(inline=True)
    def column(self, places: Any, k: int) -> np.uint64:
        return np.uint64(places[k])

    @kernel(inline=True)
    def long_dot(self, i: int, v: Vector) -> float:
        k, end = np.uint64(self.starts[i]), np.uint64(self.starts[i + 1])
        return line_dot(self.values, self.positions, k, end, v, ones=False, fetching=False)

    @kernel(inline=True)
    def fetch(self, i: int) -> None:
        first, last = self.starts[np.uint64(i)], self.starts[np.uint64(i + 1)] - 1
        for k in (first, (first + last) >> 1, last):
            prefetch(self.values, k)
        for k in (first, last):
            prefetch(self.positions, k)


def rows_of(matrix: Matrix) -> Rows:
    """Over the same memory as a matrix that is stored by rows."""
    if isinstance(matrix, Sparse):
        return SparseRows(values=matrix.values, positions=matrix.positions, starts=matrix.starts)
    return DenseRows(values=matrix.unwrap(), width=matrix.n_columns)
