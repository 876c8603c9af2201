"""Repeated rows as weights, on small data.

scikit-learn expects weights and repeated rows to predict alike to seven digits. They have one optimum, but the
solver plans its steps by the number of rows, and so stops at different points within its tolerance. Where it
costs nothing, both are therefore put in one form first.
"""

from dataclasses import replace

import numpy as np

from proxframe.cluster import is_partitioned
from proxframe.contracts import Loss
from proxframe.data.sample import check_weights
from proxframe.io import Dataset
from proxframe.matrix import as_matrix

_MOST_ROWS, _MOST_FEATURES = 100, 1000


def merge_repeats(data: Dataset, loss: Loss) -> Dataset:
    """`data` with each distinct row once and no row of weight zero; `data` itself if it is large or already so."""
    if is_partitioned(data) or data.offset is not None or not loss.separable_rows:
        return data
    n_rows, n_features = data.X.shape
    if n_rows > _MOST_ROWS or n_features > _MOST_FEATURES:
        return data
    X, y, weights = as_matrix(data.X).unwrap(), np.asarray(data.y), check_weights(data.sample_weight, n_rows)
    dense = X if isinstance(X, np.ndarray) else X.toarray()
    if not np.isfinite(dense).all():  # so that the error names the caller's row
        return data
    firsts: dict[tuple[bytes, str], int] = {}
    totals = np.zeros(n_rows)
    for row, target in enumerate(y.tolist()):
        totals[firsts.setdefault((dense[row].tobytes(), repr(target)), row)] += weights[row]
    kept = np.flatnonzero(totals)
    return data if kept.size == n_rows else replace(data, X=X[kept], y=y[kept], sample_weight=totals[kept])
