import math
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from proxframe.contracts import Array, Function, Range, SpecError, Vector, derived, kernel


@dataclass(frozen=True)
class Quadratic(Function):
    """f(x) = x'A x / 2 - b'x, where A is `matrix`, or its diagonal if that is a vector, and b is `vector` or 0.

    Without a matrix, A is diagonal, spread geometrically from 1 to `condition`, and by default the minimiser is x = 1.
    """

    name = "quadratic"

    matrix: Array | None = None
    vector: Array | None = None
    condition: Annotated[float, Range(1, math.inf, "[)")] = 100.0
    rows: Any = derived()  # A made symmetric, or one row that holds its diagonal
    linear: Any = derived()
    convex: bool = derived(True)

    def bind(self, size: int) -> Self:
        matrix = np.geomspace(1.0, self.condition, size) if self.matrix is None else self.matrix
        linear = self.vector if self.vector is not None else matrix if self.matrix is None else np.zeros(size)
        if matrix.shape not in ((size,), (size, size)) or linear.shape != (size,):
            raise SpecError(f"{self.label}: a matrix {matrix.shape} and a vector {linear.shape} do not fit x of {size}")
        if matrix.ndim == 1:
            return self.replace(rows=matrix[np.newaxis], linear=linear, convex=bool(matrix.min() >= 0))
        rows = (matrix + matrix.T) / 2
        return self.replace(rows=rows, linear=linear, convex=_is_semidefinite(rows))

    def curvatures(self, x: Vector) -> Vector:
        return np.abs(self.rows[0] if len(self.rows) == 1 else self.rows.diagonal())

    @kernel
    def value_and_gradient(self, x: Vector, gradient: Vector) -> float:
        rows, total = self.rows, 0.0
        for i in range(x.size):
            if rows.shape[0] == 1:
                product = rows[0, i] * x[i]
            else:
                product = 0.0
                for j in range(x.size):
                    product += rows[i, j] * x[j]
            gradient[i] = product - self.linear[i]
            total += x[i] * (0.5 * product - self.linear[i])
        return total


def _is_semidefinite(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix + np.diag(1e-10 * np.abs(matrix.diagonal()) + 1e-300))
    except np.linalg.LinAlgError:
        return False
    return True
