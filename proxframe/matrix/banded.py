"""Weighted normal equations of a sparse matrix whose columns can be put in an order that keeps them to a band."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from proxframe.arrays import Table, Vector
from proxframe.fusion import kernel

_SHIFT = 1e-15  # of the diagonal, so that rounding leaves the matrix positive


class Banded:
    """Factorises B' diag(weights) B + diag(extra), for one matrix B and any weights."""

    def __init__(self, block: Any) -> None:
        block = sparse.csr_array(block)
        pattern = abs(block)
        self.order = reverse_cuthill_mckee(sparse.csr_array(pattern.T @ pattern), symmetric_mode=True)
        self.block = sparse.csr_array(block[:, self.order])
        self.block.sort_indices()
        starts, columns = self.block.indptr, self.block.indices
        filled = np.flatnonzero(np.diff(starts))
        self.width = 1 + int((columns[starts[filled + 1] - 1] - columns[starts[filled]]).max(initial=0))

    def inverse(self, weights: Vector, extra: Vector) -> Callable[[Vector], Vector]:
        band, block = np.zeros((self.order.size, self.width)), self.block
        _add_rows(block.data, block.indices, block.indptr, weights, band)
        band[:, 0] += extra[self.order] + _SHIFT * self.width * band[:, 0]
        factor = linalg.cholesky_banded(band.T, overwrite_ab=True, lower=True, check_finite=False)

        def apply(v: Vector) -> Vector:
            solution = np.empty(v.size)
            solution[self.order] = linalg.cho_solve_banded((factor, True), v[self.order], check_finite=False)
            return solution

        return apply


@kernel
def _add_rows(values: Vector, columns: NDArray, starts: NDArray, weights: Vector, band: Table) -> None:
    """Row j of `band` holds column j of the matrix, from its diagonal down."""
    for i in range(weights.size):
        for a in range(starts[i], starts[i + 1] if weights[i] > 0.0 else starts[i]):
            for b in range(a, starts[i + 1]):
                band[columns[a], columns[b] - columns[a]] += weights[i] * values[a] * values[b]
