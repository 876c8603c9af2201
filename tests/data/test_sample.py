"""Whatever form the arrays come in, the fit is the dense one; bad ones get an error that names cause and place."""

import copy
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import proxframe as pf
from proxframe.errors import InputError
from support import regression

X = np.random.default_rng(0).poisson(0.7, (40, 12)).astype(float)
Y = X[:, 0] - X[:, 1] + regression()[1] / 10


def split_and_shuffled(kind):
    """Every entry as two halves, in no order."""
    matrix = kind(X)
    lines = np.repeat(np.arange(matrix.indptr.size - 1), 2 * np.diff(matrix.indptr))
    order = np.lexsort((np.random.default_rng(0).random(lines.size), lines))
    parts = matrix.data.repeat(2)[order] / 2, matrix.indices.repeat(2)[order], 2 * matrix.indptr
    return kind(parts, shape=X.shape)


def with_indices(indices, starts):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(indices), matrix.indptr.astype(starts)
    return matrix


def arrays_of(matrix):
    names = ("data", "indices", "indptr", "row", "col") if sparse.issparse(matrix) else ()
    return [getattr(matrix, name) for name in names if hasattr(matrix, name)] or [matrix]


def read_only(matrix):
    for array in arrays_of(matrix):
        array.flags.writeable = False
    return matrix


FORMS = {
    "duplicates by rows": lambda: split_and_shuffled(sparse.csr_array),
    "duplicates by columns": lambda: split_and_shuffled(sparse.csc_matrix),
    "duplicates in coo": lambda: split_and_shuffled(sparse.csr_array).tocoo(),
    "int64 indices": lambda: with_indices(np.int64, np.int64),
    "mixed indices": lambda: with_indices(np.int32, np.int64),
    "bsr": lambda: sparse.bsr_array(X, blocksize=(2, 2)),
    "sparse integers": lambda: sparse.csr_array(X.astype(np.int8)),
    "sparse float32": lambda: sparse.csr_array(X.astype(np.float32)),
    "sparse read-only": lambda: read_only(sparse.csr_array(X)),
    "read-only": lambda: read_only(X.copy()),
    "strided": lambda: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda: X[::-1].copy()[::-1],
    "fortran": lambda: np.asfortranarray(X),
    "float32": lambda: X.astype(np.float32),
    "big-endian": lambda: X.astype(">f8"),
    "integers": lambda: X.astype(np.int64),
    "lists": X.tolist,
}


@pytest.mark.parametrize("method", ["auto", "gradient"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_dense_answer_and_is_left_alone(form, method):
    given, y = FORMS[form](), read_only(Y.repeat(2))[::2]
    before = copy.deepcopy(arrays_of(given))
    result = pf.solve(given, y, prox="l1:0.1", method=method, standardize=True, tol=1e-12)
    np.testing.assert_allclose(result.x, pf.solve(X, Y, prox="l1:0.1", standardize=True, tol=1e-12).x, atol=1e-6)
    for old, new in zip(before, arrays_of(given), strict=True):
        np.testing.assert_array_equal(old, new)


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_booleans_are_zeros_and_ones(store):
    expected = pf.solve((X > 0) * 1.0, Y, prox="l1:0.1").objective
    assert pf.solve(store(X > 0), Y, prox="l1:0.1").objective == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("store", [sparse.coo_array, sparse.csr_array])
def test_duplicate_small_integers_add_up_as_in_scipy(store):
    matrix = store(split_and_shuffled(sparse.csr_array))
    matrix.data = np.ones(matrix.data.size, bool)
    expected = pf.solve(matrix.toarray() * 1.0, Y, prox="l1:0.1").objective
    assert pf.solve(matrix, Y, prox="l1:0.1").objective == pytest.approx(expected, rel=1e-6)


def peak_bytes(matrix, **keywords):
    y = matrix[:, :3] @ np.ones(3) + np.random.default_rng(0).normal(size=matrix.shape[0])
    pf.solve(matrix, y, prox="l1:0.1", **keywords)
    tracemalloc.start()
    try:
        pf.solve(matrix, y, prox="l1:0.1", **keywords)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", ["auto", "gradient"])
@pytest.mark.parametrize("order", "CF")
def test_float32_is_not_copied(order, method):
    matrix = np.random.default_rng(0).standard_normal((3000, 1500), np.float32).copy(order)
    assert peak_bytes(matrix, method=method) < matrix.nbytes / 2


def test_standardize_keeps_sparse_data_sparse():
    matrix = sparse.random_array((5000, 5000), density=0.002, format="csr", rng=0)
    assert peak_bytes(matrix, standardize=True) < 10e6


@pytest.mark.parametrize("index", [12, 40, -1, 2**31 - 1])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array, sparse.coo_array, sparse.bsr_array])
def test_an_index_out_of_range_is_an_error(kind, index):
    matrix = kind(X.T if kind is sparse.csc_array else X)
    (matrix.col if kind is sparse.coo_array else matrix.indices)[3] = index
    with pytest.raises(InputError, match="corrupt sparse matrix"):
        pf.solve(matrix, np.ones(matrix.shape[0]))


