"""LIBSVM text: a row a line, as `label index:value index:value ...` with rising indices."""

import math
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.data.targets import MAX_CLASSES
from proxframe.errors import InputError, warn
from proxframe.io.request import Request
from proxframe.io.scanner import Scanner
from proxframe.io.schema import Dataset, Schema
from proxframe.io.source import NoRowsError, Source
from proxframe.matrix.convert import MAX_FEATURES
from proxframe.text import counted, label, quote

_PIECE = 2**17  # characters scanned at a time, which stay in cache
_TOKEN = re.compile(rb"[^ \t\n#]*")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_LABEL_SET = re.compile(r"[0-9]{1,9}(,[0-9]{1,9})+")


def read_libsvm(source: Source, request: Request) -> Dataset:
    from scipy import sparse

    reader = _Reader(source, request.skip_rows)
    with source.text(request.skip_rows) as text:
        while piece := text.read(_PIECE) + source.line(text):
            reader.add((piece if piece.endswith("\n") else piece + "\n").encode(errors="replace"))
    if not reader.labels.size:
        raise source.error("it has no rows", kind=NoRowsError)
    indices, ends, like = reader.indices.finish(), reader.ends.finish(), request.like
    lowest, highest = (int(indices.min()), int(indices.max())) if indices.size else (1, 0)
    base = min(lowest, 1) if request.index_base is None else request.index_base
    if lowest < base:
        origin = "the model was fitted to a file that counts" if like else "--index-base says that it counts"
        raise source.error(f"it has feature index 0, but {origin} from 1")
    if like and request.index_base is None and lowest > 0 and 0 < highest < (request.n_features or 0):
        warn(
            "the model was not fitted to LIBSVM text, and this file fits it whether its indices count from 0 or 1; "
            "they are taken to count from 1, as is usual (--index-base sets it)"
        )
    if base:
        indices -= base
    width = highest + 1 - base
    if request.n_features is not None and width > request.n_features and not like:
        raise source.error(
            f"it has feature index {highest}, beyond n_features={request.n_features}; "
            "to ignore the features that a model has not seen, read it with like=model"
        )
    starts = ends.astype(np.int32 if indices.size < 2**31 else np.int64)
    X = sparse.csr_array((reader.values.finish(), indices, starts), shape=(starts.size - 1, width))
    y, names = reader.targets(like.target if like and like.index_base is not None else ())
    return Dataset(fit_width(X, request.n_features or width), y, schema=Schema(index_base=base, target=names))


def fit_width(X: Any, width: int) -> Any:
    """A CSR array padded, or cut with a warning, to a model's width."""
    if X.shape[1] <= width:
        return type(X)((X.data, X.indices, X.indptr), shape=(X.shape[0], width))
    narrow = X[:, :width]
    if lost := np.count_nonzero(X.data) - np.count_nonzero(narrow.data):
        message = f"ignored {counted(int(lost), 'value')} of features beyond the model's {width:,}"
        warn(message)
    return narrow


