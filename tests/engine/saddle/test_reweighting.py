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


def test_a_path_starts_where_the_first_coefficient_enters():
    path = pf.path(X, Y, "absolute", "mcp:0.2", n_alphas=3, alpha_ratio=0.8)
    assert path.n_active[0] == 0 < path.n_active[1]
