"""The rows that a fit learns from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Labels, Loss
from proxframe.data.targets import as_finite, code_targets, require
from proxframe.errors import InputError
from proxframe.matrix import Matrix, as_matrix
from proxframe.matrix.convert import require_finite
from proxframe.matrix.reshape import take_rows


@dataclass(frozen=True)
class Sample:
    remote = False  # true of what stands for a sample that is on a cluster

    matrix: Matrix
    labels: Labels  # the weights sum to 1
    offset: Table | None  # outputs by rows
    outputs: int  # scores a row
    classes: NDArray | None


def check_sample(
    X: Any, y: Any, loss: Loss, sample_weight: Any = None, offset: Any = None, classes: NDArray | None = None
) -> Sample:
    """Pass the `classes` of the whole if these rows are only a part."""
    matrix = as_matrix(X)
    weights = check_weights(sample_weight, matrix.n_rows)
    if sample_weight is not None and not weights.all():
        require_finite(matrix)
    targets, classes = code_targets(loss, y, weights, classes)
    outputs = len(targets) if loss.several_scores else 1
    offsets = check_offset(offset, matrix.n_rows, outputs)
    return Sample(matrix, Labels(targets=targets, weights=weights), offsets, outputs, classes)


def check_weights(sample_weight: Any, n_rows: int) -> Vector:
    if sample_weight is None:
        return np.full(n_rows, 1.0 / n_rows)
    weights = as_finite(sample_weight, "sample_weight", n_rows)
    if weights.ndim != 1:
        raise InputError(f"sample_weight must be one number a row, but its shape is {weights.shape}")
    require(weights >= 0, weights, "sample_weight", "non-negative")
    if not weights.any():
        raise InputError("sample_weight is zero for every row")
    weights = weights / weights.max()
    return weights / weights.sum()


def check_offset(offset: Any, n_rows: int, outputs: int) -> Table | None:
    if offset is None:
        return None
    offsets = np.atleast_2d(as_finite(offset, "offset", n_rows).T)
    if len(offsets) not in (1, outputs):
        raise InputError(f"offset has {len(offsets)} columns, but the loss has {outputs} scores a row")
    return np.ascontiguousarray(np.broadcast_to(offsets, (outputs, n_rows)))


def subsample(sample: Sample, rows: Indices | slice) -> Sample:
    """In the same storage, with weights that sum to 1 again."""
    weights = sample.labels.weights[rows]
    labels = Labels(targets=np.ascontiguousarray(sample.labels.targets[:, rows]), weights=weights / weights.sum())
    offset = None if sample.offset is None else np.ascontiguousarray(sample.offset[:, rows])
    return replace(sample, matrix=take_rows(sample.matrix, rows), labels=labels, offset=offset)
