"""Products with many vectors: of a matrix, which is read only once, and of an operator."""

from typing import Any

import numpy as np

from proxframe.arrays import Table

_WIDENED = 2**17  # entries at a time


def written_out(operator: Any) -> Table:
    """The matrix of a LinearOperator, from a product for each column or, if those are fewer, for each row."""
    rows, columns = (matrix := np.empty(operator.shape)).shape
    product, lines = (operator.matvec, matrix.T) if rows >= columns else (operator.rmatvec, matrix)
    for j, line in enumerate(lines):
        line[:] = np.ravel(product(np.eye(1, len(lines), j)[0]))
    return matrix


def lines_times(lines: Table, array: Any) -> Table:
    """lines @ array, for a dense or sparse array. NumPy alone would copy all of a float32 one into doubles."""
    if not isinstance(array, np.ndarray) or array.dtype == np.float64:
        return lines @ array
    out, width = np.empty((len(lines), array.shape[1])), 64 + _WIDENED // len(array)
    for first in range(0, array.shape[1], width):
        out[:, first : first + width] = lines @ array[:, first : first + width].astype(np.float64)
    return out
