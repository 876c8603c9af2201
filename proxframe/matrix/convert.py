"""From whatever array the user has to a checked Matrix, copying only where it must."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.errors import InputError
from proxframe.fusion import kernel
from proxframe.matrix.base import Matrix
from proxframe.matrix.dense import Dense
from proxframe.matrix.sparse import Sparse

# A fit keeps a few dozen vectors of this length.
MAX_FEATURES = 50_000_000
_STORED = (np.dtype(np.float64), np.dtype(np.float32))


def is_sparse(array: Any) -> bool:
    scipy_sparse = sys.modules.get("scipy.sparse")  # nothing is sparse if that was never imported
    return scipy_sparse is not None and scipy_sparse.issparse(array)


def as_array(values: Any, name: str, dtype: type | None = None) -> NDArray:
    if type(values) is not np.ndarray and isinstance(values, np.ndarray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries; fill or drop them first")
    try:
        return np.asarray(values, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None


def as_numbers(values: Any, name: str) -> NDArray:
    """A NumPy array of real numbers, in the type they came in."""
    array = as_array(values, name)
    if array.dtype.kind == "O":
        array = as_array(array, name, np.float64)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {'text' if array.dtype.kind in 'US' else array.dtype}")
    return array


def as_matrix(X: Any) -> Matrix:
    """The caller's arrays are never changed. NaN and infinity are found later, in a pass that is needed anyway."""
    if isinstance(X, Matrix):
        return X
    array = X if is_sparse(X) else as_numbers(X, "X")
    if array.ndim != 2:
        raise InputError(f"X must be rows by features, but its shape is {array.shape}")
    if 0 in array.shape:
        raise InputError(f"X has no {'rows' if array.shape[0] == 0 else 'features'}")
    if array.shape[1] > MAX_FEATURES:
        raise InputError(f"X has {array.shape[1]:,} features; the limit is {MAX_FEATURES:,}")
    return _as_sparse(array) if is_sparse(X) else _as_dense(array)


def require_finite(matrix: Matrix) -> None:
    """For when the pass that would find NaN and infinity skips rows, as it does those of weight zero."""
    array = matrix.unwrap()
    values = array.data if is_sparse(array) else array
    if values.size == 0 or (np.isfinite(values.min()) and np.isfinite(values.max())):
        return
    first = np.argmin(np.isfinite(values))
    row, column = (axis[first] for axis in array.tocoo().coords) if is_sparse(array) else divmod(first, array.shape[1])
    place = f"row {row}, column {column} (counting from 0) holds {values.flat[first]}"
    raise InputError(f"X must be finite, with no NaN or infinity, but {place}")


def _as_dense(array: NDArray) -> Dense:
    if array.dtype not in _STORED:
        array = array.astype(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)
    if not (array.flags.forc and array.flags.aligned):
        array = array.copy(order="K")
    return Dense.over(array)


@kernel
def _survey(positions: NDArray, starts: NDArray) -> tuple[np.uint64, int]:
    """The largest position, and how many times one fails to rise within a line."""
    largest, falls = np.uint64(0), 0
    for k in range(positions.size):
        largest = np.uint64(positions[k]) if positions[k] > largest else largest
    for k in range(1, positions.size):
        falls += positions[k] <= positions[k - 1]
    for line in range(1, starts.size - 1):
        first = starts[line]
        if starts[line - 1] < starts[line] and first < positions.size:
            falls -= positions[first] <= positions[first - 1]
    return largest, falls


def _as_sparse(array: Any) -> Sparse:
    if array.dtype.kind not in "biuf":
        raise InputError(f"X must hold real numbers, not {array.dtype}")
    if array.format not in ("csr", "csc"):
        array = _compress(array)
    # SciPy's routines trust the indices, so they are checked before any of them runs.
    lines, length = array.shape if array.format == "csr" else array.shape[::-1]
    starts, stored = array.indptr, min(array.indices.size, array.data.size)
    if starts.shape != (lines + 1,) or starts[0] != 0 or starts[-1] > stored or (starts[1:] < starts[:-1]).any():
        raise InputError("X is a corrupt sparse matrix: indptr does not rise from 0 to the number of entries")
    matrix = Sparse.over(array)
    positions = matrix.positions[: matrix.entries]
    largest, falls = _survey(positions, matrix.starts)
    if largest >= length:
        place = int(np.argmax(positions >= length))
        raise InputError(
            f"X is a corrupt sparse matrix: index {array.indices[place]} is out of range for shape {array.shape}"
        )
    if not falls and array.dtype in _STORED:
        return matrix
    array = matrix.unwrap().copy()
    array.sum_duplicates()  # in the caller's type, as `toarray` would
    if array.dtype not in _STORED:
        array.data = array.data.astype(np.float64)
    return Sparse.over(array)


def _compress(array: Any) -> Any:
    if array.format == "coo":
        for axis, indices in enumerate(array.coords):
            if indices.size and not 0 <= indices.min() <= indices.max() < array.shape[axis]:
                raise InputError(f"X is a corrupt sparse matrix: an index is out of range for shape {array.shape}")
    elif array.format == "bsr":
        try:
            array.check_format()
        except ValueError as error:
            raise InputError(f"X is a corrupt sparse matrix: {error}") from None
    return array.tocsr()
