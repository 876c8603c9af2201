"""The threads' sums for a Gram matrix: by register tiles on packed rows, or by scattering sparse rows' products."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion import Given, Record, kernel, share
from proxframe.fusion.simd import TILE, WIDTH, add_gram_tile, fma, load, prefetch, splat, store, times, turn_square
from proxframe.matrix.sparse import Sparse
from proxframe.matrix.vectors import add_scaled, fill

_BAND = 32  # tiles, whose columns of the panel stay in the second level of cache while the others go by
_ROUNDING = 1e-7  # in single precision
_NEGLIGIBLE = 1e-24  # of the total weight: the products of lighter rows would underflow in single precision


class Sums(Record):
    weights: Vector
    columns: Indices
    counting: Indices  # 0, 1, ... for each row of the Gram matrix
    whole: Given[bool]  # the columns are all there are, in order
    centre: Vector  # of every column of the matrix
    gain: Vector
    squares: Vector  # each column's mean square, to keep panels of single precision in range; empty for doubles
    lead: Given[int]
    centred: Given[bool]  # the sums are of centred columns already, which cancels no digits
    table: Table  # each copy's rows `first` onwards, of which the lower triangle counts; it may be the result
    units: Table  # for each row of the Gram matrix: its centre, its scale in the panels, and its gain after that
    total: float = 1.0  # the unit of the weights in the panels
    first: int  # how many rows the result holds already
    copies: Given[int]  # of the sums, each for a share of the data's rows
    hands: Given[int]  # the parts that fill one copy, which take its bands of WIDTH rows in turn

    @kernel(inline=True)
    def origin(self, copy: int) -> int:
        """Row a of this copy is at origin + a."""
        return copy * (self.counting.size - self.first + WIDTH) - self.first

    @kernel(inline=True)
    def share_of(self, part: int) -> tuple[int, int, int, int]:
        """A part's origin, its hand, and the start and stop of its rows of the data."""
        copy = part // self.hands
        start, stop = share(self.weights.size, copy, self.copies)
        return self.origin(copy), part - copy * self.hands, start, stop

    @kernel(inline=True)
    def hand_of(self, a: Any) -> np.uint32:
        return np.uint32(a - self.first) // np.uint32(WIDTH) % np.uint32(self.hands)

    @kernel
    def read_units(self) -> None:
        units, columns, lead = self.units, self.columns, self.lead
        if self.squares.size:
            weights, total = self.weights, 1e-300
            for i in range(weights.size):
                total += weights[i] if weights[i] > 0.0 else 0.0
            self.total = total
        root = math.sqrt(self.total)
        units[0, 0], units[1, 0], units[2, 0] = 0.0, 1.0, root
        for a in range(columns.size):
            j = columns[a]
            spread = math.sqrt(self.squares[j]) if self.squares.size and self.squares[j] > 0.0 else 1.0
            units[0, lead + a], units[1, lead + a] = self.centre[j], 1.0 / spread
            units[2, lead + a] = self.gain[j] * spread * root

    @kernel
    def clear(self, origin: int, hand: int) -> None:
        for a in range(self.first, self.counting.size):
            if self.hand_of(a) == hand:
                fill(self.table[origin + a, : a + 1], 0.0)

    @kernel
    def collect(self, out: Table) -> None:
        table, first, size, centre, gain = self.table, self.first, self.counting.size, self.units[0], self.units[2]
        for block in range(first, size, WIDTH):
            end = block + WIDTH if block + WIDTH < size else size
            for a in range(block, end):
                row, target, own = table[a - first, : a + 1], out[a], gain[a]
                for copy in range(1, self.copies):
                    add_scaled(row, 1.0, table[self.origin(copy) + a])
                total = 0.0 if self.centred else row[0]
                for b in range(0, a + 1, WIDTH):
                    left = a + 1 - b
                    lanes = fma(load(centre, b, left), splat(-total), load(row, b, WIDTH))
                    store(target, b, left, times(lanes, times(load(gain, b, left), splat(own))))
                if not self.centred and centre[a] != 0.0:  # the first row, against the ones, has been written already
                    for b in range(a + 1):
                        target[b] -= centre[a] * own * out[b, 0]
            turned = block // WIDTH * WIDTH if end - block == WIDTH else 0
            for b in range(0, turned, WIDTH):
                turn_square(out, self.counting[block:], b, out, b, block)
            for b in range(turned, end):
                for a in range(block if block > b else b, end):
                    out[b, a] = out[a, b]
        # Centred columns that seemed to lean on the ones would unsettle an intercept that is exact.
        for a in range(1, size if self.lead and self.squares.size else 0):
            if abs(out[a, 0]) < _ROUNDING * math.sqrt(out[a, a]) * math.sqrt(out[0, 0]):
                out[a, 0] = out[0, a] = 0.0


