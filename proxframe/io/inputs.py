"""From what the caller passed as X, which may be a Dataset or a frame, to arrays and a schema."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.errors import InputError, warn
from proxframe.io.frames import as_frame, is_frame, read_frame
from proxframe.io.request import Request
from proxframe.io.schema import UNNAMED, Column, Dataset, Schema, recall
from proxframe.text import TRUTHS, listing, quote


def unwrap(X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None, baselines: bool = False) -> Dataset:
    """The data of a fit. An array passes through untouched, with whatever `read_data` read beside it.

    The arguments take the place of the data's own. With a frame they may be column names. `baselines` drops the
    first level of each factor, which suits a fit with an intercept and no penalty.
    """
    if is_frame(X := as_frame(X)):
        data = _from_frame(X, Request(), y, sample_weight, offset)
    else:
        data = _with(X, y=y, sample_weight=sample_weight, offset=offset)
    # A bare matrix keeps every column, so that X @ x holds.
    if (
        baselines
        and (isinstance(X, Dataset) or is_frame(X))
        and (schema := data.schema.with_baselines()) != data.schema
        and schema.feature_names
    ):
        return replace(data, X=_recoded(data, schema.columns or ()), schema=schema)
    return data


def _from_frame(frame: Any, request: Request, y: Any, sample_weight: Any, offset: Any) -> Dataset:
    request, values = named_roles(frame.columns, request, y, sample_weight, offset)
    return _with(read_frame(frame, request), **values)


def named_roles(
    columns: Any, request: Request, y: Any, sample_weight: Any, offset: Any
) -> tuple[Request, dict[str, Any]]:
    """A request for the roles that are given as names of columns, and the others' values. y may be several names."""
    words = isinstance(y, list | tuple) and all(isinstance(item, str) for item in y)
    several = words and len(set(y)) == len(y) and set(y) < set(columns)
    target = tuple(y) if several else (y,) if isinstance(y, str) else ()
    weight, shift = (value if isinstance(value, str) else None for value in (sample_weight, offset))
    given = {"y": (y, target), "sample_weight": (sample_weight, weight), "offset": (offset, shift)}
    values = {field: None if name else value for field, (value, name) in given.items()}
    return replace(request, target=target, weight=weight, offset=shift), values


def _with(X: Any, **given: Any) -> Dataset:
    if isinstance(X, str | os.PathLike):
        raise InputError(f"X must be data, not a path; pass read_data({quote(os.fspath(X))})")
    given = {field: value for field, value in given.items() if value is not None}
    data = replace(X, **given) if isinstance(X, Dataset) else recall(X, **given)
    names = tuple(map(str, getattr(given.get("y"), "columns", ())))
    if len(set(names)) == len(names) > 1:  # the outputs take their names
        return replace(data, schema=replace(data.schema, target=names))
    return data


def conform(X: Any, schema: Schema, n_features: int, offset: Any, y: Any = None, weights: Any = None) -> Dataset:
    """New data with the features of a fitted model: columns by name, and LIBSVM indices by base and width."""
    if is_frame(X := as_frame(X)):
        data = _from_frame(X, Request(like=replace(schema, target=(), weight=None)), y, weights, offset)
    else:
        data = _with(X, y=y, sample_weight=weights, offset=offset)
        if not (schema.offset or isinstance(X, Dataset)):  # the model may not know of the one that X was read with
            data = replace(data, offset=offset)
    if schema.columns is not None and data.schema.columns is None:
        data = _with_every_level(data, schema)
    if schema.offset == UNNAMED and data.offset is None:
        warn("the model was fitted with an offset, which these predictions leave out; pass one as offset=")
    elif schema.offset and data.offset is None:
        if Column(schema.offset) not in (data.schema.columns or ()):
            raise InputError(f"the model was fitted with the offset {quote(schema.offset)}; pass one as offset=")
        column = _recoded(data, (Column(schema.offset),))
        data = replace(data, offset=(column.toarray() if hasattr(column, "nnz") else column)[:, 0])
    if schema.columns is not None and data.schema.columns not in (None, schema.columns):
        return replace(data, X=_recoded(data, schema.columns))
    if data.schema.index_base is None:
        return data
    from proxframe.io.libsvm import fit_width

    X = data.X
    if schema.index_base == 1 and data.schema.index_base == 0:
        raise InputError("the data has feature index 0, but the model was fitted to a file that counts from 1")
    if schema.index_base == 0 and data.schema.index_base == 1:
        X = type(X)((X.data, X.indices + 1, X.indptr), shape=(X.shape[0], X.shape[1] + 1))
    return replace(data, X=fit_width(X, n_features))


