"""Non-smooth fits that are too wide to keep every column in their Newton systems."""

import numpy as np
import pytest
from scipy import sparse

import proxframe as pf
from proxframe.engine.methods import primal_dual
from proxframe.engine.saddle import multipliers
from proxframe.engine.saddle.moving_columns import MovingColumns

cp = pytest.importorskip("cvxpy")

FEATURES = 450
WEIGHTS = np.where(np.arange(FEATURES) % 100 == 99, 0.0, 1.0)
PENALTIES = {
    "l1": ("l1:0.03", lambda x: (0.03 * cp.norm1(x), [])),
    "some free": (pf.plugin("l1:0.03", weights=WEIGHTS), lambda x: (0.03 * WEIGHTS @ cp.abs(x), [])),
    "positive": ("l1:alpha=0.03,lower=0", lambda x: (0.03 * cp.sum(x), [x >= 0])),
    "away from zero": (
        pf.shift("l1:0.03", 0.01 * (1 - WEIGHTS)),
        lambda x: (0.03 * cp.norm1(x - 0.01 * (1 - WEIGHTS)), []),
    ),
    "nothing left": ("l1:10", lambda x: (10 * cp.norm1(x), [])),
    "groups": (
        "group-lasso:alpha=0.05,groups=3",
        lambda x: (0.05 * cp.sum(cp.norm(cp.reshape(x, (-1, 3), "C"), axis=1)), []),
    ),
}


def fit_and_compare(penalty, store=np.asarray, intercept=True):
    rng = np.random.default_rng(0)
    X = rng.normal(0.5, size=(60, FEATURES)) * (rng.random((60, FEATURES)) < 0.09)
    y = X[:, ::30].sum(axis=1) + 0.3 * rng.standard_t(2, 60)
    x, (prox, terms) = cp.Variable(FEATURES), PENALTIES[penalty]
    (cost, constraints), misses = terms(x), X @ x + intercept * cp.Variable() - y
    best = cp.Problem(cp.Minimize(cp.mean(cp.abs(misses)) + cost), constraints).solve("CLARABEL")
    result = pf.solve(store(X), y, "absolute", prox, intercept=intercept)
    assert result.certificate_kind == "gap"
    assert -1e-7 <= result.objective / best - 1 <= result.certificate + 1e-7
    return result


@pytest.mark.parametrize(
    ("store", "intercept"), [(np.asarray, True), (sparse.csr_array, True), (sparse.csc_array, False)]
)
@pytest.mark.parametrize("penalty", [name for name in PENALTIES if name != "groups"])
def test_leaving_columns_out_loses_nothing(penalty, store, intercept, monkeypatch):
    sizes, spread = [], MovingColumns.spread
    monkeypatch.setattr(MovingColumns, "spread", lambda self, own: sizes.append(own.size) or spread(self, own))
    monkeypatch.setattr("proxframe.engine.saddle.design.is_crowded", lambda _: store is np.asarray)
    fit_and_compare(penalty, store, intercept)
    assert max(sizes) < FEATURES / 2


@pytest.mark.parametrize(("grace", "least", "most"), [(10**6, 80, 100_000), (5, 0, 80)])
def test_first_order_steps_have_a_trial_where_newton_steps_are_dear(grace, least, most, monkeypatch):
    monkeypatch.setattr(multipliers, "_DEAR_FACTOR", -1)
    monkeypatch.setattr(multipliers, "_DEAR_STEP", -1)
    monkeypatch.setattr(primal_dual, "_GRACE", grace)
    assert least < fit_and_compare("l1").iterations < most


def test_newton_steps_finish_a_prox_that_is_not_separable(monkeypatch):
    monkeypatch.setattr(primal_dual, "_GRACE", 5)
    assert fit_and_compare("groups").iterations < 80


@pytest.mark.parametrize("seed", range(4))
def test_coefficients_that_only_tend_to_zero_are_returned_as_zero(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((600, 40)) < 0.1).astype(float)
    y = np.where(2 * X[:, :3].sum(axis=1) + rng.logistic(size=600) > 2.2, 1, -1)
    x = cp.Variable(40)
    losses = cp.pos(1 - cp.multiply(y, X @ x + cp.Variable()))
    best = cp.Problem(cp.Minimize(cp.mean(losses) + 0.0061 * cp.norm1(x))).solve("CLARABEL")
    result = pf.solve(X, y, "hinge", "l1:0.0061")
    assert result.objective == pytest.approx(best, rel=1e-6)
    assert np.array_equal(result.x != 0, np.abs(x.value) > 1e-4)


def test_a_weak_penalty_on_rows_that_can_be_fitted_exactly():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(15)[rng.integers(15, size=120)] for _ in range(40)])
    x, y = cp.Variable(600), rng.standard_t(2, 120)
    least = cp.Problem(cp.Minimize(cp.norm1(x)), [X @ x == y]).solve("CLARABEL")
    result = pf.solve(X, y, "absolute", "l1:1e-6", intercept=False, max_iter=150)
    assert result.objective == pytest.approx(1e-6 * least, rel=2e-6)
