"""What the columns look like: their means and spreads, and whether they can be used at all."""

from typing import NamedTuple, NoReturn

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.linear.model import LinearModel, Moments
from proxframe.errors import InputError
from proxframe.matrix import Matrix, as_matrix
from proxframe.matrix.convert import is_sparse

# Mean squares outside this range leave no room for the products that a solver forms.
_FAINTEST, _LARGEST = 1e-280, 1e280
# Below this variance, relative to the squared mean, centring on the fly cancels too many digits.
NEARLY_CONSTANT = 1e-8


class Columns(NamedTuple):
    means: Vector  # zero unless the model `has_level`
    variances: Vector  # about the means; exactly 0 for a constant column
    cancelling: Indices  # columns that vary by a sliver of their mean


def survey(model: LinearModel, moments: Moments | None = None) -> Columns:
    squares, means, gradient = moments or model.moments(np.zeros(model.size))
    if not squares.max() < _LARGEST:
        _refuse_huge(model, int(np.argmin(squares < _LARGEST)))
    if not squares.min() > _FAINTEST:
        _check_faint(model, (squares <= _FAINTEST).nonzero()[0], gradient)
    if means is None:
        return Columns(np.zeros(squares.size), squares, np.empty(0, np.int64))
    variances = squares - means * means
    cancelling = []
    for j in (variances < NEARLY_CONSTANT * squares).nonzero()[0].tolist():
        means[j], variances[j] = _exact_moments(model, j)
        cancelling += [j] * int(variances[j] > 0)
    return Columns(means, variances, np.array(cancelling, np.int64))


def _column(matrix: Matrix, j: int) -> Vector:
    column = matrix.unwrap()[:, [j]]
    return (column.toarray() if is_sparse(column) else column).ravel().astype(np.float64)


def _exact_moments(model: LinearModel, j: int) -> tuple[float, float]:
    weights, column = model.sample.labels.weights, _column(model.sample.matrix, j)
    anchor = column[np.argmax(weights)]
    shift = (weights * (column - anchor)).sum()
    return anchor + shift, (weights * (column - anchor - shift) ** 2).sum()


def _refuse_huge(model: LinearModel, j: int) -> NoReturn:
    column = _column(model.sample.matrix, j)
    row = int(np.argmax(np.where(np.isnan(column), np.inf, np.abs(column))))
    place = f"row {row}, column {j} (counting from 0) holds {column[row]}"
    if not np.isfinite(column[row]):
        raise InputError(f"X must be finite, with no NaN or infinity, but {place}")
    raise InputError(f"X is too large to square: {place}. Rescale it to below 1e140")


def _check_faint(model: LinearModel, columns: Indices, gradient: Vector) -> None:
    """A square can underflow to zero. Such a column differs from an empty one in that it moves the gradient."""
    moves = gradient.reshape(-1, model.shape[1])[columns]
    if moves.any():
        j = columns[moves.any(axis=1).argmax()]
        raise InputError(f"X is too small to square in column {j} (counting from 0). Rescale it to above 1e-140")


def shifted(matrix: Matrix, columns: Indices, shifts: Vector) -> tuple[Matrix, Vector]:
    """A copy with the `shifts` subtracted from the `columns`, and each column's shift as it was rounded."""
    array = matrix.unwrap().copy()
    applied = np.zeros(matrix.n_columns, array.dtype)
    applied[columns] = shifts
    if not is_sparse(array):
        array -= applied
        return as_matrix(array), applied.astype(np.float64)
    array = array.tocoo(copy=False)
    # Only a full column can be shifted without filling it in, and only a full one is nearly constant.
    applied[np.bincount(array.col, minlength=matrix.n_columns) < matrix.n_rows] = 0
    array.data -= applied[array.col]
    return as_matrix(array), applied.astype(np.float64)
