"""Copies of some rows or columns of a matrix, and of a matrix in the other order."""

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices
from proxframe.fusion import Link, Record, Team, kernel, share
from proxframe.matrix.base import Matrix
from proxframe.matrix.convert import as_matrix
from proxframe.matrix.dense import Dense
from proxframe.matrix.sparse import Sparse, fetch_ahead

_ENTRIES_PER_PART = 20_000
_GATHERED_ROWS = 16


def _parts(team: Team, entries: int) -> int:
    return min(team.size, 1 + entries // _ENTRIES_PER_PART)


def take_rows(matrix: Matrix, rows: Indices | slice) -> Matrix:
    """In the same storage and order. A slice of dense rows needs no copy."""
    if isinstance(rows, slice) or not isinstance(matrix, Dense):
        return as_matrix(matrix.unwrap()[rows])
    values = matrix.values.take(rows, axis=int(not matrix.by_rows))
    return Dense.over(values if matrix.by_rows else values.T, matrix.by_rows)


def take_columns(matrix: Matrix, columns: Indices, team: Team, earlier: tuple[Indices, Matrix] | None = None) -> Matrix:
    """Dense ones come by columns, and sparse ones in the matrix's own order, sorted only if `columns` is.

    An `earlier` result, with its columns, spares reading those from rows again.
    """
    if isinstance(matrix, Dense):
        return _dense_columns(matrix, columns, team, earlier)
    assert isinstance(matrix, Sparse)
    return (_sieved_columns if matrix.by_rows else _whole_columns)(matrix, columns, team)


def _dense_columns(matrix: Dense, columns: Indices, team: Team, earlier: tuple[Indices, Matrix] | None) -> Dense:
    out = np.empty((columns.size, matrix.n_rows), matrix.values.dtype)
    parts = _parts(team, out.size)
    source, lines = matrix.values, columns
    if matrix.by_rows:
        source, places = earlier[1].values if earlier else out, np.full(matrix.n_columns, -1)
        if earlier:
            places[earlier[0]] = np.arange(earlier[0].size)
        lines = places[columns]
    take = _DenseTake(
        matrix=matrix,
        columns=columns,
        source=source,
        lines=lines,
        gathered=(lines < 0).nonzero()[0],
        out=out,
        parts=parts,
    )
    team.run(Link(take.run), parts)
    return Dense.over(out.T, by_rows=False)


def _whole_columns(matrix: Sparse, columns: Indices, team: Team) -> Sparse:
    ends = (matrix.starts[columns + 1] - matrix.starts[columns]).cumsum()
    taken, parts = matrix.blank(matrix.n_rows, columns.size, False, ends[-1]), _parts(team, ends[-1])
    taken.starts[1:] = ends
    team.run(Link(_LineTake(matrix=matrix, lines=columns, out=taken, bounds=taken.split(parts)).run), parts)
    return taken


def _sieved_columns(matrix: Sparse, columns: Indices, team: Team) -> Sparse:
    places = np.full(matrix.n_columns, -1, np.int32)
    places[columns] = np.arange(columns.size)
    parts = _parts(team, matrix.entries)
    # Pages that are never written take no memory.
    taken = matrix.blank(matrix.n_rows, columns.size, True, matrix.entries + parts)
    sieve = _Sieve(matrix=matrix, places=places, out=taken, bounds=matrix.split(parts))
    team.run(Link(sieve.run), parts)
    sieve.close_gaps()
    return taken


def in_order(matrix: Matrix, by_rows: bool, team: Team) -> Matrix:
    """The matrix itself if it is stored that way, else one copy."""
    if matrix.by_rows == by_rows:
        return matrix
    if isinstance(matrix, Dense):
        return Dense.over(np.asarray(matrix.unwrap(), order="C" if by_rows else "F"), by_rows)
    assert isinstance(matrix, Sparse)
    out = matrix.blank(matrix.n_rows, matrix.n_columns, by_rows, matrix.entries)
    parts = min(_parts(team, matrix.entries), 1 + matrix.entries // out.starts.size)
    cursors = np.zeros((parts, out.starts.size - 1), np.int64)
    flip = _Transposition(matrix=matrix, out=out, bounds=matrix.split(parts), cursors=cursors)
    team.run(task := Link(flip.run), parts)
    flip.place_lines()
    team.run(task, parts)
    return out


class _DenseTake(Record):
    """Column j is line `lines[j]` of `source` or, where that is negative, is `gathered` from the matrix's rows."""

    matrix: Dense
    columns: Indices
    source: NDArray
    lines: Indices
    gathered: Indices
    out: NDArray
    parts: int

    @kernel
    def run(self, part: int) -> None:
        values, columns, lines, out = self.matrix.values, self.columns, self.lines, self.out
        first, last = share(columns.size, part, self.parts)
        for j in range(first, last):
            if lines[j] >= 0:
                source, target = self.source[lines[j]], out[j]
                for i in range(target.size):
                    target[i] = source[i]
        first, last = share(out.shape[1], part, self.parts)
        for start in range(first, last, _GATHERED_ROWS):
            for j in self.gathered:
                target, column = out[j], np.uint64(columns[j])
                for i in range(
                    np.uint64(start), np.uint64(start + _GATHERED_ROWS if start + _GATHERED_ROWS < last else last)
                ):
                    target[i] = values[i, column]


@kernel
def _copy_entries(source: Sparse, start: int, stop: int, out: Sparse, place: int) -> None:
    values, positions = source.values[start:stop], source.positions[start:stop]
    new_values, new_positions = out.values[place:], out.positions[place:]
    for k in range(values.size):
        new_values[k], new_positions[k] = values[k], positions[k]


class _LineTake(Record):
    matrix: Sparse
    lines: Indices
    out: Sparse
    bounds: Indices

    @kernel
    def run(self, part: int) -> None:
        starts, lines = self.matrix.starts, self.lines
        for i in range(self.bounds[part], self.bounds[part + 1]):
            _copy_entries(self.matrix, starts[lines[i]], starts[lines[i] + 1], self.out, self.out.starts[i])


class _Sieve(Record):
    """Keeps the entries whose position has a place. Each part writes from where it reads, and gaps close later."""

    matrix: Sparse
    places: NDArray
    out: Sparse
    bounds: Indices

    @kernel
    def run(self, part: int) -> None:
        values, positions, starts, places = self.matrix.values, self.matrix.positions, self.matrix.starts, self.places
        kept_values, kept_positions, kept_starts = self.out.values, self.out.positions, self.out.starts
        kept, fetching = np.uint64(starts[self.bounds[part]] + part), self.matrix.is_large()
        for line in range(self.bounds[part], self.bounds[part + 1]):
            for k in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
                if fetching:
                    fetch_ahead(values, positions, k, False)
                place = places[positions[k]]
                kept_values[kept], kept_positions[kept] = values[k], place  # overwritten if it is not wanted
                kept += np.uint64(place >= 0)
            kept_starts[line + 1] = kept

    @kernel
    def close_gaps(self) -> None:
        out, bounds = self.out, self.bounds
        for part in range(1, bounds.size - 1):
            written, place = self.matrix.starts[bounds[part]] + part, out.starts[bounds[part]]
            if bounds[part] < bounds[part + 1]:
                _copy_entries(out, written, out.starts[bounds[part + 1]], out, place)
            for line in range(bounds[part], bounds[part + 1]):
                out.starts[line + 1] -= written - place


class _Transposition(Record):
    """Each part first counts its entries for each new line, and then, given where those go, writes them."""

    matrix: Sparse
    out: Sparse
    bounds: Indices
    cursors: NDArray
    counted: bool = False

    @kernel
    def place_lines(self) -> None:
        """Turn the counts into the new lines' starts, and where each part writes in them."""
        cursors, starts, place = self.cursors, self.out.starts, 0
        for line in range(cursors.shape[1]):
            for part in range(cursors.shape[0]):
                cursors[part, line], place = place, place + cursors[part, line]
            starts[line + 1] = place
        self.counted = True

    @kernel
    def run(self, part: int) -> None:
        values, positions, starts = self.matrix.values, self.matrix.positions, self.matrix.starts
        new_values, new_positions, cursors = self.out.values, self.out.positions, self.cursors[part]
        first, last = self.bounds[part], self.bounds[part + 1]
        if not self.counted:
            for position in positions[starts[first] : starts[last]]:
                cursors[position] += 1
            return
        for line in range(first, last):
            for k in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
                place = np.uint64(cursors[positions[k]])
                cursors[positions[k]] += 1
                new_values[place], new_positions[place] = values[k], line