class _Tiles(Record):
    """Packs the rows that count, scaled by the roots of their weights, into panels that register tiles multiply."""

    sums: Sums
    matrix: Any
    panels: NDArray
    chosen: NDArray
    roots: Table

    def pack(self, chosen: Indices, roots: Vector, top: int) -> None:
        """Into the panel that starts at this row."""
        raise NotImplementedError

    @kernel
    def run(self, part: int) -> None:
        sums, chosen, roots = self.sums, self.chosen[part], self.roots[part]
        weights, height, table, size = sums.weights, chosen.size, sums.table, sums.counting.size
        panel, unit = self.panels[part * height :], 1.0 / sums.total
        least = _NEGLIGIBLE * sums.total if sums.squares.size else 0.0
        origin, hand, i, stop = sums.share_of(part)
        stride = sums.hands * WIDTH
        sums.clear(origin, hand)
        while i < stop:
            count = 0
            while i < stop and count < height:
                chosen[count], roots[count] = i, weights[i]
                count += weights[i] > least
                i += 1
            for r in range(count):
                roots[r] = math.sqrt(roots[r] * unit)
            self.pack(chosen[:count], roots, part * height)
            for top in range(sums.first + hand * WIDTH, size, _BAND * stride):
                bottom = top + _BAND * stride if top + _BAND * stride < size else size
                for b in range(0, bottom, TILE):
                    for a in range(top, bottom, stride):
                        if a + WIDTH > b:
                            add_gram_tile(panel, count, a, b, table, origin + a)


class DenseTiles(_Tiles):
    raw: Table  # where rows wait for their centres to be taken off: the panels themselves, if those hold doubles

    @kernel
    def pack(self, chosen: Indices, roots: Vector, top: int) -> None:
        panel, raw = self.panels[top:], self.raw[top:]
        values, lead, count = self.matrix.values, self.sums.lead, self.sums.columns.size
        centre, scale = self.sums.units[0, lead:], self.sums.units[1, lead:]
        in_place = self.matrix.by_rows and self.sums.whole
        if not self.matrix.by_rows:
            self._turn(chosen, raw)
        elif not in_place:
            self._gather(chosen, raw)
        for r in range(chosen.size):
            source, target, root = r * raw.shape[1] + lead, r * panel.shape[1] + lead, splat(roots[r])
            panel[r, 0] = roots[r] if lead else panel[r, 0]
            for j in range(0, count, WIDTH):
                given = load(values, chosen[r] * count + j, count - j) if in_place else load(raw, source + j, WIDTH)
                centred = fma(load(centre, j, count - j), splat(-1.0), given)
                store(panel, target + j, WIDTH, times(centred, times(load(scale, j, count - j), root)))

    @kernel
    def _turn(self, chosen: Indices, panel: Table) -> None:
        """Storage by columns. Rows that follow each other go a square at a time."""
        values, columns, lead = self.matrix.values, self.sums.columns, self.sums.lead
        in_a_run = chosen.size > 0 and chosen[-1] - chosen[0] == chosen.size - 1
        turned = chosen.size // WIDTH * WIDTH if in_a_run else 0
        for j in range(0, columns.size, WIDTH):
            for r in range(0, turned, WIDTH):
                turn_square(values, columns[j:], chosen[r], panel, r, lead + j)
                for ahead in columns[j + WIDTH : j + 2 * WIDTH]:
                    prefetch(values, ahead * values.shape[1] + chosen[r])
        for j in range(columns.size if turned < chosen.size else 0):
            source, place = values[columns[j]], np.uint64(lead + j)
            for r in range(np.uint64(turned), np.uint64(chosen.size)):
                panel[r, place] = source[np.uint64(chosen[r])]

    @kernel
    def _gather(self, chosen: Indices, panel: Table) -> None:
        values, columns = self.matrix.values, self.sums.columns
        for r in range(chosen.size):
            source, target = values[chosen[r]], panel[r, self.sums.lead :]
            ahead = chosen[r + 1 if r + 1 < chosen.size else r] * source.size
            for j in range(columns.size):
                prefetch(values, ahead + columns[j])
                target[j] = source[np.uint64(columns[j])]


class SparseTiles(_Tiles):
    @kernel
    def pack(self, chosen: Indices, roots: Vector, top: int) -> None:
        matrix, centre, lead, panel = self.matrix, self.sums.centre, self.sums.lead, self.panels[top:]
        values, positions, starts, scale = matrix.values, matrix.positions, matrix.starts, self.sums.units[1, lead:]
        for r in range(chosen.size):
            panel[r, 0], target, root = roots[r], panel[r, lead:], roots[r]
            for j in range(centre.size):
                target[j] = -centre[j] * scale[j] * root
        for r in range(chosen.size):
            target, root = panel[r, lead:], roots[r]
            for k in range(np.uint64(starts[chosen[r]]), np.uint64(starts[chosen[r] + 1])):
                target[positions[k]] = (values[k] - centre[positions[k]]) * scale[positions[k]] * root


class Scatter(Record):
    """Adds each sparse row's products one by one."""

    sums: Sums
    matrix: Sparse
    rising: Given[bool]  # each row's positions

    @kernel
    def run(self, part: int) -> None:
        job, matrix = self.sums, self.matrix
        halves = self.rising and job.first == 0  # then an entry need meet only those before it
        values, positions, starts = matrix.values, matrix.positions, matrix.starts
        weights, sums, lead, first, alone = job.weights, job.table, job.lead, job.first, job.hands == 1
        origin, hand, begin, end = job.share_of(part)
        job.clear(origin, hand)
        for i in range(begin, end):
            weight = weights[i]
            if not weight > 0.0:
                continue
            start, stop = np.uint64(starts[i]), np.uint64(starts[i + 1])
            if lead and not first and not hand:
                sums[origin, 0] += weight
            for k in range(start, stop):
                a = lead + np.int64(positions[k])
                if a >= first and (alone or job.hand_of(a) == hand):
                    scaled, row = weight * values[k], np.uint64(origin + a)
                    sums[row, 0] += lead * scaled
                    for other in range(start, k + np.uint64(1) if halves else stop):
                        sums[row, np.uint64(lead) + positions[other]] += scaled * values[other]
