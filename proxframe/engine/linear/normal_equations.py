"""Weighted least squares on a few rows of the data, as the exact steps of a non-smooth fit need."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.linear.model import LinearModel
from proxframe.maths import dot
from proxframe.matrix import Matrix
from proxframe.matrix.convert import is_sparse

_LARGEST_FACTOR = 5000  # rows and columns: 200 MB
_SMALL_WORK = 2e7  # of a dense Gram matrix that takes no longer than SciPy's calls on a sparse one
_LARGEST_KEPT = 4e6  # entries: 32 MB
_QR_WORK = 3e6  # up to this, QR costs next to nothing, and unlike a Gram matrix it resolves nearly equal columns


def is_crowded(matrix: Matrix) -> bool:
    """Whether its rows are best handled dense, and so can be centred."""
    size = matrix.n_rows * matrix.n_columns
    return 10 * matrix.entries >= size or size * min(matrix.n_rows, matrix.n_columns) <= _SMALL_WORK


class Design:
    """Rows of a linear model's matrix in the engine's coordinates, with a column of ones for the intercept.

    Rows that stay sparse are not centred; `uncentred` converts a gradient to match them, and `centred` a move back.
    """

    def __init__(self, model: LinearModel) -> None:
        self.model, self.dense = model, is_crowded(model.sample.matrix)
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


class NormalEquations:
    """Solves (B' diag(weights) B + diag(extra)) d = r, for a dense or sparse B and a positive `extra`.

    It factorises on the shorter side of B, unless conjugate gradients finish in less time than that would take.
    """

    def __init__(self, block: Any, weights: Vector, extra: Vector, try_iterating: bool = True) -> None:
        roots = np.sqrt(weights)
        if is_sparse(block):
            scaled = block.copy()
            scaled.data *= np.repeat(roots, np.diff(block.indptr))
            self.units = 1 / np.sqrt(np.bincount(scaled.indices, scaled.data**2, extra.size) + extra)
            scaled.data *= self.units[scaled.indices]
        else:
            scaled = block * roots[:, np.newaxis]
            self.units = 1 / np.sqrt(np.einsum("ij,ij->j", scaled, scaled) + extra)
            scaled *= self.units
        # The system is held with a unit diagonal.
        self.block, self.transposed, self.extra = scaled, scaled.T, extra * self.units**2
        side = min(block.shape)
        work = side**3 / 60 + (side * scaled.nnz / 4 if is_sparse(block) else side * scaled.size / 40)
        self.budget = int(work / (scaled.size + 2 * extra.size + 2e4))  # iterations that cost as much as a factor
        self.factor: Callable[[Vector], Vector] | None = None
        self.can_factorise = side <= _LARGEST_FACTOR
        if self.can_factorise and (self.budget < 30 or not try_iterating):
            self.factor = self._factorise()

    def solve(self, r: Vector, accuracy: float) -> Vector:
        """`accuracy` is the relative residual at which iterating may stop."""
        r = r * self.units
        if self.factor is None:
            d, finished = self._iterate(r, accuracy, min(self.budget, 2000))
            if finished or not self.can_factorise:
                return d * self.units
            self.factor = self._factorise()
        tall = self.block.shape[0] >= r.size or self._is_small()
        return self.units * (self.factor(r) if tall else self._iterate(r, accuracy, 10)[0])

    def _is_small(self) -> bool:
        rows, columns = self.block.shape
        return not is_sparse(self.block) and (rows + columns) * columns**2 <= _QR_WORK

    def _iterate(self, r: Vector, accuracy: float, limit: int) -> tuple[Vector, bool]:
        from scipy.sparse.linalg import LinearOperator, cg

        def product(d: Vector) -> Vector:
            return self.transposed @ (self.block @ d) + self.extra * d

        shape = r.size, r.size
        inverse = self.factor and LinearOperator(shape, self.factor, dtype=float)
        d, status = cg(LinearOperator(shape, product, dtype=float), r, rtol=accuracy, maxiter=limit, M=inverse)
        return d, status == 0

    def _factorise(self) -> Callable[[Vector], Vector]:
        from scipy.linalg.lapack import dpotrs, dtpqrt

        block, transposed = self.block, self.transposed
        if self._is_small():
            upper = np.diag(np.sqrt(self.extra + 1e-26))
            upper = dtpqrt(0, min(8, len(upper)), upper, block)[0] if len(block) else upper
            return lambda r: dpotrs(upper, r)[0]
        if block.shape[0] >= block.shape[1]:
            upper = _cholesky(transposed @ block, self.extra)
            return lambda r: dpotrs(upper, r)[0]
        # Woodbury's identity. It cancels badly unless the diagonal has a floor, so it only preconditions.
        inverse = 1 / (self.extra + 1e-11)
        if block.shape[0] == 0:
            return lambda r: inverse * r
        rooted = block * np.sqrt(inverse)  # a product with its own transpose takes half the work
        upper = _cholesky(rooted @ rooted.T, 1.0)
        return lambda r: inverse * (r - transposed @ dpotrs(upper, block @ (inverse * r))[0])


def _cholesky(gram: Any, extra: Vector | float) -> Any:
    """The upper factor of gram + diag(extra), with the diagonal raised as far as rounding makes necessary."""
    from scipy.linalg.lapack import dpotrf

    gram = gram.toarray() if is_sparse(gram) else gram
    diagonal = gram.diagonal() + extra
    for lift in (1e-15, 1e-13, 1e-10, 1e-6):
        np.fill_diagonal(gram, diagonal * (1 + lift))
        upper, failed = dpotrf(gram.T, clean=False)
        if not failed:
            break
    return upper
