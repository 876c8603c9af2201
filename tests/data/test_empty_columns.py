import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import proxframe as pf
from support import regression

WIDTH = 2_000_000
PLACES = np.array([3, 70_000, 70_001, 1_200_000, WIDTH - 1])


def spread(X, layout=sparse.csr_array):
    compact = sparse.csr_array(X)
    return layout(sparse.csr_array((compact.data, PLACES[compact.indices], compact.indptr), (len(X), WIDTH)))


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("prox", ["l1:0.1", "l2:0.1"])
def test_empty_columns_change_nothing_and_cost_little(layout, prox):
    X, y = regression()
    expected, wide = pf.solve(X, y, prox=prox, standardize=True, tol=1e-12), spread(X, layout)
    pf.solve(wide, y, prox=prox, standardize=True, tol=1e-12)
    tracemalloc.start()
    result = pf.solve(wide, y, prox=prox, standardize=True, tol=1e-12)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 8 * WIDTH
    assert np.count_nonzero(result.x) == np.count_nonzero(expected.x)
    np.testing.assert_allclose(result.x[PLACES], expected.x, atol=1e-8)
    np.testing.assert_allclose(result.predict(wide), expected.predict(X), atol=1e-8)
    assert pf.solve(wide, y, prox=prox, standardize=True, x0=result).iterations == 0


def test_paths_and_validation_keep_the_columns_in_their_places():
    X, y = regression()
    path, expected = pf.path(spread(X), y, n_alphas=4), pf.path(X, y, n_alphas=4)
    assert path.x.shape == (4, WIDTH)
    np.testing.assert_allclose(path.x[:, PLACES], expected.x, atol=1e-5)
    np.testing.assert_allclose(path.intercepts, expected.intercepts, atol=1e-5)
    validation, expected = pf.cross_validate(spread(X), y, n_alphas=4), pf.cross_validate(X, y, n_alphas=4)
    np.testing.assert_allclose(validation.scores, expected.scores, rtol=1e-4)
    np.testing.assert_allclose(validation.result.x[PLACES], expected.result.x, atol=1e-5)


def test_a_penalty_that_moves_empty_columns_keeps_them():
    X, y = regression()
    result = pf.solve(sparse.hstack([sparse.csr_array(X), sparse.csr_array((40, 150_000))]), y, prox="l1:0.1,lower=1")
    assert (result.x[5:] == 1).all()
