"""The default mirror on a linear model: its fitted metric, and its narrowing to the coordinates that may move."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize, nnls
from sklearn.linear_model import Lasso

import proxframe as pf
from proxframe.api.choose import choose_parts
from proxframe.data import check_sample
from proxframe.engine.descent.metric import fitted_metric
from proxframe.engine.prepare import prepare
from proxframe.fusion import Team
from tracing import rules, traced

FISTA = rules("nesterov", "gradient")


def positive_columns(offset, rows=200, features=12):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features)) + offset
    return X, X[:, :4] @ [1, -2, 0.5, 1] + rng.normal(size=rows)


def test_a_step_is_the_prox_in_the_metric_of_the_variances_and_the_means():
    X, y = positive_columns(3.0)
    result, points = traced(X, y, prox="l1:0.3", steps=6, **rules())
    metric = np.diag(X.var(axis=0)) + 0.5 * np.outer(X.mean(axis=0), X.mean(axis=0))
    for x, new, t in zip([0 * points[0], *points], points, result.history["step"], strict=False):

        def model(halves, x=x, t=t):
            move = halves[:12] - halves[12:] - x
            slopes = X.T @ (X @ x - y) / len(y)
            pull = slopes + metric @ move / t
            return (slopes + pull) @ move / 2 + 0.3 * halves.sum(), np.append(pull, -pull) + 0.3

        halves = minimize(model, np.zeros(24), jac=True, bounds=[(0, None)] * 24, tol=1e-15).x
        error, move = new - halves[:12] + halves[12:], new - x
        assert error @ metric @ error <= 1e-4 * move @ metric @ move


@pytest.mark.parametrize("offset", [1.0, 30.0, 1000.0])
@pytest.mark.parametrize("keywords", [FISTA, {"step": "bb"}])
def test_large_means_do_not_slow_a_fit_without_an_intercept(offset, keywords):
    X, y = positive_columns(offset)
    result = pf.solve(X, y, prox="l1:0.01", intercept=False, **keywords)
    assert result.objective == pytest.approx(pf.solve(X, y, prox="l1:0.01", intercept=False).objective, rel=1e-6)
    assert result.iterations < 400


@pytest.mark.parametrize("offset", [60.0, 1e4])
def test_a_bound_that_holds_nearly_every_coordinate_does_not_hide_the_tilted_step(offset):
    X, y = positive_columns(0.0, 2000, 100)
    X, y = X + offset, y - y.mean()
    result = pf.solve(X, y, prox="non-negative", intercept=False, **FISTA)
    assert result.objective == pytest.approx(nnls(X, y)[1] ** 2 / 4000, rel=1e-6)


def test_large_means_do_not_slow_lbfgs_either():
    X, y = positive_columns(1000.0)
    result = pf.solve(X, y, prox="l2:0.001", method="lbfgs", intercept=False, tol=1e-10)
    assert_allclose(result.x, np.linalg.solve(X.T @ X / 200 + 0.001 * np.eye(12), X.T @ y / 200), atol=1e-4)
    assert result.iterations < 25


@pytest.mark.parametrize("centred", [False, True])
def test_the_fitted_metric_weights_the_rows_by_their_curvatures(centred):
    X, y = positive_columns(2.0)
    parts = choose_parts(pf.plugin("logistic", "loss"), "l1", 0.0, "gradient")
    problem = prepare(check_sample(X, y > np.median(y), parts.loss), parts, centred, True, Team.of(1))
    point = np.append([1, -2, 0.5, 1], np.zeros(8 + centred))
    problem.objective.value(point, 0)
    scales, tilt = fitted_metric(problem, parts.mirror, False, 0)

    columns = (X - centred * X.mean(axis=0)) / (X.std(axis=0) if centred else np.sqrt((X * X).mean(axis=0)))
    bends = 1 / (2 + 2 * np.cosh(columns @ point[:12]))
    bends = (bends + 0.1 * bends.mean()) / len(X)
    means = np.zeros(12) if centred else bends @ columns / bends.sum()  # small ones get no term of their own
    assert_allclose(1 / scales[:12], bends @ (columns - means) ** 2)
    assert_allclose(tilt, [] if centred else means * np.sqrt(0.5 * bends.sum()))


def wide():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(60, 2500)) + rng.normal(size=(60, 1))) * (rng.random((60, 2500)) < 0.5)
    return X, X[:, :8].sum(axis=1) + rng.normal(size=60), rng.uniform(0.5, 2, 2500)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(("intercept", "keywords"), [(False, FISTA), (True, FISTA), (True, {"step": "bb"})])
def test_a_narrowed_run_reaches_the_optimum_in_fewer_passes_than_iterations(storage, intercept, keywords):
    X, y, weights = wide()
    prox = pf.plugin("l1:0.1", "prox").replace(weights=weights)
    result = pf.solve(storage(X), y, prox=prox, intercept=intercept, tol=1e-10, **keywords)
    peer = Lasso(0.1, fit_intercept=intercept, tol=1e-12, max_iter=100_000).fit(X / weights, y)
    assert_allclose(result.x, peer.coef_ / weights, atol=1e-4)
    passes, evaluations = (np.diff(result.history[name]) for name in ("passes", "evaluations"))
    assert 0 < passes.min() <= np.median(passes) < 0.5
    assert evaluations.min() == 1


def test_a_callback_sees_whole_points_and_does_not_change_a_narrowed_run():
    (X, y, _), objectives = wide(), []

    def record(state):
        objectives.append(((X @ state.x + state.intercept - y) ** 2).mean() / 2 + 0.1 * np.abs(state.x).sum())

    watched = pf.solve(X, y, prox="l1:0.1", callback=record, **FISTA)
    assert_array_equal(watched.x, pf.solve(X, y, prox="l1:0.1", **FISTA).x)
    assert_allclose(objectives, watched.history["objective"])


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(("intercept", "keywords"), [(False, FISTA), (True, FISTA), (True, rules())])
def test_faded_weights_are_left_out_and_one_that_is_needed_comes_back(loss, intercept, keywords):
    X, y, _ = wide()
    problem = {"y": y > 0 if loss == "logistic" else y, "loss": loss, "prox": "simplex:3", "intercept": intercept}
    best = pf.solve(X, **problem, mirror="euclidean", tol=1e-10, **FISTA)
    start = np.where(np.arange(2500) % 10 == 0, 1.0, 1e-30)
    assert best.x[start < 1].max() > 0.1
    result = pf.solve(X, **problem, mirror="entropy", x0=start, **keywords)
    assert result.objective == pytest.approx(best.objective, rel=1e-6)
    assert result.x.min() > 0
    assert result.x.sum() == pytest.approx(3, rel=1e-12)
    assert np.median(np.diff(result.history["passes"])) < 0.5
