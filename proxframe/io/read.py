"""`read_data`: from a file of any format to a Dataset."""

import importlib
import numbers
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.errors import InputError, suggest
from proxframe.io.request import Request
from proxframe.io.schema import UNNAMED, Dataset, remember
from proxframe.io.source import NoRowsError, Source
from proxframe.text import quote

# Each reader is imported on first use: one needs Numba and another polars.
_READERS = {"libsvm": "libsvm", "table": "table", "parquet": "parquet", "npy": "arrays", "npz": "arrays"}
_SIGNATURES = {b"PAR1": "parquet", b"\x93NUMPY": "npy", b"PK\x03\x04": "npz"}
_ENTRY = re.compile(r"(-?[0-9]+|qid):[^:]*")
# Before a time of day, such as 12:30, a table has a date or its other fields. Before an entry there is only a label.
_LABEL = re.compile(r"\w+|([+-]?[0-9]*\.?[0-9]+\.?([eE][+-]?[0-9]+)?(,|$))+|(-?[0-9]+|qid):[^:,;|]*")
_OTHER_SEPARATORS = re.compile(r"[+-]?[0-9.]+((\s*[,;|]\s*[0-9]+:|\s+[0-9]+\s*:\s+)[+-]?[0-9.]+([eE][+-]?[0-9]+)?){3}")

Names = str | Sequence[str] | None


def read_data(
    path: Any,
    target: Names = None,
    weight: str | None = None,
    offset: str | None = None,
    drop: Names = None,
    n_features: int | None = None,
    *,
    factors: Names = None,
    drop_missing: bool = False,
    like: Any = None,
    needs_target: bool = False,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    index_base: int | None = None,
    is_part: bool = False,
) -> Dataset:
    """Read LIBSVM text, a text table, Parquet, .npy or .npz, compressed or not. The path "-" is standard input.

    `target`, `weight`, `offset` and `drop` name columns; the first three may instead be "@FILE", with a value a
    row. Text columns, and those named in `factors`, get one feature for each level. A missing value is an error
    unless `drop_missing`. `like`, a model or a dataset, gives the columns, coding, index base and width to use.
    `format`, `separator`, `decimal`, `header` and `index_base` are told from the content unless they are given.
    `is_part` says that the file is one partition of many.
    """
    request = Request(
        target=_names(target),
        weight=weight,
        offset=offset,
        drop=_names(drop),
        factors=_names(factors),
        needs_target=needs_target,
        drop_missing=drop_missing,
        n_features=n_features,
        index_base=index_base,
        separator={"tab": "\t", r"\t": "\t", "space": " "}.get(str(separator), separator),
        decimal=decimal,
        header=header,
        skip_rows=skip_rows,
        is_part=is_part,
    )
    _check(request, format)
    if like is not None:
        width = like.X.shape[1] if isinstance(like, Dataset) else len(like.x)
        base = like.schema.index_base if index_base is None else index_base
        request = replace(
            request, like=like.schema, n_features=width, index_base=base, has_text_labels=_looks_numeric(like)
        )
    request, side_files = _without_side_files(request)
    source = Source(path, encoding)
    kind = format or _format_of(source, skip_rows)
    named = [*request.target, request.weight, request.offset, *request.drop, *request.factors]
    if kind == "libsvm" and any(named):
        raise source.error(f"LIBSVM text has no column {quote(next(filter(None, named)))}; each line starts with y")
    if kind == "libsvm" and request.like and any(column.levels for column in request.like.columns or ()):
        raise source.error("the model takes a table with factors, not LIBSVM text")
    data = getattr(importlib.import_module(f"proxframe.io.{_READERS[kind]}"), f"read_{kind}")(source, request)
    for field, file in side_files.items():
        values = read_array(file, encoding, decimal)
        n_rows = data.X.shape[0] if data.kept is None else data.kept.size
        if values.shape[:1] != (n_rows,):
            raise InputError(
                f"the lengths differ: {source.name} has {n_rows} rows, and {file} has shape {values.shape}"
            )
        changes: dict[str, Any] = {field: values if data.kept is None else values[data.kept]}
        data = replace(data, **changes)
    if "sample_weight" in side_files:
        data = replace(data, schema=replace(data.schema, weight=weight))
    if "offset" in side_files:
        data = replace(data, schema=replace(data.schema, offset=offset))
    elif request.like and request.like.offset not in (None, UNNAMED) and data.offset is None:
        raise source.error(f"the model was fitted with the offset {quote(request.like.offset)}; give one with --offset")
    if request.n_features not in (None, data.X.shape[1]):
        wanted = f"the model has {request.n_features}" if request.like else f"n_features is {request.n_features}"
        raise source.error(f"it has {data.X.shape[1]} features, but {wanted}")
    remember(data)
    return data


