"""What the engine asks of a matrix."""

import copy
import functools
import mmap
from typing import Any, ClassVar, Self

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.fusion import Given, Record


@functools.lru_cache(maxsize=64)
def even_bounds(count: int, parts: int) -> Indices:
    return np.arange(parts + 1) * count // parts


class Matrix(Record):
    """A matrix stored as lines, which are its rows if `by_rows` and else its columns.

    The two kernels serve both orders: X v is `dots` over rows or `combine` over columns, and X'u the reverse.
    Each covers lines `first` to `last` and, along them, positions `start` to `stop`. Sparse storage takes
    whole lines. With `squared`, each entry is squared first.
    """

    entry_cost: ClassVar[float]  # rough nanoseconds for each entry of a product

    n_rows: Given[int]
    n_columns: Given[int]
    by_rows: Given[bool]
    values: Any

    def dots(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        """out[line] += line . v"""
        raise NotImplementedError

    def combine(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        """out += sum of v[line] * line, skipping the zeros of v"""
        raise NotImplementedError

    def times(self, v: Vector) -> Vector:
        """X v, on one thread."""
        return self._product(v, self.n_rows, self.by_rows)

    def transposed_times(self, u: Vector) -> Vector:
        return self._product(u, self.n_columns, not self.by_rows)

    def _product(self, v: Vector, size: int, along_lines: bool) -> Vector:
        out = np.zeros(size)
        if along_lines:
            self.dots(0, size, 0, v.size, v, out, False)
        else:
            self.combine(0, v.size, 0, size, v, out, False)
        return out

    @property
    def entries(self) -> int:
        """How many numbers are stored."""
        raise NotImplementedError

    @property
    def sweeps_by_rows(self) -> bool:
        """Whether a block of rows can be read on its own, so that one pass serves X x and X'u."""
        raise NotImplementedError

    @property
    def block_rows(self) -> int:
        """How many rows stay in cache from the product to the transposed product."""
        raise NotImplementedError

    def split(self, parts: int) -> Indices:
        """Bounds that share the work evenly: of rows if it `sweeps_by_rows`, else of columns."""
        raise NotImplementedError

    def transposed(self) -> Self:
        """Over the same memory."""
        flipped = copy.copy(self)
        flipped.n_rows, flipped.n_columns, flipped.by_rows = self.n_columns, self.n_rows, not self.by_rows
        return flipped

    @property
    def mapped(self) -> bool:
        """Whether it lives in a memory-mapped file, and so must not be copied."""
        owner = self.values
        while isinstance(owner, np.ndarray):
            owner = owner.base
        return isinstance(owner, mmap.mmap)

    def unwrap(self) -> Any:
        """The NumPy or SciPy array, rows by columns, over the same memory. Do not write to it."""
        raise NotImplementedError
