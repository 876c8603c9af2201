"""Smooth problems that are solved by conjugate gradients, under ever better preconditioners."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import proxframe as pf
from benchmarks import generated
from proxframe.engine.linear.grams import Grams
from proxframe.engine.quadratic import costs, product_subproblem


@pytest.fixture
def built(monkeypatch):
    """The Gram matrices that a fit builds. There is room for only one, as on large data, and it is dear."""
    names = []

    def gram(self, weights, *arguments, original=Grams.gram):
        names.append("rough" if weights.rough else "precise")
        original(self, weights, *arguments)

    def row_gram(self, *arguments, original=Grams.row_gram):
        names.append("rows")
        original(self, *arguments)

    monkeypatch.setattr(Grams, "gram", gram)
    monkeypatch.setattr(Grams, "row_gram", row_gram)
    monkeypatch.setattr(costs, "largest_gram", lambda _: 0)
    monkeypatch.setattr(costs, "_OUTRIGHT", 0.0)
    return names


def ridge_objective(X, y, alpha, weights, intercept=True):
    """The least, by NumPy's least squares."""
    (rows, features), roots = X.shape, np.sqrt(weights / weights.sum())[:, np.newaxis]
    A = np.vstack([roots * np.column_stack([X, np.full(rows, intercept)]), alpha**0.5 * np.eye(features, features + 1)])
    b = np.vstack([roots * y.reshape(rows, -1), np.zeros((features, y.size // rows))])
    return 0.5 * ((A @ np.linalg.lstsq(A, b, rcond=None)[0] - b) ** 2).sum()


def spectra(rows, features, loss="squared", outputs=1):
    rng = np.random.default_rng(0)
    X = generated.spectra(rng, rows, features)
    return X, generated.target(rng, X, loss, 20, outputs), rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("shape", "gram"), [((600, 300), "rough"), ((150, 900), "rows")])
def test_collinear_columns_earn_one_factor(shape, gram, intercept, storage, built):
    X, y, weights = spectra(*shape)
    result = pf.solve(storage(X), y, prox="l2:1e-4", sample_weight=weights, intercept=intercept, tol=1e-9)
    assert result.objective == pytest.approx(ridge_objective(X, y, 1e-4, weights, intercept), rel=1e-9)
    assert built == [gram]
    assert result.history["passes"][-1] < 60


@pytest.mark.parametrize("shape", [(6000, 700), (500, 5000)])
def test_independent_columns_need_no_factor(shape, built):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape) * rng.uniform(0.8, 1.2, shape[1]), rng.normal(size=shape[0])
    result = pf.solve(X, y, prox="l2:1e-3")
    np.testing.assert_allclose(X.T @ (y - result.predict(X)) / len(y), 1e-3 * result.x, atol=1e-4)
    assert not built


def test_a_long_solve_is_broken_into_iterations_that_grow(monkeypatch):
    monkeypatch.setattr(product_subproblem, "_UNBROKEN", 0.0)
    for limit in ("gram_fits", "table_fits"):
        monkeypatch.setattr(costs, limit, lambda *_: False)
    X, y, weights = spectra(600, 300)
    result = pf.solve(X, y, prox="l2:1e-5", sample_weight=weights)
    assert result.objective == pytest.approx(ridge_objective(X, y, 1e-5, weights), rel=1e-6)
    assert result.history["passes"][0] < 60 < result.history["passes"][-1] / 4


def test_double_precision_follows_where_single_fails_and_serves_the_certificate_too(built):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(200, 200)))[0]
    X, y = rng.normal(size=(500, 200)) * np.geomspace(1, 1e-5, 200) @ rotation, rng.normal(size=500)
    assert pf.solve(X, y).objective == pytest.approx(ridge_objective(X, y, 0.0, np.ones(500)), rel=1e-6)
    assert built == ["rough", "precise"]


@pytest.mark.parametrize("shape", [(600, 100), (100, 600)])
def test_outputs_share_a_factor(shape, built):
    X, y, weights = spectra(*shape, "multitask", 4)
    result = pf.solve(X, y, "multitask", "l2:1e-3", sample_weight=weights)
    assert result.objective == pytest.approx(ridge_objective(X, y, 1e-3, weights), rel=1e-6)
    assert len(built) == 1


@pytest.mark.parametrize("shape", [(600, 200), (100, 600)])
def test_a_path_keeps_its_gram_matrix(shape, built):
    X, y, weights = spectra(*shape)
    path = pf.path(X, y, prox="l2", alphas=np.geomspace(1, 1e-4, 9), sample_weight=weights)
    expected = [ridge_objective(X, y, alpha, weights) for alpha in path.alphas]
    np.testing.assert_allclose(path.objectives, expected, rtol=1e-6)
    assert len(built) == 1


@pytest.mark.parametrize("shape", [(900, 300), (150, 900)])
def test_a_factor_serves_several_newton_steps(shape, built):
    X, y, _ = spectra(*shape, "logistic")
    result = pf.solve(X, y, "logistic", "l2:1e-4", method="newton", tol=1e-10)
    expected = LogisticRegression(alpha=1e-4 * len(y), solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(result.x, expected.coef_[0], atol=1e-4)
    assert 0 < len(built) < result.iterations


@pytest.mark.parametrize(("shape", "apart"), [((900, 60), np.inf), ((900, 60), 0.0), ((120, 400), 0.0)])
def test_classes_have_a_factor_each_or_share_one(shape, apart, built, monkeypatch):
    monkeypatch.setattr(costs, "_APART", apart)
    X, y, weights = spectra(*shape, "multinomial", 4)
    result = pf.solve(X, y, "multinomial", "l2:1e-3", sample_weight=weights, method="newton", tol=1e-10)
    expected = LogisticRegression(alpha=1e-3 * weights.sum(), solver="newton-cg", tol=1e-12).fit(X, y, weights)
    np.testing.assert_allclose(result.x, expected.coef_.T, atol=1e-4)
    assert built
    assert result.history["passes"][-1] < (120 if apart else 500)
