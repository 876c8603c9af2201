"""Composite problems on which first-order steps alone take tens of thousands of iterations."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse, special
from scipy.sparse.linalg import aslinearoperator

import proxframe as pf
from proxframe.engine.saddle.composite_multipliers import CompositeMultipliers
from proxframe.matrix.banded import Banded

N = 120
RNG = np.random.default_rng(0)
SIGNAL = np.sin(np.linspace(0, 7, N)) + 0.2 * RNG.normal(size=N)
A = RNG.normal(size=(200, N)) + 2 * RNG.normal(size=(200, 1))
B = A @ SIGNAL / 10 + RNG.normal(size=200)


def differences(order):
    return np.diff(np.eye(N), order, axis=0)


def misfit(x):
    return 0.5 * np.sum((x - SIGNAL) ** 2), x - SIGNAL


def regression(x):
    return 0.5 * np.sum((A @ x - B) ** 2), A.T @ (A @ x - B)


def assert_optimal(result, cost, *constraints):
    optimum = cp.Problem(cp.Minimize(cost), list(constraints)).solve(cp.CLARABEL, tol_gap_rel=1e-10, tol_gap_abs=1e-10)
    assert result.converged
    assert result.iterations < 1500
    assert result.objective == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, aslinearoperator])
def test_trend_filtering(form):
    x, K = cp.Variable(N), differences(3)
    result = pf.minimize(misfit, SIGNAL, composite=("l1:20", form(K)))
    assert_optimal(result, cp.sum_squares(x - SIGNAL) / 2 + 20 * cp.norm1(K @ x))


def test_a_shape_constraint_beside_bounds():
    x, K = cp.Variable(N), differences(2)
    result = pf.minimize(misfit, SIGNAL, "box:lower=-0.3,upper=0.6", composite=("non-negative", K))
    assert_optimal(result, cp.sum_squares(x - SIGNAL) / 2, K @ x >= 0, x >= -0.3, x <= 0.6)
    assert result.x.min() >= -0.3


def test_a_logistic_loss_on_correlated_columns_with_a_ridge():
    x, K, signed = cp.Variable(N), differences(1), A * np.sign(B + 5 * RNG.normal(size=200))[:, np.newaxis]

    def logistic(v):
        return np.logaddexp(0, -signed @ v).sum(), -signed.T @ special.expit(-signed @ v)

    result = pf.minimize(logistic, np.zeros(N), "l1:0.1", 0.5, composite=("l1:1", K))
    penalties = 0.1 * cp.norm1(x) + cp.sum_squares(x) / 4 + cp.norm1(K @ x)
    assert_optimal(result, cp.sum(cp.logistic(-signed @ x)) + penalties)


def test_overlapping_groups_within_a_ball():
    x, starts = cp.Variable(N), range(0, N - 5, 5)
    K = np.eye(N)[[j for start in starts for j in range(start, start + 10)]]
    result = pf.minimize(regression, np.zeros(N), "l2-ball:0.5", composite=("group-lasso:5,groups=10", K))
    groups = sum(cp.norm(x[start : start + 10]) for start in starts)
    assert_optimal(result, cp.sum_squares(A @ x - B) / 2 + 5 * groups, cp.norm(x) <= 0.5)


def test_no_smooth_term():
    x, K = cp.Variable(30), A[:, :30] * np.logspace(-1, 1, 30)
    assert_optimal(pf.minimize(None, np.zeros(30), composite=(pf.shift("l1:1", B), K)), cp.norm1(K @ x - B))


def test_first_order_steps_go_on_if_newton_steps_fail(monkeypatch):
    failures = []

    def fail(run):
        failures.append(run)
        raise np.linalg.LinAlgError

    monkeypatch.setattr(CompositeMultipliers, "_step", fail)
    x, K = cp.Variable(N), differences(1)
    assert_optimal(pf.minimize(misfit, SIGNAL, composite=("l1:2", K)), cp.sum_squares(x - SIGNAL) / 2 + 2 * cp.tv(x))
    assert len(failures) == 1


def test_a_band_is_found_among_shuffled_columns_and_solves_the_normal_equations():
    K = differences(2)[:, RNG.permutation(N)]
    weights, extra, r = RNG.random(N - 2) * (RNG.random(N - 2) < 0.8), RNG.random(N), RNG.normal(size=N)
    banded = Banded(K)
    assert banded.width < 6
    np.testing.assert_allclose(
        banded.inverse(weights, extra)(r), np.linalg.solve(K.T * weights @ K + np.diag(extra), r)
    )


def test_a_function_that_needs_the_constraint_to_stay_finite():
    x, K, counts = cp.Variable(N), differences(2), np.random.default_rng(1).poisson(3 * SIGNAL**2)
    result = pf.minimize(
        lambda v: (v.sum() - counts @ np.log(v + 1e-3), 1 - counts / (v + 1e-3)),
        np.ones(N),
        "non-negative",
        composite=("l1:1", K),
    )
    optimum = cp.Problem(cp.Minimize(cp.sum(x) - counts @ cp.log(x + 1e-3) + cp.norm1(K @ x)), [x >= 0]).solve()
    assert result.objective == pytest.approx(optimum, rel=1e-5)


def test_a_far_start_does_not_loosen_it():
    near, far = (
        pf.minimize(lambda v, at=at: misfit(v - at), np.zeros(N), composite=("l1:5", differences(2))) for at in (0, 1e4)
    )
    assert far.objective == pytest.approx(near.objective, rel=2e-6)
