"""Weighted least squares on a block of rows.

Large blocks go through our own kernels. NumPy and SciPy each have a pool of BLAS threads, and a loop that calls both
spends most of its time waiting for one pool to stop spinning.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.fusion import Team
from proxframe.maths import dot
from proxframe.matrix.base import Matrix
from proxframe.matrix.cholesky import Cholesky
from proxframe.matrix.conjugate_gradients import conjugate_gradients
from proxframe.matrix.convert import is_sparse
from proxframe.matrix.dense import Dense
from proxframe.matrix.gram import gram_of
from proxframe.matrix.reshape import in_order
from proxframe.matrix.sparse import Sparse

_LARGEST_FACTOR = 5000  # rows and columns: 200 MB, and as much for each thread's sums while it is built
_QR_WORK = 3e6  # up to this, QR costs next to nothing, and unlike a Gram matrix it resolves nearly equal columns
_SHIFT = 1e-15


def product_cost(matrix: Matrix) -> float:
    """Nanoseconds, roughly, for an iteration of conjugate gradients."""
    return matrix.entries + 2 * matrix.n_columns + 2e4


class NormalEquations:
    """Solves (B' diag(weights) B + diag(extra)) d = r, for a dense or CSR matrix B and a positive `extra`.

    It factorises on the shorter side of B, unless conjugate gradients finish in less time than that would take.
    """

    def __init__(self, block: Any, weights: Vector, extra: Vector, team: Team, try_iterating: bool = True) -> None:
        self.roots, self.team = np.sqrt(weights), team
        self.block: Matrix
        if is_sparse(block):
            scaled = block.copy()
            scaled.data *= np.repeat(self.roots, np.diff(block.indptr))
            self.units = 1 / np.sqrt(np.bincount(scaled.indices, scaled.data**2, extra.size) + extra)
            scaled.data *= self.units[scaled.indices]
            scaled.sort_indices()
            self.block = Sparse.over(scaled)
        else:
            scaled = np.multiply(block, self.roots[:, np.newaxis], order="C")
            self.units = 1 / np.sqrt(np.einsum("ij,ij->j", scaled, scaled) + extra)
            scaled *= self.units
            self.block = Dense.over(scaled)
        # The system is held with a unit diagonal.
        self.extra = extra * self.units**2
        side = min(block.shape)
        work = side**3 / 60 + side * scaled.size / (16 if is_sparse(block) else 40)
        self.budget = int(work / product_cost(self.block))  # iterations that cost as much as a factor
        self.spent = 0  # iterations, with a factor counted as its budget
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
        tall = self.block.n_rows >= r.size or self._is_small()
        return self.units * (self.factor(r) if tall else self._iterate(r, accuracy, 10)[0])

    def weighted_image(self, d: Vector) -> Vector:
        """diag(weights) B d"""
        return self.roots * self.block.times(d / self.units)

    def _is_small(self) -> bool:
        rows, columns = self.block.n_rows, self.block.n_columns
        return isinstance(self.block, Dense) and (rows + columns) * columns**2 <= _QR_WORK

    def _iterate(self, r: Vector, accuracy: float, limit: int) -> tuple[Vector, bool]:
        def product(d: Vector) -> tuple[Vector, float]:
            image = self.block.transposed_times(self.block.times(d)) + self.extra * d
            self.spent += 1
            return image, dot(d, image)

        enough = accuracy**2 * dot(r, r)
        for done, (d, residual, _) in enumerate(conjugate_gradients(product, r, self.factor or np.asarray)):
            if (finished := dot(residual, residual) <= enough) or done == limit:
                return d, finished
        return d, False

    def _factorise(self) -> Callable[[Vector], Vector]:
        block, self.spent = self.block, self.spent + self.budget
        if self._is_small():
            from scipy.linalg.lapack import dpotrs, dtpqrt

            upper = np.diag(np.sqrt(self.extra + 1e-26))
            upper = dtpqrt(0, min(8, len(upper)), upper, block.values)[0] if block.n_rows else upper
            return lambda r: dpotrs(upper, r)[0]
        if block.n_rows >= block.n_columns:
            return self._inverse(block, np.ones(block.n_rows), self.extra)
        # Woodbury's identity. It cancels badly unless the diagonal has a floor, so it only preconditions.
        spreads = 1 / (self.extra + 1e-11)
        if block.n_rows == 0:
            return lambda r: spreads * r
        columns = in_order(block, False, self.team) if isinstance(block, Sparse) else block
        inverse = self._inverse(columns.transposed(), spreads, np.ones(block.n_rows))
        return lambda r: spreads * (r - block.transposed_times(inverse(block.times(spreads * r))))

    def _inverse(self, matrix: Matrix, weights: Vector, extra: Vector) -> Callable[[Vector], Vector]:
        """Of matrix' diag(weights) matrix + diag(extra)."""
        factor = Cholesky.with_room(extra.size, _SHIFT)
        gram_of(matrix, weights, self.team, factor.upper)
        factor.factorise(extra, self.team)
        return factor.solved