@pytest.mark.parametrize(("place", "start"), [(0, 1), (5, 0), (-1, 10**6)])
def test_corrupt_row_starts_are_an_error(place, start):
    matrix = sparse.csr_array(X)
    matrix.indptr[place] = start
    with pytest.raises(InputError, match="indptr"):
        pf.solve(matrix, Y)


def spoiled(array, place, value):
    array = np.array(array, float)
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": spoiled(X, (7, 3), np.nan)}, "X must be finite.*row 7, column 3"),
        ({"X": sparse.csr_array(spoiled(X, (7, 3), -np.inf))}, "X must be finite.*row 7, column 3"),
        ({"X": spoiled(X, (7, 3), np.nan), "sample_weight": spoiled(Y**2, 7, 0)}, "X must be finite.*row 7"),
        ({"X": sparse.csc_array(spoiled(X, (7, 3), np.inf)), "sample_weight": spoiled(Y**2, 7, 0)}, "row 7, column 3"),
        ({"X": X[:, 0]}, "rows by features"),
        ({"X": X[:0], "y": Y[:0]}, "no rows"),
        ({"X": X * 1j}, "real numbers"),
        ({"X": [[1, 2], [3]]}, "array of numbers"),
        ({"X": np.ma.masked_greater(X, 2)}, "masked"),
        ({"y": spoiled(Y, 9, np.inf)}, "y must be finite.*row 9"),
        ({"y": 1e200 * Y}, "rescale y"),
        ({"y": 1e200 * Y, "intercept": False}, "rescale y"),
        ({"y": 1e-200 * Y}, "[Rr]escale y"),
        ({"y": Y[1:]}, "X has 40 rows and y has 39"),
        ({"y": None}, "needs a target"),
        ({"y": np.ones(40), "loss": "logistic"}, "only one class"),
        ({"y": Y > 0, "loss": "logistic", "sample_weight": Y > 0}, "only one class"),
        ({"y": spoiled(Y > 0, 4, np.nan), "loss": "logistic"}, "y must be finite.*row 4"),
        ({"y": np.ma.masked_equal(Y > 0, 1), "loss": "logistic"}, "masked"),
        ({"y": [[1], [0, 1]] * 20, "loss": "logistic"}, "y must be"),
        ({"y": Y, "loss": "logistic"}, "40 classes"),
        ({"y": spoiled(Y**2, 2, -1), "loss": "poisson"}, "non-negative.*row 2"),
        ({"sample_weight": spoiled(Y**2, 6, -1)}, "sample_weight must be non-negative.*row 6"),
        ({"sample_weight": 0 * Y}, "zero for every row"),
        ({"sample_weight": Y[1:] ** 2}, "sample_weight has 39"),
        ({"offset": spoiled(Y, 1, np.nan)}, "offset must be finite.*row 1"),
        ({"prox": "l1:-0.1"}, "alpha"),
        ({"prox": "l1:nan"}, "alpha"),
        ({"ridge": -1}, "ridge"),
        ({"x0": np.ones(3)}, "x0 has shape"),
        ({"x0": spoiled(X[0], 2, np.nan)}, "x0 must be finite.*entry 2"),
        ({"tol": -1}, "tol"),
        ({"tol": 10**400}, "tol"),
        ({"max_iter": 2.5}, "max_iter"),
        ({"max_time": np.nan}, "max_time"),
        ({"max_time": np.ones(2)}, "max_time"),
        ({"threads": 0}, "threads"),
        ({"standardize": np.ones(2)}, "standardize"),
        ({"intercept": "no"}, "intercept"),
        ({"callback": 3}, "callback"),
        ({"progress": True}, "progress"),
    ],
)
def test_bad_input_names_the_cause_and_the_place(changes, message):
    with pytest.raises(InputError, match=message):
        pf.solve(**{"X": X, "y": Y} | changes)
