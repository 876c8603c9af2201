"""From what the caller passed as X, which may be a Dataset or a frame, to arrays and a schema."""

from dataclasses import replace
from typing import Any

import numpy as np

from proxframe.errors import InputError
from proxframe.io.frames import is_frame, read_frame
from proxframe.io.request import Request
from proxframe.io.schema import Column, Dataset, Schema, schema_of
from proxframe.text import listing, quote


def unwrap(X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None, baselines: bool = False) -> Dataset:
    """The data of a fit. Anything that is neither a Dataset nor a frame passes through untouched.

    The arguments take the place of a Dataset's own. With a frame they may be column names. `baselines` drops the
    first level of each factor, which suits a fit with an intercept and no penalty.
    """
    if is_frame(X):
        target, weight, shift = (value if isinstance(value, str) else None for value in (y, sample_weight, offset))
        X = read_frame(X, Request(target=(target,) if target else (), weight=weight, offset=shift))
        y, sample_weight, offset = (None if isinstance(value, str) else value for value in (y, sample_weight, offset))
    data = _with(X, y=y, sample_weight=sample_weight, offset=offset)
    # A bare matrix keeps every column, so that X @ x holds.
    if (
        baselines
        and isinstance(X, Dataset)
        and (schema := data.schema.with_baselines()) != data.schema
        and schema.feature_names
    ):
        return replace(data, X=_recoded(data, schema.columns or ()), schema=schema)
    return data


def _with(X: Any, **given: Any) -> Dataset:
    data = X if isinstance(X, Dataset) else Dataset(X, schema=schema_of(X))
    return replace(data, **{field: value for field, value in given.items() if value is not None})


def conform(X: Any, schema: Schema, n_features: int, offset: Any, y: Any = None, weights: Any = None) -> Dataset:
    """New data with the features of a fitted model: columns by name, and LIBSVM indices by base and width."""
    if is_frame(X):
        X = read_frame(X, Request(like=replace(schema, target=(), weight=None)))
    data = _with(X, y=y, sample_weight=weights, offset=offset)
    if schema.offset and data.offset is None:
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
