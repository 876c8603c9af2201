import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

import proxframe as pf
from support import classification, regression
from tracing import traced

ALPHA = 0.01
# The data, and the slopes of the loss on either side of its kink at z = y.
LOSSES = {
    "hinge": (classification(60, 4), lambda y: (-1.0 * (y > 0), 1.0 * (y < 0))),
    "absolute": (regression(), lambda y: (-np.ones_like(y), np.ones_like(y))),
    "quantile:0.8": (regression(), lambda y: (np.full_like(y, -0.8), np.full_like(y, 0.2))),
}


def optimum(loss):
    """By linear programming: x, the intercept and the residuals are each split by sign."""
    (X, y), slopes = LOSSES[loss]
    (left, right), (n, p) = slopes(y), X.shape
    costs = np.concatenate([np.full(2 * p, ALPHA), [0, 0], -left / n, right / n])
    return linprog(costs, A_eq=np.hstack([X, -X, np.ones((n, 1)), -np.ones((n, 1)), np.eye(n), -np.eye(n)]), b_eq=y).fun


def test_iterates_are_the_textbook_ones_and_the_best_is_returned():
    X, y = regression()
    result, points = traced(X, y, "absolute", f"l1:{ALPHA}", step="sqrt-decay:2", method="subgradient", steps=4)
    x, values = np.zeros(5), []
    for k, point in enumerate(points):
        t = 2 / np.sqrt(k + 1)
        w = x - t * X.T @ np.sign(X @ x - y) / 40
        x = np.sign(w) * np.maximum(abs(w) - t * ALPHA, 0)
        values.append(abs(X @ x - y).mean() + ALPHA * abs(x).sum())
        assert_allclose(point, x, atol=1e-12)
    assert np.argmin(values) < len(values) - 1
    assert_allclose(result.x, points[np.argmin(values)])
    assert result.objective == pytest.approx(min(values))


@pytest.mark.parametrize("step", ["polyak", "sqrt-decay"])
@pytest.mark.parametrize("loss", LOSSES)
def test_it_nears_the_optimum_and_its_gap_is_a_bound(loss, step):
    with warnings.catch_warnings(action="ignore", category=pf.ConvergenceWarning):
        result = pf.solve(*LOSSES[loss][0], loss, f"l1:{ALPHA}", method="subgradient", step=step, tol=1e-14)
    error = result.objective / optimum(loss) - 1
    assert -1e-9 < error < (2e-4 if step == "polyak" else 3e-3)
    assert result.certificate_kind == "gap"
    assert error <= result.certificate + 1e-9


def test_a_loose_tolerance_is_certified():
    result = pf.solve(*LOSSES["hinge"][0], "hinge", f"l1:{ALPHA}", method="subgradient", step="sqrt-decay", tol=0.02)
    assert result.objective <= 1.02 * optimum("hinge")


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_gap_becomes_the_true_error(loss, storage, monkeypatch):
    monkeypatch.setattr("proxframe.engine.saddle.design.is_crowded", lambda _: storage is np.asarray)
    X, y = LOSSES[loss][0]
    with warnings.catch_warnings(action="ignore"):
        result = pf.solve(storage(X), y, loss, f"l1:{ALPHA}", method="subgradient", max_iter=400)
    assert result.certificate == pytest.approx(result.objective / optimum(loss) - 1, abs=2e-7)


def test_it_takes_a_mirror():
    X, y = regression()
    _, points = traced(X, y, "absolute", "simplex", method="subgradient", mirror="entropy", step="fixed:0.5", steps=10)
    x = np.full(5, 0.2)
    for point in points:
        x = x * np.exp(-0.5 * X.T @ np.sign(X @ x - y) / 40)
        assert_allclose(point, x := x / x.sum(), atol=1e-13)
