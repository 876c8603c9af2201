import numpy as np
import pytest
from scipy import sparse

from proxframe.fusion import Team
from proxframe.matrix.eigen import symmetric_eigen
from proxframe.matrix.normal_equations import NormalEquations


@pytest.mark.parametrize("iterating", [True, False])
@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(30, 8), (8, 30), (500, 200), (150, 400), (1200, 900), (0, 300)])
def test_it_agrees_with_a_dense_solve(shape, store, iterating):
    rng = np.random.default_rng(0)
    B = rng.normal(size=shape) * (rng.random(shape) < 0.05) * (sizes := 10 ** rng.uniform(-3, 3, shape[1]))
    weights, extra, r = rng.random(shape[0]), 0.01 * sizes**2, rng.normal(size=shape[1]) * sizes
    with (team := Team.of(2)).working():
        system = NormalEquations(store(B), weights, extra, team, iterating)
        d = system.solve(r, 1e-11)
    expected = np.linalg.solve(((B.T * weights) @ B + np.diag(extra)) / np.outer(sizes, sizes), r / sizes)
    np.testing.assert_allclose(d * sizes, expected, atol=1e-7 * np.abs(expected).max())
    np.testing.assert_allclose(system.weighted_image(d), weights * (B @ d), atol=1e-9)


def test_eigenvalues_come_even_where_the_quick_method_fails(monkeypatch):
    def fails(matrix):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "eigh", fails)
    values, vectors = symmetric_eigen(projection := np.eye(6) - 1 / 6)
    np.testing.assert_allclose(values, [0, 1, 1, 1, 1, 1], atol=1e-14)
    np.testing.assert_allclose(vectors * values @ vectors.T, projection, atol=1e-14)
