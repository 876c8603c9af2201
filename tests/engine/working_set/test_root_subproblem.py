"""Problems that cycling cannot finish."""

import numpy as np
import pytest
from scipy.optimize import brentq

import proxframe as pf
from proxframe.engine.working_set import forms
from soundness.strangers import BareLasso


def unscaled(spread=4, rows=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 10)) + rng.normal(size=(rows, 1))
    return X * np.logspace(-spread, spread, 10), X @ rng.normal(size=10) + 0.3 * rng.normal(size=rows)


def test_a_ball_on_unscaled_columns_gives_the_ridge_solution_of_that_length():
    X, y = unscaled()

    def ridge(log_strength):
        stacked = np.vstack([X, np.exp(log_strength) * np.eye(10)])
        sizes = np.linalg.norm(stacked, axis=0)
        return np.linalg.lstsq(stacked / sizes, np.append(y, np.zeros(10)), rcond=None)[0] / sizes

    expected = ridge(brentq(lambda log_strength: np.linalg.norm(ridge(log_strength)) - 100, -20, 20))
    result = pf.solve(X, y, prox="l2-ball:100", intercept=False, tol=1e-9)
    assert result.objective == pytest.approx(np.mean((X @ expected - y) ** 2) / 2, rel=1e-9)


@pytest.mark.parametrize("loss", ["squared", "quantile:0.3"])
def test_a_prox_with_only_the_required_kernels_matches_its_separable_twin(loss):
    X, y = unscaled()
    bare, twin = pf.solve(X, y, loss, BareLasso(1e-3)), pf.solve(X, y, loss, "l1:1e-3")
    assert bare.objective == pytest.approx(twin.objective, rel=1e-6)
    np.testing.assert_array_equal(bare.x == 0, twin.x == 0)


@pytest.mark.parametrize("prox", ["l1:0.01", "l2-ball:1"])
def test_an_easy_problem_only_cycles(monkeypatch, prox):
    monkeypatch.delattr(forms, "RootSubproblem")
    assert pf.solve(*unscaled(0), prox=prox).converged


def test_a_path_changes_over_at_each_alpha_that_needs_it():
    X, y = unscaled()
    bare, twin = (pf.path(X, y, prox=prox, alphas=[1e-1, 1e-2, 1e-3]) for prox in (BareLasso(), "l1"))
    np.testing.assert_allclose(bare.objectives, twin.objectives, rtol=1e-6)
