"""Problems that cycling cannot finish, against the sweep's independent solver."""

import numpy as np
import pytest
from scipy.optimize import brentq

import proxframe as pf
from proxframe.engine.working_set import planner
from soundness.strangers import BareLasso
from soundness.trial import trials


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
    monkeypatch.delattr(planner, "RootSubproblem")
    assert pf.solve(*unscaled(0), prox=prox).converged


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(79, id="a ball around nearly equal columns"),
        pytest.param(5, id="total variation, which its tangent cannot certify"),
        pytest.param(403, id="wide data and a vanishing penalty"),
        pytest.param(247, id="nearly separable classes and weak groups"),
        pytest.param(220, id="a loss whose curvature switches on"),
        pytest.param(599, id="a kinked loss and groups"),
        pytest.param(1406, id="a kinked loss on collinear columns"),
        pytest.param(763, id="a kinked loss and a bare prox that leaves nothing"),
        pytest.param(2384, id="a kinked loss, no gap and a loose tolerance"),
        pytest.param(967, id="an exponential tail near a perfect fit"),
        pytest.param(5028, id="a model with no minimum, under a vanishing penalty"),
        pytest.param(5352, id="an envelope that is far too loose for one column"),
        pytest.param(71329, id="the certificate's small moves must leave the method a turn"),
        pytest.param(21950, id="bounds that are tight before the envelope's point is"),
    ],
)
def test_hard_problems_of_the_sweep(seed):
    (trial,) = trials(seed, ["auto"])
    assert (trial.status, trial.fault) == ("converged", "")


def test_rounding_at_a_kink_counts_against_the_gap():
    (trial,) = trials(3106, ["auto"])  # the hinge loss, with coefficients of 1e8 along collinear columns
    assert trial.fault in ("", "auto failed")


def test_a_path_changes_over_at_each_alpha_that_needs_it():
    X, y = unscaled()
    bare, twin = (pf.path(X, y, prox=prox, alphas=[1e-1, 1e-2, 1e-3]) for prox in (BareLasso(), "l1"))
    np.testing.assert_allclose(bare.objectives, twin.objectives, rtol=1e-6)
