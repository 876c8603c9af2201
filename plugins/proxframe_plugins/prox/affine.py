import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from proxframe.contracts import Array, Prox, SpecError, Table, Vector, derived, kernel
from proxframe.maths import dot
from proxframe_plugins.prox.norms import SLACK, mark_all, norm


@dataclass(frozen=True)
class Affine(Prox):
    """g(x) = 0 for matrix @ x = target, else infinity. By default the matrix is one row of ones.

    The matrix is dense, with a column for each coefficient. Its rows may depend on each other.
    """

    name = "affine"
    target: float | Array = 0.0
    matrix: Array | None = None
    # The same equations with orthonormal rows.
    basis: Table = derived()
    levels: Vector = derived()

    def __post_init__(self) -> None:
        matrix = np.ones((1, 1)) if self.matrix is None else np.atleast_2d(self.matrix)
        if matrix.ndim != 2 or matrix.size == 0 or np.shape(self.target) not in ((), matrix.shape[:1]):
            raise SpecError(f"{self.label}: matrix has shape {matrix.shape}, and target {np.shape(self.target)}")
        lengths = np.linalg.norm(matrix, axis=1)
        lengths[lengths == 0] = 1.0
        right, values, left = np.linalg.svd(matrix.T / lengths, full_matrices=False)
        rank, target = np.count_nonzero(values > 1e-13 * values[0]), self.target / lengths
        reached = left[:rank] @ target
        if np.linalg.norm(left[:rank].T @ reached - target) > 1e-9 * np.linalg.norm(target):
            raise SpecError(f"{self.label}: no x satisfies matrix @ x = target")
        basis = np.empty((1, 0)) if self.matrix is None else np.ascontiguousarray(right.T[:rank])
        vars(self).update(basis=basis, levels=target if self.matrix is None else reached / values[:rank])

    def bind(self, shape: tuple[int, int]) -> Self:
        if self.matrix is not None and self.matrix.shape[-1] != math.prod(shape):
            columns = self.matrix.shape[-1]
            raise SpecError(f"{self.label}: matrix has {columns} columns for {math.prod(shape)} coefficients")
        return self

    def standardised(self, deviations: Vector) -> Self:
        return self.replace(matrix=(1.0 if self.matrix is None else self.matrix) / deviations)

    @kernel(allocates=True)
    def miss(self, x: Vector, correct: bool) -> float:
        """The distance from x to the set. If asked to `correct` it, x moves there."""
        basis, unit, squares = self.basis, 1.0, 0.0
        if basis.shape[1] == 0:
            unit = 1.0 / math.sqrt(x.size)
            basis = np.full((1, x.size), unit)
        if basis.shape[1] != x.size:
            raise SpecError("x does not have an entry for each column of the matrix of 'affine'")
        for i in range(basis.shape[0]):
            row = basis[i]
            excess = dot(row, x) - unit * self.levels[i]
            squares += excess * excess
            for j in range(x.size if correct else 0):
                x[j] -= excess * row[j]
        return math.sqrt(squares)

    @njit
    def value(self, x: Vector) -> float:
        return 0.0 if self.miss(x, False) <= SLACK * norm(x) else math.inf

    @njit
    def prox(self, x: Vector, step: float) -> None:
        for _ in range(50):  # from far away, a move cancels most digits, and the next one restores them
            if not self.miss(x, True) > 100.0 * norm(x):
                break

    @njit
    def mark_unbounded(self, out: Vector) -> None:
        mark_all(out, True)
