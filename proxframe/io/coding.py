"""From a polars frame to a Dataset: missing values, factors and labels."""

import math
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from proxframe.errors import InputError, warn
from proxframe.io.cells import (
    Places,
    are_codes,
    are_plain_words,
    as_known_truths,
    as_numbers,
    as_truths,
    blank_missing,
    decimal_mark,
    first,
    is_partly_numbers,
)
from proxframe.io.layout import MISSING
from proxframe.io.request import Request
from proxframe.io.roles import Roles
from proxframe.io.schema import Column, Dataset, Schema, sorted_levels
from proxframe.io.source import NoRowsError
from proxframe.text import counted, listing, quote

MAX_LEVELS = 1_000_000
MAX_LABEL = 500
_IDENTIFIER = re.compile(r"(?i:(.*[ ._-])?(id|index|row|no\.?))|.*[a-z]I[Dd]")
_LABEL_TYPES = (pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)
_DENSE_LEVELS = 64  # more than this, and than there are numeric columns, and X is stored sparse


def code_frame(frame: pl.DataFrame, roles: Roles, request: Request, places: Places, from_text: bool = False) -> Dataset:
    if frame.is_empty():
        raise NoRowsError(f"{places.origin} has no rows")
    for_scoring = filter(None, [*roles.target, roles.weight])
    if roles.target_is_optional and not all(_is_filled(frame[name], roles) for name in for_scoring):
        roles = roles._replace(target=[], weight=None)
    frame = _settled(_pick(frame, roles.used), roles, request, places, from_text)
    kept = _complete_rows(frame, request, places)
    if kept is not None:
        frame, places = frame.filter(kept), places._replace(rows=np.flatnonzero(kept))
    kinds = frame.schema
    if request.like and request.like.columns is not None:
        columns = request.like.columns
    else:
        columns = tuple(
            Column(name) if kinds[name].is_float() else _factor(frame[name], places, request.is_part)
            for name in roles.features
        )
        if from_text and columns[0].levels is None and not request.is_array:
            _warn_of_counter(frame[columns[0].name], places)
    subjects = [f"column {quote(name)}" if name else "the first column" for name in roles.row_names]
    notes = [f"{subject} names the rows, so it is no feature" for subject in subjects]
    if not request.like and (factors := [f"{c.name} ({len(c.levels):,})" for c in columns if c.levels]):
        notes.append(f"factors, with their numbers of levels: {listing(factors)}")
    return Dataset(
        _matrix(frame, columns, places),
        _targets(frame, roles.target, places),
        frame[roles.weight].to_numpy(writable=True) if roles.weight else None,
        frame[roles.offset].to_numpy(writable=True) if roles.offset else None,
        Schema(columns, None, tuple(roles.target), roles.weight, roles.offset),
        tuple(notes),
        kept,
    )


