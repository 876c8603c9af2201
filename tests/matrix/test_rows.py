import numpy as np
import pytest
from scipy import sparse

from proxframe.fusion import Team
from proxframe.matrix import as_matrix
from proxframe.matrix.reshape import in_order
from proxframe.matrix.rows import rows_of


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array])
def test_chosen_rows_multiply_as_in_numpy(store, outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 37)) * (rng.random((12, 37)) < 0.4)
    X[3] = 0
    rows, chosen = rows_of(in_order(as_matrix(store(X)), True, Team.of(1))), np.array([11, 3, 0, 11, 5])
    v, u = rng.normal(size=(37, outputs)), rng.normal(size=(outputs, 5))
    scores, sums = np.ones((outputs, 5)), np.ones(37 * outputs)
    rows.dots(chosen, v.ravel(), scores)
    rows.combine(chosen, u, sums)
    np.testing.assert_allclose(scores, 1 + (X[chosen] @ v).T)
    np.testing.assert_allclose(sums, 1 + (u @ X[chosen]).T.ravel())


@pytest.mark.parametrize("width", [3, 32, 77])
def test_a_long_dot_product_is_the_same_whatever_row_is_expected_next(width):
    rng = np.random.default_rng(0)
    X, v = rng.normal(size=(4, width)).astype(np.float32), rng.normal(size=width)
    rows = rows_of(as_matrix(X))
    for i, following in (0, 3), (3, 0):
        rows.expect(i, following)
        assert rows.long_dot(i, v) == pytest.approx(X[i] @ v, rel=1e-12)