class _Growing:
    """An array that grows in place, so that the pieces and the whole are never in memory together."""

    def __init__(self, dtype: type, size: int = 0) -> None:
        self.array: NDArray = np.zeros(size, dtype)
        self.size = size

    def reserve(self, size: int) -> None:
        """Room that takes no memory until it is written, and is quicker to fill than room gained by growing."""
        self.array = np.empty(size, self.array.dtype)

    def extend(self, values: NDArray) -> None:
        if self.size + values.size > self.array.size:
            self.array.resize(self.size + self.size // 4 + values.size, refcheck=False)
        self.array[self.size : self.size + values.size] = values
        self.size += values.size

    def finish(self) -> NDArray:
        self.array.resize(self.size, refcheck=False)
        return self.array


class _Reader:
    def __init__(self, source: Source, lines_above: int) -> None:
        self.source = source
        self.labels, self.values = _Growing(np.float64), _Growing(np.float64)
        self.indices, self.ends = _Growing(np.int32), _Growing(np.int64, 1)
        self.label_sets: dict[int, list[int]] = {}  # the rows that have several labels
        self.first_set: tuple[int, str] | None = None
        self.first_unlabelled: int | None = None
        self._scanner: Scanner | None = None
        self._piece, self._room, self._lines = b"", 0, lines_above

    def add(self, piece: bytes) -> None:
        if self._scanner is None or len(piece) > self._room:
            self._room = len(piece) + _PIECE
            self._scanner = Scanner.sized_for(self._room, MAX_FEATURES)
        scanner, self._piece = self._scanner, piece
        if (fault := scanner.scan(np.frombuffer(piece, np.uint8))) >= 0:
            # An earlier number may be at fault too, and the first fault is the one to report.
            error = self._bad_index(fault)
            self.add(piece[:fault] + b"\n")
            raise error
        for slot, start in scanner.deferred[: 2 * scanner.n_deferred].reshape(-1, 2).tolist():
            if slot >= 0:
                scanner.values[slot] = self._number(start, "value")
            else:
                scanner.labels[-1 - slot] = self._label(start, self.labels.size - 1 - slot)
        if not self.values.size and self.source.is_plain_file:
            expected = scanner.n_entries * (os.path.getsize(self.source.path) // len(piece) + 1)
            self.indices.reserve(expected + expected // 4)
            self.values.reserve(expected + expected // 4)
        self.ends.extend(scanner.ends[: scanner.n_rows] + self.values.size)
        self.labels.extend(scanner.labels[: scanner.n_rows])
        self.indices.extend(scanner.indices[: scanner.n_entries])
        self.values.extend(scanner.values[: scanner.n_entries])
        self._lines += scanner.n_lines

    def _token(self, start: int) -> str:
        return _TOKEN.match(self._piece, start)[0].decode(errors="replace")  # type: ignore[index]

    def _line(self, position: int) -> int:
        return self._lines + self._piece.count(b"\n", 0, position) + 1

    def _number(self, start: int, role: str) -> float:
        token = self._token(start)
        if _NUMBER.fullmatch(token) and math.isfinite(value := float(token)):
            return value
        hint = "; LIBSVM text takes a decimal point, and spaces between entries" if re.search("[,;]", token) else ""
        if role == "label" and not hint and self._line(start) == 1:
            hint = "; if the line is a title, pass --skip-rows"
        problem = f"the {role} {quote(token)} is not a finite number{hint}" if token else "an index has no value"
        raise self.source.error(problem, self._line(start))

    def _label(self, start: int, row: int) -> float:
        token = self._token(start)
        if index := re.match("[0-9]+(?=:)", token):
            if float(index[0]) > MAX_FEATURES:
                raise self._bad_index(start)
            self.first_unlabelled = self.first_unlabelled or self._line(start)
        elif _LABEL_SET.fullmatch(token):
            self.label_sets[row] = list(map(int, token.split(",")))
            self.first_set = self.first_set or (self._line(start), token)
        else:
            return self._number(start, "label")
        return math.nan

    def _bad_index(self, start: int) -> InputError:
        token = self._token(start)
        if not (index := re.match("[0-9]+(?=:)", token)):
            problem = f"{quote(token)} is not index:value, with a whole number as the index"
        elif float(index[0]) > MAX_FEATURES:
            problem = f"the feature index {quote(index[0])} is above the limit of {MAX_FEATURES:,}; renumber them"
        else:
            problem = f"the indices of a row must rise, but {quote(token)} repeats one or is out of order"
        return self.source.error(problem, self._line(start))

    def targets(self, names: tuple[str, ...]) -> tuple[NDArray | None, tuple[str, ...]]:
        """The labels, or None if no row has any.

        If any row has several, or a model has the `names` of theirs, each gets a named column of 0 and 1.
        """
        labels = self.labels.finish()
        single = ~np.isnan(labels)
        if self.first_set is None and not (names and single.any()):
            if self.first_unlabelled and single.any():
                raise self.source.error("the row has no label, but other rows have", self.first_unlabelled)
            return labels if single.any() else None, ()
        rows = [*np.flatnonzero(single), *(row for row, members in self.label_sets.items() for _ in members)]
        found, places = np.unique(np.concatenate([labels[single], *self.label_sets.values()]), return_inverse=True)
        own = tuple(f"label_{label(one)}" for one in found.tolist())
        names = names or self._announced(own)
        columns = np.array([names.index(name) if name in names else -1 for name in own])[places]
        indicators = np.zeros((labels.size, len(names)))
        indicators[np.compress(columns >= 0, rows), columns[columns >= 0]] = 1.0
        return indicators, names

    def _announced(self, names: tuple[str, ...]) -> tuple[str, ...]:
        assert self.first_set
        line, token = self.first_set
        if len(names) > MAX_CLASSES:
            raise self.source.error(f"{quote(token)} is a list of labels, but there are over {MAX_CLASSES:,}", line)
        warn(
            f"{self.source.name}, line {line}: {quote(token)} is read as a list of labels, not as a decimal comma, "
            f"so y has a column of 0 and 1 for each of {len(names)} labels"
        )
        return names
