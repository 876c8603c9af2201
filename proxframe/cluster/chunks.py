"""Dask collections as lists of row blocks, with other arrays cut to match."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from proxframe.errors import InputError
from proxframe.io import Dataset


def row_blocks(X: Any) -> list[Any]:
    """A delayed value for each partition of the rows, with all its columns."""
    if not (hasattr(X, "columns") or (isinstance(X, da.Array) and X.ndim == 2)):
        raise InputError(f"X must be a Dask array of rows by features, or a Dask data frame, not {X!r:.60}")
    return _blocks(X)


def _blocks(values: Any) -> list[Any]:
    if isinstance(values, da.Array) and values.numblocks[1:] > (1,):
        values = values.rechunk({1: -1})
    if isinstance(values, da.Array):
        return list(np.ravel(values.to_delayed()))
    # Tuning would merge the files of a few columns, and X's differently from y's.
    with dask.config.set({"optimization.tune.active": False}):
        return values.to_delayed()


def _count(values: Any) -> int:
    return values.numblocks[0] if isinstance(values, da.Array) else len(_blocks(values))


def _known_lengths(values: Any) -> tuple[int, ...] | None:
    return values.chunks[0] if isinstance(values, da.Array) and not np.isnan(values.shape[0]) else None


def _lengths(values: Any) -> tuple[int, ...]:
    """Where they are not known, this takes a pass over the data."""
    return _known_lengths(values) or dask.compute(*(block.shape[0] for block in _blocks(values)))


def aligned_rows(values: Any, name: str, X: Any) -> list[Any]:
    """`values`, which has an entry for each row of X, in X's partitions."""
    if values is None:
        return [None] * _count(X)
    if not dask.is_dask_collection(values):
        values = np.asarray(values)
    if getattr(values, "ndim", 0) not in (1, 2):
        raise InputError(f"{name} must have one entry for each row of X, but it is {values!r:.60}")
    if isinstance(values, np.ndarray):
        lengths = _lengths(X)
        _check_length(name, sum(lengths), len(values))
        return [dask.delayed(part, traverse=False) for part in np.split(values, np.cumsum(lengths)[:-1])]
    known = _known_lengths(values), _known_lengths(X)
    # The columns of one frame line up without being measured. Each partition is checked as it is loaded.
    if _count(values) == _count(X) and (known[0] == known[1]):
        return _blocks(values)
    lengths, own = _lengths(X), _lengths(values)
    _check_length(name, sum(lengths), sum(own))
    blocks, ends, own_ends = _blocks(values), np.cumsum(lengths), np.cumsum(own)
    pieces = []
    for start, stop in zip(ends - lengths, ends, strict=True):
        first = min(int(np.searchsorted(own_ends, start, "right")), len(own) - 1)
        last = max(int(np.searchsorted(own_ends, stop)), first)
        skipped = own_ends[first] - own[first]
        pieces.append(dask.delayed(_cut)(blocks[first : last + 1], start - skipped, stop - skipped))
    return pieces


def _cut(blocks: list[Any], start: int, stop: int) -> np.ndarray:
    return np.concatenate([np.asarray(block) for block in blocks])[start:stop].copy()


def _check_length(name: str, rows: int, length: int) -> None:
    if length != rows:
        raise InputError(f"the lengths differ: X has {rows} rows and {name} has {length}")


def map_rows(function: Callable[[Any, Any], np.ndarray], X: Any, offset: Any, example: np.ndarray) -> Any:
    """A Dask array of `function(rows, offset)` for each partition. `example` is a result, for its type and width."""
    if isinstance(X, Dataset):
        raise InputError("to predict on the workers, pass a Dask array or data frame, and not a Dataset of partitions")
    blocks, empty = row_blocks(X), example[:0]
    lengths = _known_lengths(X) or [np.nan] * len(blocks)
    apply = dask.delayed(_apply)
    shared = dask.delayed(function, traverse=False), dask.delayed(empty)
    return da.concatenate(
        [
            da.from_delayed(apply(*shared, block, shift), (length, *empty.shape[1:]), meta=empty)
            for block, shift, length in zip(blocks, aligned_rows(offset, "offset", X), lengths, strict=True)
        ]
    )


def _apply(function: Callable[[Any, Any], np.ndarray], empty: np.ndarray, rows: Any, offset: Any) -> np.ndarray:
    return function(as_scipy(rows), offset) if rows.shape[0] else empty


def as_scipy(block: Any) -> Any:
    """The arrays of the `sparse` package, which Dask's own documentation uses, convert themselves."""
    return block.to_scipy_sparse() if hasattr(type(block), "to_scipy_sparse") else block
