"""A matrix's products with many vectors at once, which read it only once."""

from typing import Any

import numpy as np

from proxframe.arrays import Table

_WIDENED = 2**17  # entries at a time


def lines_times(lines: Table, array: Any) -> Table:
    """lines @ array, for a dense or sparse array. NumPy alone would copy all of a float32 one into doubles."""
    if not isinstance(array, np.ndarray) or array.dtype == np.float64:
        return lines @ array
    out, width = np.empty((len(lines), array.shape[1])), 64 + _WIDENED // len(array)
    for first in range(0, array.shape[1], width):
        out[:, first : first + width] = lines @ array[:, first : first + width].astype(np.float64)
    return out