def read_array(path: str, encoding: str | None = None, decimal: str | None = None) -> NDArray:
    """The numbers in a .npy file or a text table. One column or one row comes back as a vector."""
    source = Source(path, encoding)
    if _format_of(source) == "npy":
        from proxframe.io.arrays import load_npy

        return load_npy(source)
    from proxframe.io.table import read_table

    data = read_table(source, Request(decimal=decimal, is_array=True))
    if any(column.levels for column in data.schema.columns or ()):
        raise source.error("it must hold numbers only")
    return data.X.ravel() if 1 in data.X.shape else data.X


def _looks_numeric(like: Any) -> bool:
    """Whether its labels are text with digits in it, such as "1" and "2+", which must not be read as numbers."""
    labels = like.y if isinstance(like, Dataset) else like.classes
    if not isinstance(labels, np.ndarray) or labels.dtype.kind != "U":
        return False
    return re.search("[0-9]", "".join(np.unique(labels))) is not None


def _names(names: Any) -> tuple[str, ...]:
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | numbers.Number) else tuple(map(str, names))


def _check(request: Request, format: str | None) -> None:
    if format is not None and format not in _READERS:
        raise InputError(f"unknown format {format!r}. {suggest(str(format), _READERS)}")
    for name, least, most in (("n_features", 1, 2**31 - 1), ("skip_rows", 0, 2**31 - 1), ("index_base", 0, 1)):
        value = getattr(request, name)
        if value is not None and not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
            raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r:.60}")
    if request.decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {request.decimal!r:.60}")
    if request.separator is not None and not re.fullmatch(r"[\t -!#-~]", str(request.separator)):
        raise InputError(f"separator must be one ASCII character, 'tab' or 'space', not {request.separator!r:.60}")


def _without_side_files(request: Request) -> tuple[Request, dict[str, str]]:
    """Take out the roles that are given as @FILE, keyed by the Dataset field that each fills."""
    given = {"y": "".join(request.target[:1]), "sample_weight": request.weight, "offset": request.offset}
    files = {field: name[1:] for field, name in given.items() if isinstance(name, str) and name.startswith("@")}
    if request.target[1:] and any(name.startswith("@") for name in request.target):
        raise InputError("several targets must all be columns of the data, or the columns of one @FILE")
    if "y" in files:
        request = replace(request, target=(), needs_target=False)
    weight = None if "sample_weight" in files else request.weight
    return replace(request, weight=weight, offset=None if "offset" in files else request.offset), files


def _format_of(source: Source, skipped: int = 0) -> str:
    with source.binary() as stream:
        start = stream.read(6)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature) and not (kind == "parquet" and start[4:5].decode("latin-1").isprintable()):
            return kind
    rows = [tokens for line in source.head_below(skipped) if (tokens := line[:400].partition("#")[0].split()[:4])]
    if not rows:
        raise source.error("it has no rows", kind=NoRowsError)
    if all(_OTHER_SEPARATORS.match(line[:400]) for line in source.head_below(skipped)[:3]):
        cure = "if it is a table, pass --format table"
        raise source.error(f"it looks like LIBSVM text, which has spaces between entries and none around ':'; {cure}")
    telling = [tokens for tokens in rows if len(tokens) > 1 or ":" in tokens[0]]
    if not telling and len(rows) > 100 and len({row[0] for row in rows}) <= 2 and _has_entries_later(source):
        return "libsvm"
    with_entries = sum(map(_has_entries, telling))
    return "libsvm" if with_entries and 2 * with_entries >= len(telling) else "table"


def _has_entries(tokens: list[str]) -> bool:
    if not all(map(_ENTRY.fullmatch, tokens[1:3] or tokens)):
        return False
    # No table has two times in a row that are not followed by a separator, so then any label will do.
    return _LABEL.fullmatch(tokens[0]) is not None or (len(tokens) > 2 and not re.search("[,;|]", "".join(tokens[1:3])))


def _has_entries_later(source: Source) -> bool:
    """A file that starts with many empty rows looks like a table of one column."""
    with source.text() as text:
        return bool(re.search(r"\s[0-9]+:", text.read(2**24)))
