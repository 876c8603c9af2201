"""A Cholesky factor R'R that can gain and lose columns."""

import math

from proxframe.arrays import Table, Vector
from proxframe.fusion import Given, Record, kernel
from proxframe.fusion.simd import WIDTH, add_gram_tile
from proxframe.maths import dot
from proxframe.matrix.gram import padded_table
from proxframe.matrix.vectors import add_scaled, fill

SHIFT = 1e-12


class Cholesky(Record):
    upper: Table  # R, in the upper triangle of the leading `size` rows
    sums: Table
    shift: Given[float]  # this share of the diagonal is added to it, so that a singular matrix factorises too
    size: int = 0
    least_pivot: float = 1.0  # as a share of its diagonal entry

    @classmethod
    def with_room(cls, capacity: int, shift: float = SHIFT) -> "Cholesky":
        return cls(upper=padded_table(capacity, capacity), sums=padded_table(0, capacity), shift=shift)

    @kernel
    def extend(self, size: int) -> None:
        """Grow to `size` columns. The new ones must hold the matrix's entries, down to the diagonal."""
        upper, sums, old = self.upper, self.sums, self.size
        for block in range(0, size, WIDTH):
            start = (old if old > block else block) // (2 * WIDTH) * (2 * WIDTH)
            for i in range(WIDTH):
                fill(sums[i, start:size], 0.0)
            for b in range(start, size, 2 * WIDTH):
                add_gram_tile(upper, block, block, b, sums, 0)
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
        self.size = size

    @kernel
    def solve(self, v: Vector) -> None:
        """Replace the first `size` entries of v by (R'R)^-1 v."""
        upper, size = self.upper, self.size
        for a in range(size):
            v[a] /= upper[a, a]
            add_scaled(v[a + 1 : size], -v[a], upper[a, a + 1 : size])
        for a in range(size - 1, -1, -1):
            v[a] = (v[a] - dot(v[a + 1 : size], upper[a, a + 1 : size])) / upper[a, a]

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
