"""The rows of the data as a NumPy or SciPy array, from which the exact steps of a non-smooth fit take a few."""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.linear.model import LinearModel
from proxframe.maths import dot
from proxframe.matrix import Matrix
from proxframe.matrix.convert import is_sparse

_SMALL_WORK = 2e7  # of a dense Gram matrix that takes no longer than SciPy's calls on a sparse one
_LARGEST_KEPT = 4e6  # entries: 32 MB


def is_crowded(matrix: Matrix) -> bool:
    """Whether its rows are best handled dense, and so can be centred."""
    size = matrix.n_rows * matrix.n_columns
    return 10 * matrix.entries >= size or size * min(matrix.n_rows, matrix.n_columns) <= _SMALL_WORK


class Design:
    """Rows of a linear model's matrix in the engine's coordinates, with a column of ones for the intercept.

    Rows that stay sparse are not centred; `uncentred` converts a gradient to match them, and `centred` a move back.
    """

    def __init__(self, model: LinearModel, features: Indices | None = None) -> None:
        """With `features`, which must rise, it has only those columns."""
        self.dense = is_crowded(model.sample.matrix)
        self.model = model = model if features is None else model.restricted(features)
        array = model.sample.matrix.unwrap()
        self.array = array.tocsr() if is_sparse(array) else array
        # Data of modest size is converted once, so that choosing rows is a plain copy.
        size = math.prod(array.shape) if self.dense else self.array.nnz
        self.whole = self._converted(self.array) if size <= _LARGEST_KEPT else None

    def rows(self, chosen: Indices) -> Any:
        return self._converted(self.array[chosen]) if self.whole is None else self.whole[chosen]

    def _converted(self, block: Any) -> Any:
        model, count = self.model, block.shape[0]
        if self.dense:
            out = np.empty((count, model.size))
            features, out[:, model.gain.size :] = out[:, : model.gain.size], 1.0
            np.subtract(block.toarray() if is_sparse(block) else block, model.centre, out=features)
            features *= model.gain
            return out
        from scipy import sparse

        block = sparse.csr_array((block.data * model.gain[block.indices], block.indices, block.indptr), block.shape)
        return sparse.hstack([block, sparse.csr_array(np.ones((count, 1)))], format="csr") if model.intercept else block

    def uncentred(self, gradient: Vector) -> Vector:
        if self.dense or not self.model.intercept:
            return gradient
        return gradient + np.append(self.model.centre * self.model.gain, 0.0) * gradient[-1]

    def centred(self, move: Vector) -> Vector:
        if self.dense or not self.model.intercept:
            return move
        return np.append(move[:-1], move[-1] + dot(self.model.centre * self.model.gain, move[:-1]))
