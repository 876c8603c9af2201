"""pandas frames, polars frames and named arrays, as Datasets."""

from collections import Counter
from typing import Any

import numpy as np

from proxframe.errors import InputError, warn
from proxframe.io.request import Request
from proxframe.io.roles import Roles, resolve
from proxframe.io.schema import Column, Dataset, Schema
from proxframe.text import label, quote


def is_frame(X: Any) -> bool:
    return any(
        kind.__name__ in ("DataFrame", "LazyFrame") and kind.__module__.partition(".")[0] in ("pandas", "polars")
        for kind in type(X).__mro__
    )


def as_frame(X: Any) -> Any:
    """A frame of a lazy one, a pandas row, a dictionary or a list of them. Anything else passes through."""
    if hasattr(type(X), "collect") and is_frame(X):
        return X.collect()
    if hasattr(X, "iloc") and X.ndim == 1 and len(X) > 0 and all(isinstance(name, str) for name in X.index):
        X = X.to_dict()
    if not isinstance(X[0] if isinstance(X, list) and X else X, dict):
        return X
    import polars as pl

    try:
        return pl.DataFrame(X, infer_schema_length=None, strict=False)
    except (TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"X is not a table: {error}") from None


def read_frame(frame: Any, request: Request) -> Dataset:
    from_pandas = hasattr(frame, "iloc")
    names = list(map(str, frame.columns))
    if len(set(names)) < len(names):
        raise InputError(f"X has several columns named {quote(Counter(names).most_common(1)[0][0])}")
    roles = resolve(names, request, "X")
    for name in roles.row_names:
        warn(f"column {quote(name)} of X names the rows, so it is no feature")
    if roles.features == names and not roles.factors and (X := _as_matrix(frame, from_pandas)) is not None:
        with np.errstate(all="ignore"):
            if X.size and np.isfinite(X.sum()):
                return Dataset(X, schema=Schema(tuple(map(Column, names))))
    if not from_pandas:
        return code_columns(frame.to_dict(), roles, request, "X")
    used = set(roles.used)
    columns = {
        name: _from_pandas(frame.iloc[:, j], name in roles.target) for j, name in enumerate(names) if name in used
    }
    return code_columns(columns, roles, request, "X")


def _as_matrix(frame: Any, from_pandas: bool) -> Any:
    """None unless every column holds numbers. It is no copy if a pandas frame's columns share a float type."""
    kinds = set(frame.dtypes)
    if not from_pandas:
        return frame.to_numpy(writable=True) if all(kind.is_float() for kind in kinds) else None
    numeric = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)
    return frame.to_numpy(dtype=np.result_type(np.float32, *kinds)) if numeric else None


def code_columns(columns: dict[str, Any], roles: Roles, request: Request, origin: str) -> Dataset:
    import polars as pl

    from proxframe.io.cells import Places
    from proxframe.io.coding import code_frame

    try:
        frame = pl.DataFrame([pl.Series(name, values) for name, values in columns.items()])
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{origin} has a column that is neither numbers nor text: {error}") from None
    return code_frame(frame, roles, request, Places(origin))


def _from_pandas(series: Any, is_target: bool) -> Any:
    """`polars.from_pandas` would need pyarrow."""
    import polars as pl

    series = series.infer_objects()
    kind = series.dtype
    if kind.name == "category" and is_target and kind.categories.dtype.kind in "biuf":
        return series.to_numpy(np.float64 if series.hasnans else None)  # as text, the label 10 would come before 9
    if kind.name == "category":
        levels = [label(level) for level in kind.categories.tolist()]
        if len(set(levels)) < len(levels):
            raise InputError(f"X: column {quote(series.name)} has categories that are spelled alike, such as 1 and '1'")
        codes = pl.Series(series.cat.codes.to_numpy().astype(np.int64)).replace(-1, None)
        return pl.Series(levels, dtype=pl.Enum(levels)).gather(codes)
    if kind.kind in ("biu" if is_target else "b") and not series.hasnans:
        return series.to_numpy()
    if kind.kind in "biuf":
        return series.to_numpy(dtype=np.float32 if kind == np.float32 else np.float64, na_value=np.nan)
    if kind.kind != "O":
        raise InputError(f"X: column {quote(series.name)} holds {kind}; convert it to numbers or drop it")
    cells = zip(series.tolist(), series.isna().tolist(), strict=True)
    return pl.Series([None if missing else str(value) for value, missing in cells], dtype=pl.String)
