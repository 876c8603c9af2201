import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from proxframe.contracts import Count, NonNegative, Prox, SpecError, Table, Vector, derived, kernel
from proxframe.maths import entry
from proxframe_plugins.prox.norms import mark_all, norm, ratio

# A Gram matrix resolves singular values above this share of the largest to 13 digits, in half the time of an SVD.
_RESOLVED = 1e-3


@dataclass(frozen=True)
class NuclearNorm(Prox):
    """g(x) = alpha * the sum of the singular values of x, which is features by outputs. It favours low rank.

    For a matrix that is given flat, row after row, set `rows`.
    """

    name = "nuclear-norm"
    alpha: NonNegative = 1.0
    rows: Count | None = None
    outputs: int = derived(1)

    def bind(self, shape: tuple[int, int]) -> Self:
        if self.rows and math.prod(shape) % self.rows:
            raise SpecError(f"{self.label}: {math.prod(shape)} coefficients do not fill {self.rows} rows")
        return self.replace(outputs=shape[1])

    @kernel(allocates=True)
    def as_matrix(self, x: Vector) -> Table:
        rows = int(entry(self.rows, 0, x.size // self.outputs))
        if rows == 0 or x.size == 0 or x.size % rows:
            raise SpecError("x does not fill the rows that 'nuclear-norm' was given")
        return x.reshape((rows, x.size // rows))

    @kernel(allocates=True)
    def value(self, x: Vector) -> float:
        if not norm(x) < math.inf:
            return math.inf
        return self.alpha * np.linalg.svd(self.as_matrix(x), False)[1].sum()

    @kernel(allocates=True)
    def prox(self, x: Vector, step: float) -> None:
        matrix, threshold = self.as_matrix(x), step * self.alpha
        if threshold == 0.0 or not norm(x) < math.inf:
            return
        tall = matrix.shape[0] >= matrix.shape[1]
        squares, vectors = np.linalg.eigh(_gram(matrix))
        values, directions = np.sqrt(np.abs(squares)), vectors.T
        if threshold < _RESOLVED * values[-1]:
            left, values, right = np.linalg.svd(matrix, False)
            directions = np.ascontiguousarray(right) if tall else left.T
        # On the shorter side, the prox multiplies by V diag(1 - threshold / value) V' = basis' basis.
        basis, rank = np.empty((values.size, values.size)), 0
        for i in range(values.size):
            if values[i] > threshold:
                factor = math.sqrt(1.0 - threshold / values[i])
                for j in range(values.size):
                    basis[rank, j] = factor * directions[i, j]
                rank += 1
        basis = basis[:rank]
        if tall:
            np.dot(np.dot(matrix, basis.T), basis, matrix)
        else:
            np.dot(basis.T, np.dot(basis, matrix), matrix)
        for j in range(x.size if rank == 0 else 0):
            x[j] = 0.0

    @kernel(allocates=True)
    def dual_norm(self, v: Vector) -> float:
        if not norm(v) < math.inf:
            return math.inf
        return ratio(math.sqrt(abs(np.linalg.eigvalsh(_gram(self.as_matrix(v)))[-1])), self.alpha)

    @kernel
    def mark_unbounded(self, out: Vector) -> None:
        mark_all(out, self.alpha == 0.0)


@kernel(allocates=True)
def _gram(matrix: Table) -> Table:
    """Of the shorter side."""
    return np.dot(matrix.T, matrix) if matrix.shape[0] >= matrix.shape[1] else np.dot(matrix, matrix.T)
