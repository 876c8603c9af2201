"""A Cholesky factor R'R that can gain and lose columns."""

import math

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.fusion import Given, Link, Record, Team, kernel, share
from proxframe.fusion.simd import TILE, WIDTH, add_gram_tile
from proxframe.maths import dot
from proxframe.matrix.gram import padded_table
from proxframe.matrix.vectors import add_scaled, fill

SHIFT = 1e-12
# Rows are finished a panel at a time, so that those above are read from memory once for a panel, some at a time.
_PANEL, _AT_A_TIME = 96, 128


class Cholesky(Record):
    upper: Table  # R, in the upper triangle of the leading `size` rows
    sums: Table  # for each row of a panel, its products with the rows above
    shift: Given[float]  # this share of the diagonal is added to it, so that a singular matrix factorises too
    size: int = 0
    least_pivot: float = 1.0  # as a share of its diagonal entry

    @classmethod
    def with_room(cls, capacity: int, shift: float = SHIFT) -> Cholesky:
        return cls(
            upper=padded_table(capacity, capacity), sums=padded_table(min(capacity, _PANEL), capacity), shift=shift
        )

    @kernel
    def extend(self, size: int) -> None:
        """Grow to `size` columns. The new ones must hold the matrix's entries, down to the diagonal."""
        for top in range(0, size, _PANEL):
            self.sum_above(top, size, 0, 1)
            self._finish(top, size)
        self.size = size

    def factorise(self, extra: Vector, team: Team) -> None:
        """As `extend` from nothing, on all threads, for the matrix plus diag(extra)."""
        size, places = extra.size, np.arange(extra.size)
        self.upper[places, places] += extra
        self.size, self.least_pivot = 0, 1.0
        if size <= 2 * _PANEL:
            self.extend(size)
            return
        panel = _Panel(factor=self, size=size, parts=team.size)
        for top in range(0, size, _PANEL):
            panel.top = top
            team.run(Link(panel.sum_above), team.size)
            self._finish(top, size)
        self.size = size

    @kernel
    def read_lower(self, roots: Vector) -> None:
        """Above the diagonal, put the symmetric matrix that lies below it, times `roots` on both sides.

        `factorise` leaves the lower triangle alone, so one table can hold both a matrix and its factor.
        """
        upper, size = self.upper, roots.size
        for top in range(0, size, TILE):
            for b in range(top, size):
                for a in range(top, top + TILE if top + TILE < b else b):
                    upper[a, b] = roots[a] * upper[b, a] * roots[b]

    @kernel
    def sum_above(self, top: int, size: int, part: int, parts: int) -> None:
        """Fill a share of the columns of `sums`, for the panel that starts at row `top`."""
        upper, sums = self.upper, self.sums
        height = _PANEL if top + _PANEL < size else (size - top + WIDTH - 1) // WIDTH * WIDTH
        first = (self.size if self.size > top else top) // TILE
        start, stop = share((size + TILE - 1) // TILE - first, part, parts)
        start, stop = TILE * (first + start), TILE * (first + stop)
        for i in range(height):
            fill(sums[i, start:stop], 0.0)
        for above in range(0, top, _AT_A_TIME):
            rows = upper[above : above + _AT_A_TIME if above + _AT_A_TIME < top else top]
            for b in range(start, stop, TILE):
                for i in range(0, height, WIDTH):
                    add_gram_tile(rows, len(rows), top + i, b, sums, i)

    @kernel
    def _finish(self, top: int, size: int) -> None:
        upper, old = self.upper, self.size
        for block in range(top, top + _PANEL if top + _PANEL < size else size, WIDTH):
            sums = self.sums[block - top :]
            for b in range((old if old > block else block) // TILE * TILE, size, TILE):
                add_gram_tile(upper[top:], block - top, block, b, sums, 0)
            for a in range(block, block + WIDTH if block + WIDTH < size else size):
                begin, diagonal = old if old > a else a, upper[a, a]
                row = upper[a, begin:size]
                for above in range(block - 1, a):
                    # The rows above the block come summed; those within it come one by one.
                    source = upper[above, begin:size] if above >= block else sums[a - block, begin:size]
                    add_scaled(row, -upper[above, a] if above >= block else -1.0, source)
                root = diagonal
                if a >= old:
                    pivot = self.shift * diagonal + abs(row[0])
                    if row[0] < -0.5 * self.shift * diagonal:  # the row is all rounding, which would grow at each pivot
                        fill(row, 0.0)
                    root = math.sqrt(pivot) if pivot > 0.0 else 1.0
                    self.least_pivot = pivot / diagonal if pivot < self.least_pivot * diagonal else self.least_pivot
                for j in range(row.size):
                    row[j] *= 1.0 / root
                upper[a, a] = root

    @kernel
    def solve(self, v: Vector) -> None:
        """Replace the first `size` entries of v by (R'R)^-1 v."""
        upper, size = self.upper, self.size
        for a in range(size):
            v[a] /= upper[a, a]
            add_scaled(v[a + 1 : size], -v[a], upper[a, a + 1 : size])
        for a in range(size - 1, -1, -1):
            v[a] = (v[a] - dot(v[a + 1 : size], upper[a, a + 1 : size])) / upper[a, a]

    def solved(self, v: Vector) -> Vector:
        """As `solve`, in a copy."""
        self.solve(solution := v.copy())
        return solution

    @kernel
    def remove(self, column: int) -> None:
        """Drop a row and column of the matrix: later columns move left, and rotations restore the triangle."""
        upper, size = self.upper, self.size - 1
        for a in range(column + 1):
            row = upper[a, column : size + 1]
            for j in range(row.size - 1):
                row[j] = row[j + 1]
        for a in range(column, size):
            top, bottom, source = upper[a, a:size], upper[a + 1, a:size], upper[a + 1, a + 1 : size + 1]
            length = math.sqrt(top[0] * top[0] + source[0] * source[0])
            cosine, sine = top[0] / length, source[0] / length
            for j in range(top.size):
                bottom[j] = source[j]
            for j in range(top.size):
                top[j], bottom[j] = cosine * top[j] + sine * bottom[j], cosine * bottom[j] - sine * top[j]
        self.size = size


class _Panel(Record):
    factor: Cholesky
    size: Given[int]
    parts: Given[int]
    top: Given[int] = 0

    @kernel
    def sum_above(self, part: int) -> None:
        self.factor.sum_above(self.top, self.size, part, self.parts)
