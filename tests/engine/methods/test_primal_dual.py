import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from numba import njit
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import proxframe as pf
from proxframe.contracts import Loss
from support import classification, regression

cp = pytest.importorskip("cvxpy")

PENALTIES = {
    "none": lambda x: (0, []),
    "l1:0.01": lambda x: (0.01 * cp.norm1(x), []),
    "l2:0.01": lambda x: (0.005 * cp.sum_squares(x), []),
    "non-negative": lambda x: (0, [x >= 0]),
    "l1-ball:2": lambda x: (0, [cp.norm1(x) <= 2]),
    "total-variation:0.02": lambda x: (0.02 * cp.tv(x), []),
}
LOSSES = {
    "hinge": lambda z, y: cp.pos(1 - cp.multiply(y, z)),
    "absolute": lambda z, y: cp.abs(z - y),
    "quantile:0.8": lambda z, y: cp.maximum(0.8 * (y - z), 0.2 * (z - y)),
    "logistic": lambda z, y: cp.logistic(-cp.multiply(y, z)),
}


def minimum(cost, constraints=()):
    return cp.Problem(cp.Minimize(cost), constraints).solve("CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12)


def optimum(X, y, loss, prox, intercept=True, sample_weight=None, offset=0, ridge=0):
    x, weights = cp.Variable(X.shape[1]), np.ones(len(y)) if sample_weight is None else sample_weight
    cost, constraints = PENALTIES[prox](x)
    losses = LOSSES[loss](X @ x + intercept * cp.Variable() + offset, y)
    return minimum(weights @ losses / weights.sum() + cost + ridge * cp.sum_squares(x) / 2, constraints)


def data_for(loss):
    return classification(120, 6) if loss in ("hinge", "logistic") else regression(120, 6)


def assert_certified(result, best):
    assert result.certificate_kind == "gap"
    assert result.certificate <= 1e-6
    assert -1e-8 <= result.objective / best - 1 <= result.certificate + 1e-8


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("loss", "prox"),
    [("hinge", prox) for prox in ("none", "l1:0.01", "l2:0.01")]
    + [("quantile:0.8", prox) for prox in ("none", "l1:0.01", "non-negative")]
    + [("absolute", "none"), ("logistic", "l1:0.01")],
)
def test_a_raw_table_matches_cvxpy(loss, prox, intercept):
    X, y = data_for(loss)
    X = X * [1e4, 1, 1e-2, 30, 1, 1] + [0, 1000, 0, 5, 0, 0]
    result = pf.solve(X, y, loss, prox, method="primal-dual", intercept=intercept)
    assert_certified(result, optimum(X, y, loss, prox, intercept))
    assert result.iterations < 30


def test_auto_picks_it_for_a_non_smooth_loss():
    assert pf.solve(*data_for("hinge"), "hinge", "l2:0.01").parts["method"] == "primal-dual"


@pytest.mark.parametrize("method", ["primal-dual", "primal-dual:newton=false"])
@pytest.mark.parametrize(("prox", "ridge"), [("none", 0), ("l1:0.01", 0), ("l1:0.01", 0.1), ("l1-ball:2", 0)])
def test_weights_offsets_and_ridge(prox, ridge, method):
    (X, y), rng = data_for("quantile"), np.random.default_rng(1)
    extras = {"sample_weight": rng.integers(0, 4, len(y)), "offset": rng.normal(size=len(y)), "ridge": ridge}
    result = pf.solve(X, y, "quantile:0.8", prox, method=method, **extras)
    assert_certified(result, optimum(X, y, "quantile:0.8", prox, **extras))


@pytest.mark.parametrize(("rows", "features"), [(400, 60), (60, 400)])
@pytest.mark.parametrize("prox", ["l1:0.01", "l2:0.01"])
def test_sparse_storage(rows, features, prox):
    X = 5 * sparse.random(rows, features, 0.05, "csr", random_state=0)
    y = np.sign(X @ np.resize([1, -1], features) + np.random.default_rng(0).normal(size=rows))
    assert_certified(pf.solve(X, y, "hinge", prox, method="primal-dual"), optimum(X, y, "hinge", prox))


@pytest.mark.parametrize("method", ["primal-dual", "primal-dual:newton=false"])
def test_sparse_storage_with_no_penalty(method):
    X = sparse.random(300, 8, 0.08, "csc", random_state=0)
    y = X @ np.arange(8) + np.random.default_rng(0).normal(size=300)
    assert_certified(pf.solve(X, y, "absolute", method=method), optimum(X, y, "absolute", "none"))


