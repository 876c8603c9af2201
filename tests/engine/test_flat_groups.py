"""Total variation has a duality gap, although it is flat along a constant."""

import numpy as np
import pytest

import proxframe as pf
from proxframe.contracts import Prox

cp = pytest.importorskip("cvxpy")

LOSSES = {
    "squared": lambda z, y: cp.sum_squares(z - y) / 2,
    "poisson": lambda z, y: cp.sum(cp.exp(z)) - y @ z,
    "absolute": lambda z, y: cp.norm1(z - y),
    "multinomial": lambda z, y: cp.sum(cp.log_sum_exp(z, axis=1)) - cp.sum(cp.multiply(z, np.eye(3)[y])),
}


def posed(loss, shape, intercept, rows_sum_to_one=False):
    rng = np.random.default_rng(0)
    X = rng.normal(0.3, size=shape)
    X += (1 - X.sum(axis=1, keepdims=True)) / shape[1] * rows_sum_to_one
    y = rng.poisson(np.exp(X[:, : shape[1] // 2].mean(axis=1))) % 3
    outputs = (3,) if loss == "multinomial" else ()
    x, b = cp.Variable((shape[1], *outputs)), cp.Variable((1, *outputs))
    scores = X @ x + intercept * np.ones((shape[0], 1)) @ b
    cost = LOSSES[loss](scores, y) / shape[0] + 0.05 * cp.sum(cp.abs(x[1:] - x[:-1]))
    return X, y, cp.Problem(cp.Minimize(cost)).solve("CLARABEL")


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("shape", "intercept", "rows_sum_to_one"),
    [((80, 10), True, False), ((30, 60), False, False), ((80, 10), True, True)],
)
def test_the_gap_closes_and_bounds_the_error(loss, shape, intercept, rows_sum_to_one):
    X, y, best = posed(loss, shape, intercept, rows_sum_to_one)
    result = pf.solve(X, y, loss, "total-variation:0.05", intercept=intercept)
    assert result.certificate_kind == "gap"
    assert -1e-7 <= (result.objective - best) / abs(best) <= result.certificate + 1e-7


@pytest.mark.parametrize("tol", [0.3, 0.03, 0.003])
def test_the_gap_of_a_rough_fit_is_a_bound(tol):
    X, y, best = posed("squared", (30, 60), True)
    result = pf.solve(X, y, prox="total-variation:0.05", method="gradient", tol=tol)
    assert result.certificate_kind == "gap"
    assert -1e-7 < result.objective / best - 1 <= result.certificate


def test_flat_groups_without_a_dual_norm_give_no_gap():
    X, y, best = posed("squared", (80, 10), True)
    variation = type(pf.plugin("total-variation"))
    bare = type("Bare", (variation,), {"name": "bare", "dual_norm": Prox.dual_norm})
    result = pf.solve(X, y, prox=bare(alpha=0.05))
    assert result.certificate_kind == "stationarity"
    assert result.objective == pytest.approx(best, rel=1e-6)