def _with_every_level(data: Dataset, schema: Schema) -> Dataset:
    """Rows taken from a dataset's X still have the first levels that the model dropped. Their width tells."""
    full = schema.with_baselines(False)
    if full == schema or getattr(data.X, "shape", ())[1:] != (full.width,):
        return data
    return replace(data, X=data.X.tocsr() if hasattr(data.X, "nnz") else data.X, schema=full)


def spelled_as(classes: NDArray | None, y: Any) -> Any:
    """y with true and false written as `classes` has them: files, frames and arrays each have their own way."""
    if y is None or (labels := np.asarray(y)).dtype.kind not in "biufU" or (classes is not None and len(classes) != 2):
        return y
    known = np.array([0.0, 1.0]) if classes is None else classes
    if "U" not in (labels.dtype.kind, known.dtype.kind):
        return y
    given, order = _truths(labels), _truths(known)
    return y if given is None or order is None or order[0] == order[1] else known[(given == order[1]).astype(int)]


def _truths(labels: NDArray) -> NDArray | None:
    distinct, positions = np.unique(labels, return_inverse=True)
    false, true = TRUTHS if labels.dtype.kind == "U" else (0, 1)
    values = [value.lower() if isinstance(value, str) else value for value in distinct.tolist()]
    return np.array([value == true for value in values])[positions] if set(values) <= {false, true} else None


def take_column(data: Dataset, name: str) -> tuple[Dataset, NDArray]:
    """The data without this column, and a number for each row that is the same wherever the column's value is."""
    columns = data.schema.columns or ()
    taken, others = tuple(c for c in columns if c.name == name), tuple(c for c in columns if c.name != name)
    if not (taken and others):
        known = f"It has: {listing([column.name for column in columns])}" if columns else "Its columns have no names"
        raise InputError(f"the folds are to come from {quote(name)}, but X has no such column to spare. {known}")
    own, X = _recoded(data, taken), _recoded(data, others)
    if hasattr(X, "nnz") and 2 * X.nnz > X.shape[0] * X.shape[1]:  # only that column's levels had made it sparse
        X = X.toarray()
    return replace(data, X=X, schema=replace(data.schema, columns=others)), own @ np.arange(1.0, own.shape[1] + 1)


def _recoded(data: Dataset, wanted: tuple[Column, ...]) -> Any:
    """The features of `wanted`, picked from those of `data`. A level that the data lacks is a column of zeros."""
    own = {column.name: column for column in data.schema.columns or ()}
    if absent := [column.name for column in wanted if column.name not in own]:
        raise InputError(f"the data lacks columns that the model needs: {listing(absent)}")
    for column in wanted:
        given = own[column.name]
        if (given.levels is None) != (column.levels is None) or (given.baseline and given != column):
            raise InputError(f"column {quote(column.name)} is not coded as the model's is; read it with like=model")
        if unseen := sorted(set(given.levels or ()) - set(column.levels or ())):
            raise InputError(f"the model has not seen the level {quote(unseen[0])} of column {quote(column.name)}")
    position = {key: j for j, key in enumerate(key for column in own.values() for key in column.keys)}
    picks = np.array([position.get(key, -1) for column in wanted for key in column.keys])
    X = data.X[:, picks]
    if hasattr(X, "nnz"):
        X.data[picks[X.indices] < 0] = 0.0
    else:
        X[:, picks < 0] = 0.0
    return X
