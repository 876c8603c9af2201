import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import proxframe as pf
from support import classification, libsvm, regression
from tracing import traced


def test_directions_are_the_bfgs_updates_of_the_last_pairs():
    X, y = regression(40, 8)
    X = X + X[:, [0]]
    result, points = traced(X, y, prox="l2:0.1", method="lbfgs:3", mirror="euclidean", steps=10)
    points = np.vstack([np.zeros(8), points])
    gradients = (points @ X.T - y) @ X / 40 + 0.1 * points
    moves, changes = np.diff(points, axis=0), np.diff(gradients, axis=0)
    for k in range(1, 10):
        inverse = np.eye(8) * (moves[k - 1] @ changes[k - 1]) / (changes[k - 1] @ changes[k - 1])
        for s, r in zip(moves[max(k - 3, 0) : k], changes[max(k - 3, 0) : k], strict=True):
            turn = np.eye(8) - np.outer(s, r) / (s @ r)
            inverse = turn @ inverse @ turn.T + np.outer(s, s) / (s @ r)
        assert_allclose(moves[k], -result.history["step"][k] * inverse @ gradients[k], atol=1e-11)


@pytest.mark.parametrize("step", [None, "exact", "armijo", "backtracking"])
def test_each_line_search_agrees_with_scikit_learn(step):
    X, y = classification()
    X = X * np.geomspace(0.1, 100, 8) + 3
    expected = LogisticRegression(alpha=0.01 * len(y), solver="newton-cholesky", tol=1e-12).fit(X, y)
    result = pf.solve(X, y, "logistic", "l2:0.004", ridge=0.006, method="lbfgs", step=step, tol=1e-11)
    assert_allclose([*result.x, result.intercept], [*expected.coef_[0], *expected.intercept_], atol=1e-4)
    assert result.iterations < 40


@pytest.mark.parametrize("intercept", [False, True])
def test_wide_sparse_ridge_is_the_closed_form(intercept):
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random((300, 1000)) < 0.5 / np.arange(1, 1001)) * 1.0)
    y = rng.normal(size=300)
    A, b = (X.toarray() - X.mean(axis=0), y - y.mean()) if intercept else (X.toarray(), y)
    result = pf.solve(X, y, prox="l2:0.002", method="lbfgs", intercept=intercept)
    assert_allclose(result.x, A.T @ np.linalg.solve(A @ A.T + 0.6 * np.eye(300), b), atol=5e-3)
    assert (
        result.iterations
        <= pf.solve(X, y, prox="l2:0.002", method="lbfgs", mirror="euclidean", intercept=intercept).iterations
    )


def test_scaling_does_not_slow_a_ridge_on_text():
    """With every coordinate scaled by its curvature, this takes about 70 passes."""
    X, y = libsvm("reuters-moneyfx.bz2")
    result = pf.solve(X, y, "logistic", "l2:2.8846841e-05", method="lbfgs", intercept=False)
    assert result.objective == pytest.approx(0.0720797563, rel=1e-6)
    assert result.history["passes"][-1] < 35


def test_nearly_equal_columns_reach_the_least_squares_optimum():
    X, y = regression()
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    residual = np.linalg.lstsq(np.column_stack([X, np.ones(40)]), y)[1][0]
    assert pf.solve(X, y, prox="l2:0", method="lbfgs").objective == pytest.approx(residual / 80, rel=1e-6)


def test_it_survives_long_past_the_optimum():
    X, y = regression()
    result, _ = traced(X, y, prox="l2:0.1", method="lbfgs", steps=300)
    assert result.iterations == 300
    assert_allclose(result.x, np.linalg.solve(X.T @ X + 4 * np.eye(5), X.T @ y), atol=1e-12)