def _pick(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """On a wide frame this is quicker than `select`, which plans a query."""
    by_name = {series.name: series for series in frame.get_columns()}
    return pl.DataFrame([by_name[name] for name in names])


def _is_filled(series: pl.Series, roles: Roles) -> bool:
    """Among numbers, any other text stands for a target that is not known yet."""
    if series.dtype != pl.String:
        return not (series.fill_nan(None) if series.dtype.is_float() else series).has_nulls()
    has_stand_ins = series.name not in roles.factors and is_partly_numbers(series)
    return not (has_stand_ins or blank_missing(series).has_nulls())


def _settled(frame: pl.DataFrame, roles: Roles, request: Request, places: Places, from_text: bool) -> pl.DataFrame:
    """Every column as floats, or as text or an Enum if it holds categories. A lone target keeps whole numbers."""
    numeric = {roles.weight, roles.offset}
    known = {column.name: column.levels for column in (request.like and request.like.columns) or ()}
    numeric.update(name for name, levels in known.items() if levels is None)
    # A lone target may be labels, and predictions spell those as the data does.
    lone_target = set(roles.target if len(roles.target) == 1 else ()) - numeric
    as_spelled = roles.factors | lone_target
    # Where columns have types, someone has chosen to keep digits as text.
    may_be_codes = set() if from_text else set(roles.features) - numeric
    settled, undecided = {}, []
    for series in frame.get_columns():
        name, kind = series.name, series.dtype
        is_category = kind in (pl.Categorical, pl.Enum) and name not in numeric
        if kind in (pl.Float64, pl.Float32) and name not in roles.factors:
            settled[name] = series
        elif not (kind.is_numeric() or kind in (pl.String, pl.Boolean, pl.Categorical, pl.Enum, pl.Null)):
            raise InputError(f"{places.origin}: column {quote(name)} holds {kind}; convert it to numbers or drop it")
        elif name in known and (spelled := as_known_truths(series, known[name] or ())) is not None:
            settled[name] = spelled
        elif kind == pl.String and name not in as_spelled and (truths := as_truths(series)) is not None:
            settled[name] = truths
        elif kind == pl.String and name not in numeric and are_plain_words(series):
            settled[name] = series
        elif name in roles.factors or is_category or (name in may_be_codes and are_codes(series)):
            settled[name] = _as_levels(series, (from_text and known.get(name)) or MISSING)
        elif kind in (pl.String, pl.Categorical, pl.Enum):
            texts = series.cast(pl.String)
            undecided.append(blank_missing(texts) if from_text else texts)
        else:
            settled[name] = series if name in lone_target and kind in _LABEL_TYPES else series.cast(pl.Float64)
    decimal = request.decimal or "."
    if undecided and from_text and not request.decimal:
        has_points = any(s.dtype.is_float() and (s != s.round()).any() for s in settled.values())
        decimal = "." if has_points else decimal_mark(undecided, request.separator, places)
    for texts in undecided:
        is_label = texts.name in roles.target and not from_text
        series = texts if is_label else as_numbers(texts, decimal, texts.name in numeric, places)
        settled[texts.name] = _composed(series) if series.dtype == pl.String and not is_label else series
    return pl.DataFrame([settled[name] for name in frame.columns])


def _as_levels(series: pl.Series, levels: Collection[str]) -> pl.Series:
    """A word for a missing value counts as a level only if it is among the `levels`."""
    if series.dtype == pl.Enum:
        return series
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return _composed(blank_missing(series.cast(pl.String), levels))


def _composed(texts: pl.Series) -> pl.Series:
    """An accent may be stored apart from its letter, and the two spellings look the same."""
    return texts.str.normalize("NFC") if (texts.str.len_bytes() != texts.str.len_chars()).any() else texts


def _complete_rows(frame: pl.DataFrame, request: Request, places: Places) -> NDArray | None:
    """The rows with no missing value, or None if that is all of them."""
    kept, fault = np.ones(frame.height, bool), None
    for series in frame.get_columns():
        if series.dtype.is_float() and not math.isfinite(series.sum()):
            if (endless := series.is_infinite()).any():
                raise places.error(first(endless), series.name, "the value is infinite")
            series = series.fill_nan(None)
        if series.has_nulls():
            missing = series.is_null().to_numpy()
            kept &= ~missing
            fault = min(fault or (frame.height, ""), (int(missing.argmax()), series.name), key=lambda place: place[0])
    if fault is None:
        return None
    lost = f"{frame.height - np.count_nonzero(kept):,} of {counted(frame.height, 'row')}"
    if request.is_array:
        raise places.error(*fault, "the value is missing; fill it in")
    if not request.drop_missing:
        level = "; if a word such as NA is a level, pass --factor" * (frame[fault[1]].dtype == pl.String)
        raise places.error(*fault, f"the value is missing. Fill it in, or pass --drop-missing to drop {lost}{level}")
    if not kept.any():
        raise NoRowsError(
            str(places.error(*fault, "the value is missing, and every row has a missing value")), kept.size
        )
    if not request.is_part:  # the partitions' counts are added up
        warn(f"{places.origin}: dropped {lost} with missing values")
    return kept


def _factor(series: pl.Series, places: Places, is_part: bool) -> Column:
    levels = series.unique()
    count, rows = len(levels), len(series)
    # A small partition may well have a new level in each row.
    if count > MAX_LEVELS or (count == rows > 2 and not is_part) or count > max(0.9 * rows, 1000 if is_part else 50):
        reason = f"the limit is {MAX_LEVELS:,}" if count > MAX_LEVELS else "a level for each row predicts nothing"
        raise InputError(
            f"{places.origin}: column {quote(series.name)} is text with {count:,} levels in {rows:,} rows, such as "
            f"{quote(series[0])}; {reason}. Turn it into numbers, or leave it out with --drop"
        )
    levels = levels.sort().cast(pl.String)
    if series.dtype != pl.Enum:
        levels = pl.Series(series.name, sorted_levels(levels), pl.String)
    _warn_of_twins(levels, places)
    return Column(series.name, tuple(levels))


def _warn_of_twins(levels: pl.Series, places: Places) -> None:
    """Levels that differ only in case, width or a final stop are usually one level, mistyped."""
    keys = levels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(". ")
    if (twinned := keys.is_duplicated() & (keys.str.len_chars() > 1)).any():
        one, other = levels.filter(keys == keys[first(twinned)])[:2]
        message = f"column {quote(levels.name)} has both {quote(one)} and {quote(other)}, which count as two levels"
        warn(f"{places.origin}: {message}")


def _warn_of_counter(series: pl.Series, places: Places) -> None:
    if len(series) < 10 or series[0] % 1:
        return
    counts = series[1] == series[0] + 1 and (series.diff()[1:] == 1).all()
    if counts or (_IDENTIFIER.fullmatch(series.name) and series.n_unique() == len(series)):
        verb = "counts" if counts else "names"
        message = f"column {quote(series.name)} {verb} the rows, and is used as a feature; --drop leaves it out"
        warn(f"{places.origin}: {message}")


def _codes(series: pl.Series, column: Column, places: Places) -> NDArray:
    """The position of each row's level among the coded ones; -1 for the baseline."""
    texts, levels = series.cast(pl.String), column.levels or ()
    codes = texts.cast(pl.Enum(levels), strict=False).to_physical()
    if codes.has_nulls():
        row = first(codes.is_null())
        problem = f"the model has not seen the level {quote(texts[row])}. It knows: {listing(levels, 10)}"
        raise places.error(row, column.name, problem)
    return codes.to_numpy().astype(np.int32) - column.baseline


def _matrix(frame: pl.DataFrame, columns: tuple[Column, ...], places: Places) -> Any:
    numeric = [column.name for column in columns if column.levels is None]
    if len(numeric) == len(columns):
        return _pick(frame, numeric).to_numpy(writable=True)
    starts = np.cumsum([0, *(len(column.keys) for column in columns)])
    if starts[-1] - len(numeric) > max(_DENSE_LEVELS, len(numeric)):
        return _sparse_matrix(frame, columns, starts, places)
    X = np.empty((frame.height, starts[-1]), order="F")
    for column, start, stop in zip(columns, starts, starts[1:], strict=False):
        if column.levels is None:
            X[:, start] = frame[column.name].to_numpy()
        else:
            X[:, start:stop] = (_codes(frame[column.name], column, places) == np.arange(stop - start)[:, None]).T
    return X


def _sparse_matrix(frame: pl.DataFrame, columns: tuple[Column, ...], starts: NDArray, places: Places) -> Any:
    """Each row has one entry for each column: its number, or a 1 at its level."""
    from scipy import sparse

    values = np.empty((frame.height, len(columns)))
    index = np.int32 if values.size < 2**31 else np.int64
    positions = np.empty(values.shape, index)
    for j, column in enumerate(columns):
        if column.levels is None:
            values[:, j], positions[:, j] = frame[column.name].to_numpy(), starts[j]
        else:
            codes = _codes(frame[column.name], column, places)
            values[:, j], positions[:, j] = codes >= 0, np.where(codes >= 0, starts[j] + codes, 0)
    row_starts = np.arange(0, values.size + 1, len(columns), dtype=index)
    X = sparse.csr_array((values.ravel(), positions.ravel(), row_starts), shape=(frame.height, starts[-1]))
    X.eliminate_zeros()
    return X


def _targets(frame: pl.DataFrame, names: list[str], places: Places) -> NDArray | None:
    series = [frame[name] for name in names]
    if len(series) > 1 and (words := [one.name for one in series if not one.dtype.is_float()]):
        raise InputError(f"several targets must all be numbers, but column {quote(words[0])} is text")
    if len(series) != 1:
        return np.column_stack(series) if series else None
    if series[0].dtype.is_float() or series[0].dtype in _LABEL_TYPES:
        return series[0].to_numpy(writable=True)
    labels = series[0].cast(pl.String)
    if (long := labels.str.len_chars() > MAX_LABEL).any():  # NumPy gives every label the room of the longest
        raise places.error(first(long), labels.name, f"a label is limited to {MAX_LABEL} characters")
    _warn_of_twins(labels.unique().sort(), places)
    return labels.to_numpy().astype(str)
