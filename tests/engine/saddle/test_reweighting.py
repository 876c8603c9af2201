"""Losses with a kink under concave penalties."""

import numpy as np
import pytest
from scipy.optimize import linprog

import proxframe as pf
from support import regression

X, Y = regression(60, 8)
SLOPES = {
    "mcp:0.2": lambda size: np.maximum(0.2 - size / 3, 0),
    "log-sum:0.2": lambda size: 0.2 / (1 + size),
    "l0:0.02": lambda size: 1e3 * (size == 0),
}


@pytest.mark.parametrize("prox", SLOPES)
def test_the_result_solves_the_lasso_of_its_own_tangent(prox):
    result = pf.solve(X, Y, "absolute", prox)
    slopes, rows = SLOPES[prox](np.abs(result.x)), len(Y)
    design, costs = np.c_[X, np.ones(rows), np.eye(rows)], np.r_[slopes, 0, np.full(rows, 1 / rows)]
    best = linprog(np.r_[costs, costs], A_eq=np.c_[design, -design], b_eq=Y).fun
    assert np.abs(Y - result.predict(X)).mean() + slopes @ np.abs(result.x) == pytest.approx(best, rel=2e-6)
    assert result.certificate_kind == "stationarity"
    assert result.x[:2].all()
    assert (np.diff(result.history["objective"]) <= 0).all()


@pytest.mark.parametrize("shift", [0, 5])
def test_coefficients_that_cost_more_than_they_gain_are_dropped(shift):
    assert np.flatnonzero(pf.solve(X + shift, Y, "absolute", "l0:0.02").x).tolist() == [0, 1, 4, 5, 6]


def test_combinators_keep_the_method():
    expected = pf.solve(X, Y, "absolute", pf.plugin("mcp:0.2", weights=np.r_[0, np.ones(7)])).objective
    prox = pf.scale(pf.blocks(("mcp:0.2", range(1, 8))), stretch=-1)
    assert pf.solve(X, Y, "absolute", prox).objective == pytest.approx(expected, rel=1e-6)


def test_a_search_that_runs_out_of_time_does_not_lower_the_grid():
    top = pf.path(X, Y, "absolute", "mcp", n_alphas=1).alphas[0]
    with pytest.warns(pf.ConvergenceWarning):
        assert pf.path(X, Y, "absolute", "mcp", n_alphas=1, max_time=1e-9).alphas[0] >= top


def test_a_path_starts_where_the_first_coefficient_enters():
    path = pf.path(X, Y, "absolute", "mcp:0.2", n_alphas=3, alpha_ratio=0.8)
    assert path.n_active[0] == 0 < path.n_active[1]