HARD = {
    "tiny y": lambda X, y: (X, 1e-8 * y, 1e-8),
    "huge y": lambda X, y: (X, 1e12 * y, 1e12),
    "distant y": lambda X, y: (X, y + 1e5, 1),
    "huge X": lambda X, y: (1e120 * X, y, 1),
    "useless columns": lambda X, y: (np.column_stack([X, 0 * y, 0 * y + 3, X[:, 0], -X[:, 1]]), y, 1),
    "nearly equal columns": lambda X, y: (np.column_stack([X[:, :-1], X[:, 0] + 1e-6 * X[:, -1]]), y, 1),
}


@pytest.mark.parametrize("case", HARD)
def test_changes_that_leave_the_optimum_alone(case):
    X, y = data_for("absolute")
    changed_X, changed_y, factor = HARD[case](X, y)
    result = pf.solve(changed_X, changed_y, "absolute", method="primal-dual")
    assert_certified(result, factor * optimum(X, y, "absolute", "none"))


@pytest.mark.parametrize("shape", [(40, 5), (5, 40), (1, 1)])
def test_a_perfect_fit_converges(shape):
    X = np.random.default_rng(0).normal(size=shape)
    for y in (X.sum(axis=1) + 1, np.full(shape[0], 3.0), np.zeros(shape[0])):
        assert pf.solve(X, y, "absolute", method="primal-dual").objective < 1e-10


@pytest.mark.parametrize("seed", range(5))
def test_nearly_noiseless_data_converges(seed):
    rng = np.random.default_rng(seed)
    X, noise = rng.normal(size=(20, 3)), rng.normal(size=20)
    result = pf.solve(X, X.sum(axis=1) + 1e-7 * noise, "quantile:0.8", method="primal-dual")
    assert result.objective == pytest.approx(1e-7 * optimum(X, noise, "quantile:0.8", "none"), abs=2e-12)


def test_a_tolerance_below_rounding_ends_at_the_optimum():
    X, y = data_for("absolute")
    with pytest.warns(pf.ConvergenceWarning, match="precision"):
        result = pf.solve(X, y, "absolute", method="primal-dual", tol=1e-17)
    assert result.objective == pytest.approx(optimum(X, y, "absolute", "none"), rel=1e-9)


@dataclass(frozen=True)
class BareAbsolute(Loss):
    smooth = False

    @njit
    def value(self, z, y):
        return abs(z - y)

    @njit
    def derivative(self, z, y):
        return np.sign(z - y)


@pytest.mark.parametrize(
    ("loss", "prox", "wrap"), [(BareAbsolute(), "l1:0.01", pf.plugin), ("absolute", "total-variation:0.02", pf.scale)]
)
def test_without_a_conjugate_it_reports_stationarity(loss, prox, wrap):
    X, y = data_for("absolute")
    result = pf.solve(X, y, loss, wrap(prox), method="primal-dual")
    assert result.certificate_kind == "stationarity"
    assert result.objective == pytest.approx(optimum(X, y, "absolute", prox), rel=1e-6)


N = 40
SIGNAL = np.repeat([0.0, 2, -1, 1], N // 4) + 0.3 * np.random.default_rng(0).normal(size=N)
DIFFERENCES = np.diff(np.eye(N), axis=0)


def misfit(x):
    return 0.5 * np.sum((x - SIGNAL) ** 2), x - SIGNAL


@pytest.mark.parametrize("form", [np.array, sparse.coo_array, aslinearoperator])
def test_composite_matches_the_direct_prox(form):
    result, expected = pf.minimize(misfit, np.zeros(N), composite=("l1:0.7", form(DIFFERENCES))), SIGNAL.copy()
    variation = pf.plugin("total-variation:0.7")
    variation.prox(expected, 1.0)
    assert result.objective == pytest.approx(misfit(expected)[0] + variation.value(expected), rel=1e-6)
    assert result.history["objective"][-1] == pytest.approx(result.objective)
    np.testing.assert_allclose(result.x, expected, atol=1e-3)


def test_composite_with_a_curvature_that_changes():
    counts, x = np.exp(2 * SIGNAL), cp.Variable(N)
    result = pf.minimize(
        lambda x: (np.sum(np.exp(x) - counts * x), np.exp(x) - counts),
        np.zeros(N),
        prox="l1:0.01",
        ridge=0.5,
        composite=("l1:0.7", DIFFERENCES),
    )
    cost = cp.sum(cp.exp(x)) - counts @ x + 0.01 * cp.norm1(x) + cp.sum_squares(x) / 4 + 0.7 * cp.tv(x)
    assert result.objective == pytest.approx(minimum(cost), rel=1e-6)


def test_composite_as_a_constraint():
    rows, x = np.random.default_rng(1).normal(size=(15, N)) * np.geomspace(1e-2, 1e2, 15)[:, None], cp.Variable(N)
    target = rows @ SIGNAL
    result = pf.minimize(None, np.zeros(N), "l1:1", composite=(pf.plugin("box", lower=target, upper=target), rows))
    assert result.objective == pytest.approx(minimum(cp.norm1(x), [rows @ x == target]), rel=1e-6)
    np.testing.assert_allclose(rows @ result.x, target, rtol=1e-4)


def test_an_impossible_constraint_does_not_converge():
    with pytest.warns(pf.ConvergenceWarning):
        result = pf.minimize(misfit, SIGNAL, "box:0,upper=1", composite=("box:lower=2", np.eye(N)), max_iter=2000)
    assert not result.converged


def test_an_interrupted_run_returns_its_last_point():
    seen = []

    def stop_late(state):
        seen.append(state.x)
        return state.iteration == 60

    with pytest.warns(pf.ConvergenceWarning):
        result = pf.minimize(misfit, SIGNAL, composite=("non-negative", DIFFERENCES), callback=stop_late)
    np.testing.assert_array_equal(result.x, seen[-1])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"composite": "l1"}, "a pair"),
        ({"composite": ("l1", np.eye(3))}, "a column for each of the 40"),
        ({"composite": ("l1", np.nan * DIFFERENCES)}, "finite"),
        ({"composite": ("mcp", DIFFERENCES)}, "must be convex"),
        ({"composite": ("l1", DIFFERENCES), "prox": "l0"}, "must be convex"),
        ({"composite": ("l1", DIFFERENCES), "method": "gradient"}, "use method 'primal-dual'"),
        ({"composite": ("l1", LinearOperator((N, N), np.cumsum))}, "rmatvec"),
        ({"composite": ("l1", LinearOperator((N, N), np.cumsum, np.cumsum))}, "not the adjoint"),
        ({"method": "primal-dual"}, "needs composite"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(pf.InputError, match=message):
        pf.minimize(misfit, np.zeros(N), **keywords)


def example(name, *arguments):
    from click.testing import CliRunner

    main = runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "examples" / name))["main"]
    return CliRunner().invoke(main, arguments, catch_exceptions=False).output.split()


