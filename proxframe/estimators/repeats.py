"""Repeated rows as weights, on small data.

scikit-learn expects weights and repeated rows to predict alike to seven digits. They have one optimum, but the
solver plans its steps by the number of rows, and so stops at different points within its tolerance. Where it
costs nothing, both are therefore put in one form first, to the last bit: rounding alone can change those steps.
"""

from dataclasses import replace

import numpy as np

from proxframe.cluster import is_partitioned
from proxframe.contracts import Loss
from proxframe.data.sample import check_weights
from proxframe.io import Dataset
from proxframe.matrix import as_matrix

_MOST_ROWS, _MOST_FEATURES = 100, 1000


def settled(number: float) -> float:
    """Without the last digits, which depend on the order of a sum."""
    return float(f"{number:.12g}")


def merge_repeats(data: Dataset, loss: Loss) -> Dataset:
    """`data` with each distinct row once, in a fixed order, and no row of weight zero.

    `data` itself if it is large, or has no row to drop.
    """
    if is_partitioned(data) or data.offset is not None or not loss.separable_rows:
        return data
    n_rows, n_features = data.X.shape
    if n_rows > _MOST_ROWS or n_features > _MOST_FEATURES:
        return data
    X, y, shares = as_matrix(data.X).unwrap(), np.asarray(data.y), check_weights(data.sample_weight, n_rows)
    dense = X if isinstance(X, np.ndarray) else X.toarray()
    if not np.isfinite(dense).all():  # so that the error names the caller's row
        return data
    firsts: dict[tuple[bytes, str], int] = {}
    totals = np.zeros(n_rows)
    for row, target in enumerate(y.tolist()):
        totals[firsts.setdefault((dense[row].tobytes(), repr(target)), row)] += shares[row]
    kept = [firsts[key] for key in sorted(firsts) if totals[firsts[key]]]
    if len(kept) == n_rows:
        return data
    return replace(data, X=X[kept], y=y[kept], sample_weight=np.array([settled(totals[row]) for row in kept]))
