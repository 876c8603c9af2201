"""From Dask collections, or from files, to blocks on the workers that agree on their columns."""

import contextlib
import functools
import glob
import operator
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np

from proxframe.cluster.block import Block, Outline, Skipped
from proxframe.cluster.chunks import aligned_rows, as_scipy, row_blocks
from proxframe.cluster.tally import Tally
from proxframe.cluster.workers import Workers, start
from proxframe.errors import InputError, holding_warnings, warn
from proxframe.io import Dataset, Schema, read_data
from proxframe.io.frames import is_frame, read_frame
from proxframe.io.inputs import named_roles
from proxframe.io.request import Request
from proxframe.io.schema import Column, sorted_levels
from proxframe.io.source import NoRowsError
from proxframe.text import counted, label, quote

_PLACE = re.compile(r"(row|line) [\d,]+")


@dataclass(frozen=True, eq=False)
class Partitions:
    """The X of a Dataset whose rows, with their targets, weights and offsets, are on the workers."""

    remote = True

    workers: Workers
    shape: tuple[int, int]
    entries: int
    heaviest: float  # row weight
    weight: float  # the sum of the weights, over the heaviest
    y_columns: int
    count: int  # of those with rows
    has_offset: bool
    labels: list[Tally] | None  # if every partition has told them already

    @property
    def n_rows(self) -> int:
        return self.shape[0]

    @property
    def n_columns(self) -> int:
        return self.shape[1]


def _distribute(X: Any, y: Any, sample_weight: Any, offset: Any, baselines: bool) -> Dataset:
    """As `io.inputs.unwrap`, for a Dask array or frame, or for what `read_partitions` returned."""
    given = {"y": y, "sample_weight": sample_weight, "offset": offset}
    if isinstance(X, Dataset) and dask.is_dask_collection(X.X):
        X, given = X.X, {role: getattr(X, role) if value is None else value for role, value in given.items()}
    if not dask.is_dask_collection(X):
        if extra := [name for name, value in given.items() if value is not None]:
            raise InputError(f"the partitions bring their own {extra[0]}; name its column when reading them")
        data = X if isinstance(X, Dataset) else Dataset(X)
    else:
        if not hasattr(X, "columns") and (names := [role for role, value in given.items() if isinstance(value, str)]):
            raise InputError(f"{names[0]} names a column, but X is an array")
        request, values = named_roles(getattr(X, "columns", ()), Request(is_part=True), **given)
        parts = row_blocks(X)
        beside = [aligned_rows(value, role, X) for role, value in values.items()]
        load = dask.delayed(_from_chunk, pure=False)
        data = _gather([load(i, request, *chunks) for i, chunks in enumerate(zip(parts, *beside, strict=True))])
        if hasattr(X, "columns"):
            data = replace(data, schema=_in_category_order(data.schema, X))
    if not (baselines and (features := (schema := data.schema.with_baselines()).feature_names)):
        return data
    return replace(data, X=replace(data.X, shape=(data.X.n_rows, len(features))), schema=schema)


@contextlib.contextmanager
def distributed_for_fit(X: Any, y: Any, sample_weight: Any, offset: Any, baselines: bool) -> Iterator[Dataset]:
    """As `_distribute`, and frees the partitions afterwards unless the caller had loaded them."""
    data = _distribute(X, y, sample_weight, offset, baselines)
    try:
        yield data
    finally:
        if dask.is_dask_collection(X.X if isinstance(X, Dataset) else X):
            data.X.workers.release()


def load_files(paths: Any, reading: dict[str, Any]) -> Dataset:
    files = _matching(os.fspath(paths)) if isinstance(paths, str | os.PathLike) else list(paths)
    for role in ("target", "weight", "offset"):
        if str(np.ravel(reading.get(role) or "")[0]).startswith("@"):
            raise InputError(f"the {role} of partitioned data must be a column of each file, not @FILE")
    load, read = dask.delayed(_from_file, pure=False), functools.partial(read_data, is_part=True, **reading)
    return _gather([load(read, os.path.abspath(file)) for file in files])


def _matching(pattern: str) -> list[str]:
    files = [pattern] if os.path.isfile(pattern) else sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
    if not files:
        raise InputError(f"no file matches {pattern}")
    return files


def _from_chunk(index: int, request: Request, X: Any, y: Any, sample_weight: Any, offset: Any) -> Block | Skipped:
    name, given = f"partition {index}", {"y": y, "sample_weight": sample_weight, "offset": offset}
    for role, values in given.items():
        if values is not None and len(values) != X.shape[0]:
            raise InputError(f"the lengths differ in {name}: X has {X.shape[0]} rows and {role} has {len(values)}")
    if not X.shape[0]:
        return Skipped()
    try:
        with holding_warnings() as warnings:
            data = read_frame(X, request) if is_frame(X) else Dataset(as_scipy(X))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    changes: dict[str, Any] = {role: np.asarray(values) for role, values in given.items() if values is not None}
    return Block(name, replace(data, **changes), warnings)