def test_the_deblurring_example_sharpens(tmp_path):
    words = example("deblur.py", "--side", "24", "--tol", "1e-3", "--plot", str(tmp_path / "images.png"))
    assert words[0] == "converged"
    assert float(words[-3]) > float(words[-6]) + 3
    assert (tmp_path / "images.png").stat().st_size > 0


def test_the_completion_example_finds_the_hidden_entries():
    words = example("complete_matrix.py")
    assert words[0] == "converged"
    assert float(words[-1]) < 0.1


@pytest.mark.parametrize("loss", ["hinge", "quantile:0.8"])
@pytest.mark.parametrize("storage", [np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_dual_coordinate_steps_alone_solve_a_well_scaled_ridge_problem(loss, storage, intercept, monkeypatch):
    monkeypatch.setattr("proxframe.engine.methods.primal_dual.Multipliers", None)
    (X, y), rng = data_for(loss), np.random.default_rng(0)
    X = X * (rng.random(X.shape) < 0.7) + [0, 0, 0, 0, 0, 1]
    X[:3] = 0
    keywords = {"sample_weight": rng.integers(0, 4, y.size), "offset": rng.normal(size=y.size) / 5, "ridge": 0.02}
    result = pf.solve(storage(X), y, loss, "l2:0.01", intercept=intercept, **keywords)
    assert_certified(result, optimum(X, y, loss, "l2:0.01", intercept, **keywords))


def test_dual_coordinate_steps_follow_standardised_columns():
    X, y = data_for("hinge")
    X = X * [1e4, 1, 1e-2, 30, 1, 1] + [0, 1000, 0, 5, 0, 0]
    result = pf.solve(X, y, "hinge", ridge=0.01, standardize=True)
    assert_certified(result, optimum(X / X.std(axis=0), y, "hinge", "l2:0.01"))


@pytest.mark.parametrize("intercept", [False, True])
def test_nearly_equal_rows_do_not_slow_dual_coordinate_steps(intercept):
    rng = np.random.default_rng(0)
    X, y = classification(100, 150)
    X, y = np.repeat(X, 3, axis=0) + 0.02 * rng.normal(size=(300, 150)), np.repeat(y, 3)
    result = pf.solve(X, y, "hinge", "l2:0.01", intercept=intercept)
    assert_certified(result, optimum(X, y, "hinge", "l2:0.01", intercept))
    assert result.history["passes"][-1] < (2000 if intercept else 700)  # it takes 2,900 and 1,200 without momentum


def test_a_hinge_path_carries_its_duals_from_alpha_to_alpha():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 20))
    y, alphas = np.sign(X[:, 0] + rng.normal(size=300)), np.geomspace(1, 0.01, 20)
    path, alone = pf.path(X, y, "hinge", "l2", alphas=alphas), [pf.solve(X, y, "hinge", f"l2:{a}") for a in alphas]
    np.testing.assert_allclose(path.objectives, [fit.objective for fit in alone], rtol=2e-6)
    assert path.iterations.sum() < sum(fit.iterations for fit in alone)
