"""Inputs that have broken other solvers. sdca gets the faint ridge that it needs."""

import functools

import numpy as np
import pytest
from scipy import sparse

import proxframe as pf
from support import classification, regression

X, Y = regression()


@pytest.fixture(params=["sgd", "svrg", "saga", "sdca"])
def solve(request):
    return functools.partial(pf.solve, method=request.param, ridge=1e-12 * (request.param == "sdca"))


def assert_optimal(solve, *problem, **keywords):
    result = solve(*problem, **keywords)
    best = solve(*problem, **keywords, method="gradient", tol=1e-8)
    assert result.objective == pytest.approx(best.objective, rel=1e-6, abs=1e-13)
    return result


@pytest.mark.parametrize("factor", [1e-8, 1e12])
def test_the_units_of_y_do_not_matter(solve, factor):
    base, scaled = solve(X, Y, prox="l1:0.1"), solve(X, factor * Y, prox=f"l1:{0.1 * factor}")
    np.testing.assert_allclose(scaled.x / factor, base.x, atol=1e-3)
    assert scaled.iterations <= 1.5 * base.iterations


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("changed", [X * [1e5, 1, 1, 1, 1], X + 1000, X + 1e9, X * 1e120], ids=range(4))
def test_the_units_and_origins_of_the_columns_do_not_matter(solve, changed, store):
    assert_optimal(solve, store(changed), Y, prox="l1:0.1")


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_useless_columns_get_exact_zeros(solve, store):
    padded = np.column_stack([X * (np.arange(40) > 5)[:, np.newaxis], np.zeros(40), np.full(40, 3.3)])
    assert not assert_optimal(solve, store(padded), Y, prox="l1:0.1", x0=np.ones(7)).x[5:].any()
    for intercept in (True, False):
        assert not assert_optimal(
            solve, store(0 * X), Y, prox="l1:0.1", x0=np.full(5, 0.75), intercept=intercept
        ).x.any()


@pytest.mark.parametrize("intercept", [True, False])
def test_one_feature_one_row_and_opposite_columns(solve, intercept):
    for data in ((X[:, :1], Y), (X[:1], Y[:1]), (np.column_stack([X[:, 0], -X[:, 0]]), Y)):
        assert_optimal(solve, *data, prox="l1:0.1", intercept=intercept)


def test_no_penalty_gives_least_squares(solve):
    exact = np.linalg.lstsq(np.column_stack([X, np.ones(40)]), Y, rcond=None)[0]
    np.testing.assert_allclose(solve(X, Y, prox="l1:0").x, exact[:5], atol=1e-3)


@pytest.mark.filterwarnings("ignore::proxframe.errors.ConvergenceWarning")
def test_nearly_equal_columns_are_not_called_converged_early(solve):
    close = np.column_stack([X, X[:, 0] + 1e-5 * np.random.default_rng(1).normal(size=40)])
    optimum = np.linalg.lstsq(np.column_stack([close, np.ones(40)]), Y, rcond=None)[1][0] / 80
    result = solve(close, Y, prox="l1:0", max_iter=300)
    assert not result.converged or result.objective == pytest.approx(optimum, rel=1e-6)


def test_too_fine_a_tolerance_names_the_precision_limit(solve):
    with pytest.warns(pf.ConvergenceWarning):
        result = solve(X, Y, prox="l1:0.1", tol=1e-16)
    assert result.status == "precision"
    assert result.history["certificate"].min() < 1e-13


def test_penalty_weights_of_zero(solve):
    assert_optimal(solve, X, Y, prox=pf.plugin("l1:0.1", weights=[0, 1, 0, 1, 1]))


def test_rare_positives(solve):
    rows = classification(2000, 5)[0]
    result = assert_optimal(solve, rows, np.arange(2000) < 2, "logistic", "l1:0.0003")
    assert result.iterations < 200
    assert solve(X, np.arange(40) < 36, "logistic", "l1:1").intercept == pytest.approx(np.log(9), abs=1e-3)


def test_a_start_with_huge_margins(solve):
    assert_optimal(solve, *classification(), "logistic", "l1:0.01", x0=np.full(8, 500.0))


@pytest.mark.parametrize("method", ["sgd", "svrg", "saga"])
def test_separable_classes_have_no_minimiser(method):
    with pytest.warns(pf.ConvergenceWarning, match="add a penalty"):
        assert pf.solve(X, X[:, 0] > 0, "logistic", "l1:0", method=method).status == "no-minimiser"


def test_poisson_with_a_huge_feature(solve):
    result = solve(np.array([[0.0], [3000.0]]), [1, 3], "poisson", "l1:0", tol=1e-10)
    assert result.x[0] == pytest.approx(np.log(3) / 3000, rel=1e-3)


def test_poisson_with_counts_over_many_magnitudes(solve):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 4))
    assert_optimal(solve, rows, rng.poisson(np.exp(rows @ [2, -1, 0, 1])), "poisson", "l1:0.1")


def test_a_warm_start_after_the_data_changed(solve):
    assert_optimal(solve, X[::-1], Y, prox="l1:0.1", x0=solve(X, Y, prox="l1:0.1"))


def test_sdca_is_quick_on_wide_data_with_an_intercept():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 3000)), rng.random(40) < 0.3
    result = pf.solve(X, y, "logistic", "l2:0.01", method="sdca", max_iter=100)
    assert result.objective == pytest.approx(pf.solve(X, y, "logistic", "l2:0.01", tol=1e-9).objective, rel=2e-6)