def _from_file(read: Callable[[str], Dataset], path: str) -> Block | Skipped:
    try:
        with holding_warnings() as warnings:
            return Block(path, read(path), warnings)
    except NoRowsError as error:
        return Skipped(error.dropped)


def _gather(loads: list[Any]) -> Dataset:
    workers = start(loads)
    described = workers.round(operator.add, None, "describe") or []
    outlines = sorted((one for one in described if isinstance(one, Outline)), key=lambda one: one.name)
    dropped = sum(one.dropped for one in described)
    if not outlines:
        raise InputError("every row has a missing value" if dropped else "X has no rows")
    _repeat_warnings(outlines)
    first, heaviest = outlines[0], max(one.heaviest for one in outlines)
    if not heaviest:
        raise InputError("sample_weight is zero for every row")
    if odd := [one for one in outlines if one.y_columns != first.y_columns]:
        raise InputError(f"y has {first.y_columns} columns in {first.name}, but {odd[0].y_columns} in {odd[0].name}")
    schema, n_features = _common_columns(outlines)
    rows, entries = sum(one.shape[0] for one in outlines), sum(one.entries for one in outlines)
    if dropped:
        warn(f"dropped {dropped:,} of {counted(rows + dropped, 'row')} with missing values")
    weight = sum(one.heaviest / heaviest * one.weight for one in outlines)
    labels = [one.labels for one in outlines if one.labels]
    partitions = Partitions(
        workers=workers,
        shape=(rows, n_features),
        entries=entries,
        heaviest=heaviest,
        weight=weight,
        y_columns=first.y_columns,
        count=len(outlines),
        has_offset=any(one.has_offset for one in outlines),
        labels=labels if all(one.labels or not one.weight for one in outlines) else None,
    )
    return Dataset(partitions, schema=schema)


def _repeat_warnings(outlines: list[Outline]) -> None:
    """Those that differ only in their file and their line are given once."""
    alike: dict[str, list[str]] = {}
    for one in outlines:
        for message in one.warnings:
            alike.setdefault(_PLACE.sub("", message.replace(one.name, "")), []).append(message)
    for first, *others in alike.values():
        warn(first + f" (and {len(others):,} more like it)" * bool(others))


def _common_columns(outlines: list[Outline]) -> tuple[Schema, int]:
    """The schema and the width that one file of all the rows would have."""
    first = outlines[0]
    for one in outlines:
        if _layout(one) != _layout(first):
            raise InputError(
                f"the partitions differ in their columns: {first.name} has {_in_words(first, one)}, "
                f"but {one.name} has {_in_words(one, first)}"
            )
    if first.schema.index_base is not None:
        base = min(one.schema.index_base or 0 for one in outlines)
        width = max(one.shape[1] + (one.schema.index_base or 0) - base for one in outlines)
        return replace(first.schema, index_base=base), width
    if first.schema.columns is None:
        return first.schema, first.shape[1]
    levels: dict[str, set[str]] = {}
    for one in outlines:
        for column in one.schema.columns or ():
            levels.setdefault(column.name, set()).update(column.levels or ())
    columns = tuple(Column(column.name, sorted_levels(levels[column.name]) or None) for column in first.schema.columns)
    schema = replace(first.schema, columns=columns)
    return schema, schema.width


def _layout(outline: Outline) -> set[str]:
    """What must be the same in every partition, in words."""
    schema = outline.schema
    if schema.columns is not None:
        return {f"{'text' if column.levels else 'numbers'} in {quote(column.name)}" for column in schema.columns}
    return {counted(outline.shape[1], "feature")} if schema.index_base is None else {"LIBSVM text", *schema.target}


def _in_words(outline: Outline, other: Outline) -> str:
    own = sorted(_layout(outline) - _layout(other))
    return ", ".join(own[:3]) + ", ..." * (len(own) > 3) if own else "no such column"


def _in_category_order(schema: Schema, frame: Any) -> Schema:
    """A categorical's own order decides which level is the baseline."""
    orders = {
        str(name): [label(level) for level in kind.categories.tolist()]
        for name, kind in frame.dtypes.items()
        if kind.name == "category" and frame[name].cat.known
    }
    columns = tuple(
        Column(name, tuple(filter(set(levels).__contains__, orders[name]))) if levels and name in orders else column
        for column in schema.columns or ()
        for name, levels, _ in [column]
    )
    return replace(schema, columns=columns)
