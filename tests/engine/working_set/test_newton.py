"""The working-set machinery on problems large enough to use each of its parts."""

import math

import numpy as np
import pytest
from scipy import ndimage, optimize, sparse, special
from sklearn.linear_model import Lasso, LogisticRegression, MultiTaskLasso, Ridge

import proxframe as pf
from proxframe.engine.certificates import certifier
from proxframe.engine.penalty import Penalty
from proxframe.engine.quadratic import costs, subproblem
from proxframe.engine.quadratic.minimiser import Minimiser
from proxframe.engine.quadratic.selection import Selector
from proxframe.engine.quadratic.subproblem import CycledSubproblem
from proxframe.engine.working_set import run
from proxframe.engine.working_set.ranking import Ranking
from proxframe.matrix.cholesky import Cholesky


def correlated(rows, features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    X += 0.8 * np.roll(X, 1, axis=1) + 0.5 * rng.normal(size=(rows, 1))
    return X, X[:, :: features // 10] @ rng.normal(size=len(range(0, features, features // 10))) + rng.normal(size=rows)


def lasso_objective(X, y, alpha):
    fit = Lasso(alpha, tol=1e-12, max_iter=10**6).fit(X, y)
    return 0.5 * np.mean((fit.predict(X) - y) ** 2) + alpha * np.abs(fit.coef_).sum(), fit.coef_


@pytest.mark.parametrize("method", ["newton", "coordinate"])
@pytest.mark.parametrize("updates", ["gram", "residual"])
@pytest.mark.parametrize("storage", [np.ascontiguousarray, sparse.csr_array])
def test_a_lasso_whose_support_nears_the_number_of_rows(method, updates, storage):
    X, y = correlated(50, 600)
    optimum, x = lasso_objective(X, y, 0.02)
    result = pf.solve(storage(X), y, prox="l1:0.02", method=f"{method}:{updates}")
    assert np.count_nonzero(x) > 35
    assert -1e-9 < result.objective / optimum - 1 <= result.certificate + 1e-9 <= 1.01e-6


def test_exact_solves_need_few_passes_and_find_the_support():
    X, y = correlated(50, 600)
    result = pf.solve(X, y, prox="l1:0.02", tol=1e-10)
    np.testing.assert_array_equal(result.x != 0, lasso_objective(X, y, 0.02)[1] != 0)
    assert result.history["passes"][-1] < 15


@pytest.mark.parametrize("storage", [np.asfortranarray, sparse.csr_array])
def test_sampled_rows_and_secant_updates_reach_the_optimum(storage):
    rng = np.random.default_rng(0)
    X = (rng.random((30_000, 60)) < np.geomspace(0.5, 2e-4, 60)) * 1.0
    y = rng.random(30_000) < 1 / (1 + np.exp(2 - X @ rng.normal(size=60)))
    fit = LogisticRegression(alpha=1e-5 * len(y), solver="newton-cholesky", tol=1e-12).fit(X, y)
    result = pf.solve(storage(X), y, "logistic", "l2:1e-5", method="newton", tol=1e-12)
    np.testing.assert_allclose(result.x, fit.coef_[0], atol=1e-3)
    assert result.iterations < 30


@pytest.fixture
def sizes(monkeypatch):
    """Of each working set that is chosen."""
    sizes, working_set = [], Selector.working_set
    monkeypatch.setattr(Selector, "working_set", lambda own, units: sizes.append(units.size) or working_set(own, units))
    return sizes


def powers(rows, variables, seed=1):
    rng = np.random.default_rng(seed)
    X = np.hstack([rng.random((rows, 1)) ** np.arange(1, 11) for _ in range(variables)])
    return X, X @ rng.normal(size=X.shape[1]) + rng.normal(size=rows)


def test_exact_solves_pin_as_many_coordinates_as_it_takes():
    result = pf.solve(*powers(2000, 30), prox="l1:1e-5")
    assert (result.converged, result.certificate_kind) == (True, "gap")
    assert result.iterations <= 7


def test_nearly_dependent_columns_get_a_gram_matrix_in_double_precision():
    X, y = powers(5000, 10)
    result, fit = pf.solve(X, y, prox="l2:1e-10"), Ridge(1e-10 * len(y), solver="svd").fit(X, y)
    assert result.objective == pytest.approx(np.mean((fit.predict(X) - y) ** 2) / 2 + 5e-11 * fit.coef_ @ fit.coef_)
    assert result.iterations <= 3


def test_a_set_that_has_taken_every_feature_shrinks_again(sizes):
    rng = np.random.default_rng(0)
    X = ndimage.gaussian_filter1d(rng.normal(size=(200, 2000)), 33, axis=1) + 3e-4 * rng.normal(size=(200, 2000))
    y = X[:, ::70] @ rng.normal(size=29) + 0.2 * rng.logistic(size=200) > 0
    assert pf.solve(X, y, "logistic", "l1:2e-6").converged
    assert sizes[-1] < max(sizes) / 4


def test_a_multinomial_set_stays_within_what_a_gram_matrix_holds(monkeypatch):
    monkeypatch.setattr(costs, "largest_gram", lambda _: 230)
    X, y = correlated(3000, 200)
    result = pf.solve(X, np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75])), "multinomial", "l1:0.006")
    assert 150 < np.count_nonzero(result.x) < 200
    assert (result.converged, result.parts["method"]) == (True, "newton")
    assert result.iterations < 20


@pytest.mark.parametrize(("alpha", "whole"), [(0.2, False), (1e-3, True)])
def test_a_narrow_problem_takes_every_feature_only_if_many_want_to_enter(sizes, alpha, whole):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 250))
    y = X[:, :10].sum(axis=1) + rng.normal(size=4000)
    assert pf.solve(X, y, prox=f"l1:{alpha}").objective == pytest.approx(lasso_objective(X, y, alpha)[0])
    assert (250 in sizes) == whole


def test_steps_on_a_copy_of_the_set_count_as_a_share_of_a_pass():
    X, z = correlated(300, 3000)
    result = pf.solve(X, z > 0, "logistic", "l1:0.01")
    slow = pf.solve(X, z > 0, "logistic", "l1:0.01", method="gradient")
    assert result.objective == pytest.approx(slow.objective, rel=1e-6)
    assert result.history["passes"][-1] < result.history["evaluations"][-1] / 2


@pytest.mark.parametrize("updates", ["gram", "residual"])
def test_several_outputs_share_a_growing_gram_matrix(updates):
    X, z = correlated(60, 400)
    Y = np.column_stack([z, X[:, 7] - z, X[:, 11]])
    fit = MultiTaskLasso(0.1, tol=1e-12, max_iter=10**5).fit(X, Y)
    result = pf.solve(X, Y, "multitask", "l21:0.1", method=f"newton:{updates}", tol=1e-10)
    np.testing.assert_allclose(result.x, fit.coef_.T, atol=1e-5)


def test_screening_drops_most_zeros_and_nothing_else(monkeypatch):
    X, y = correlated(250, 1500)
    x, masks, screen = lasso_objective(X - X.mean(0), y - y.mean(), 0.05)[1], [], run.proven_zeros
    monkeypatch.setattr(run, "proven_zeros", lambda *given: masks.append(screen(*given)) or masks[-1])
    run_once = pf.solve(X - X.mean(0), y - y.mean(), prox="l1:0.05", intercept=False, x0=x * (1 + 1e-7), tol=1e-10)
    assert run_once.converged
    assert masks[-1].mean() > 0.5
    assert not masks[-1][x != 0].any()


@pytest.mark.parametrize("storage", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["squared", "multitask"])
def test_a_wide_ridge_goes_through_the_gram_matrix_of_its_rows(storage, loss):
    X, z = correlated(40, 3000)
    X, weights = (X + 3) * np.geomspace(0.01, 100, 3000), np.linspace(0.1, 2, 40)
    y = z if loss == "squared" else np.column_stack([z, X[:, 0]])
    fit = Ridge(1e-3 * weights.sum(), solver="svd").fit(X, y, weights)
    result = pf.solve(storage(X), y, loss, "l2:1e-3", sample_weight=weights, method="newton", tol=1e-9)
    np.testing.assert_allclose(result.x, fit.coef_.T, atol=1e-4 * abs(fit.coef_).max())
    assert result.history["passes"][-1] < 60


@pytest.mark.parametrize("shape", [(600, 500), (400, 1500)])
def test_newton_steps_finish_what_lbfgs_is_slow_at(shape):
    X, z = correlated(*shape)
    X = X.cumsum(axis=1)
    alone, helped = (pf.solve(X, z > 0, "logistic", "l2:0.01", method=method) for method in ("lbfgs", "auto"))
    assert helped.objective == pytest.approx(alone.objective, rel=2e-6)
    assert helped.parts["method"] == "newton"
    assert helped.iterations < alone.iterations / 2


@pytest.mark.parametrize("loss", ["squared-hinge", "smoothed-hinge"])
def test_a_hard_margin_on_wide_data_takes_about_a_step_for_each_row(loss):
    X, z = correlated(40, 3000)
    result = pf.solve(X, z > 0, loss, "l2:1e-3", method="newton")
    assert result.certificate_kind == "gap"
    assert result.iterations < 60


def test_max_time_ends_a_long_minimisation_of_the_model(monkeypatch):
    X, y = correlated(300, 900)
    keywords = {"prox": "l1:1e-5", "method": "coordinate:updates=residual", "max_iter": 3}
    rounds, minimise = [], Minimiser.minimise
    monkeypatch.setattr(Minimiser, "minimise", lambda *given: rounds.append(1) or minimise(*given))
    counts = []
    for now in (0.0, math.inf):
        monkeypatch.setattr(subproblem, "clock", lambda now=now: now)
        with pytest.warns(pf.ConvergenceWarning):
            pf.solve(X.cumsum(axis=1), y, max_time=1e4, **keywords)
        counts.append(len(rounds) - sum(counts))
    assert counts[1] <= 2 * 3 < counts[0]


def test_outputs_of_a_quadratic_loss_are_solved_apart(monkeypatch):
    rng, columns = np.random.default_rng(0), []
    X = ndimage.gaussian_filter1d(rng.normal(size=(200, 40)), 2.0)
    Y = X @ rng.random((40, 6)) + 0.1 * rng.normal(size=(200, 6))
    with_room = Cholesky.with_room
    monkeypatch.setattr(Cholesky, "with_room", lambda size: columns.append(size) or with_room(size))
    result = pf.solve(X, Y, "multitask", "non-negative", intercept=False, method="newton:updates=gram", tol=1e-10)
    np.testing.assert_allclose(result.x.T, [optimize.nnls(X, y)[0] for y in Y.T], atol=1e-6)
    assert 0 < max(columns) <= 60
    assert result.iterations <= 3


def test_a_wide_smooth_problem_takes_conjugate_gradient_steps(monkeypatch):
    for limit in ("gram_fits", "table_fits"):
        monkeypatch.setattr(costs, limit, lambda *_: False)
    X, y = correlated(80, 3000)
    centred = X - X.mean(0)
    expected = centred.T @ np.linalg.solve(centred @ centred.T + 80 * 0.01 * np.eye(80), y - y.mean())
    result = pf.solve(X, y, prox="l2:0.01", method="newton", tol=1e-12)
    np.testing.assert_allclose(result.x, expected, atol=1e-6)
    assert result.history["passes"][-1] < 300


@pytest.mark.parametrize(
    ("shape", "loss", "prox", "roles", "method"),
    [
        ((200, 10), "squared", "l1:0.1", {}, "newton"),
        ((200, 10), "squared", "l2:0.1", {}, "newton"),
        ((20, 3000), "squared", "l2:0.1", {}, "newton"),
        ((20, 3000), "huber", "l2:0.1", {}, "lbfgs"),
        ((200, 10), "squared", "simplex", {}, "newton"),
        ((20, 3000), "squared", "simplex", {}, "gradient"),
        ((200, 10), "squared", "l1:0.1", {"step": "bb"}, "gradient"),
        ((200, 10), "absolute", "l1:0.1", {}, "primal-dual"),
    ],
)
def test_what_auto_chooses(shape, loss, prox, roles, method):
    assert pf.solve(*correlated(*shape), loss, prox, **roles).parts["method"] == method


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_callback_sees_each_step_of_a_sprint_and_changes_nothing(loss):
    X, z = correlated(40, 3000)
    y, seen = z if loss == "squared" else z > 0, []
    plain, watched = pf.solve(X, y, loss, "l1:0.01"), pf.solve(X, y, loss, "l1:0.01", callback=seen.append)
    np.testing.assert_array_equal(plain.x, watched.x)
    assert [state.objective for state in seen] == plain.history["objective"].tolist()
    scores = X @ seen[1].x + seen[1].intercept
    losses = (scores - y) ** 2 / 2 if loss == "squared" else np.logaddexp(0, np.where(y, -scores, scores))
    assert seen[1].objective == pytest.approx(losses.mean() + 0.01 * np.abs(seen[1].x).sum())


def test_a_faint_column_that_must_join_outranks_loud_ones_that_need_not():
    penalty = Penalty.of(pf.plugin("l1:1").bind((40, 1)), 0.0, 40, np.append(np.full(39, 1e-9), 1e9))
    ranking, x, stepped = Ranking.of(penalty, Selector(penalty, (40, 1))), np.zeros(40), np.empty(40)
    x[3], gradient = 1.0, np.append(np.full(39, 0.95), 1.001)
    penalty.step(x, gradient, 1.0, stepped)
    assert ranking.score(x, gradient, stepped, np.empty(0, np.int64)) == 1
    assert ranking.choose(chosen := np.empty(2, np.int64)) == 2
    assert chosen.tolist() == [3, 39]


def test_a_path_of_conjugate_gradient_steps_is_predicted_too():
    X, z = correlated(40, 3000)
    alphas = np.geomspace(1, 0.5, 5)
    newton, other = (pf.path(X, z > 0, "logistic", "l2", alphas=alphas, method=name) for name in ("newton", "lbfgs"))
    np.testing.assert_allclose(newton.objectives, other.objectives, rtol=2e-6)


@pytest.mark.parametrize("updates", ["gram", "residual"])
@pytest.mark.parametrize("width", [4, 20])
def test_groups_of_columns_in_different_units(updates, width):
    cvxpy = pytest.importorskip("cvxpy")
    X, y = correlated(400, 60)
    X *= np.tile([1.0, 5.0, 0.3, 2.0], 15)
    x = cvxpy.Variable(60)
    norms = cvxpy.sum(cvxpy.norm(cvxpy.reshape(x, (60 // width, width), order="C"), axis=1))
    optimum = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(X @ x - y) / 800 + 0.3 * norms)).solve()
    prox = pf.plugin("group-lasso:0.3", groups=width, weights=np.ones(60 // width))
    result = pf.solve(X, y, prox=prox, method=f"coordinate:{updates}", intercept=False)
    assert result.objective == pytest.approx(optimum, rel=1e-6)


def test_wide_groups_of_correlated_columns_take_few_epochs(monkeypatch):
    rng, epochs, real = np.random.default_rng(0), [], CycledSubproblem.minimise
    X = rng.normal(size=(1500, 480)) + 2 * rng.normal(size=(1500, 12)).repeat(40, axis=1)
    y = X @ rng.normal(size=480) + rng.normal(size=1500)
    monkeypatch.setattr(CycledSubproblem, "minimise", lambda sub, *a: (real(sub, *a), epochs.append(sub.epochs))[0])
    prox = pf.plugin("group-lasso:0.1", groups=40, weights=np.ones(12))
    x = pf.solve(X, y, prox=prox, method="coordinate:residual", intercept=False, tol=1e-9).x.reshape(12, 40)
    slopes = (X.T @ (y - X @ x.ravel())).reshape(12, 40) / 1500
    np.testing.assert_allclose(slopes, 0.1 * x / np.linalg.norm(x, axis=1, keepdims=True), atol=1e-4)
    assert max(epochs) < 30  # one step a visit takes 85


def test_a_simplex_is_not_held_back_by_the_direction_that_it_never_moves_along():
    ratios = 1 + 0.05 * np.random.default_rng(0).normal(size=(300, 30))
    newton, other = (pf.solve(ratios, None, "portfolio", "simplex", method=name) for name in ("newton", "gradient"))
    assert newton.objective == pytest.approx(other.objective, rel=2e-6)
    assert newton.iterations < 8


def test_a_rare_feature_that_separates_does_not_keep_jumping_under_a_flat_penalty():
    rng = np.random.default_rng(0)
    X = (rng.random((3000, 30)) < np.geomspace(0.5, 2e-3, 30)) * 1.0
    y = (rng.random(3000) < 1 / (1 + np.exp(1 - X @ rng.normal(size=30)))) | (X[:, -3:].sum(axis=1) > 0)
    result = pf.solve(X, y, "logistic", "mcp:0.001")
    residuals = result.predict_proba(X)[:, 1] - y
    flat = np.abs(result.x) > 0.01
    assert result.iterations < 60
    assert np.abs(X.T @ residuals / 3000)[flat].max() < 1e-6


@pytest.mark.parametrize("intercept", [False, True])
def test_scattered_groups_on_sparse_rows(intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 400)) * (rng.random((300, 400)) < 0.05)
    y, prox = (
        X[:, :5].sum(axis=1) + rng.normal(size=300),
        pf.plugin("group-lasso:0.004", groups=rng.integers(20, size=400)),
    )
    fits = [
        pf.solve(A, y, prox=prox, intercept=intercept, method="newton:gram", max_iter=12)
        for A in (X, sparse.csr_array(X))
    ]
    assert fits[1].objective == pytest.approx(fits[0].objective, rel=1e-6)


def test_a_cluster_that_is_larger_than_the_first_set_enters_whole():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 400)) + rng.normal(size=(300, 1))
    problem = X, X[:, 0] + rng.normal(size=300) > 0, "logistic", "slope:0.141"
    assert pf.solve(*problem).objective == pytest.approx(pf.solve(*problem, method="gradient").objective, rel=2e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_cox_fit_that_all_but_ranks_its_rows_gets_the_whole_hessian(storage):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 150))
    times, events = rng.exponential(np.exp(-X[:, :5].sum(axis=1))), rng.random(80) < 0.8
    result = pf.solve(storage(X), np.column_stack([times, events]), "cox", "l1:0.002")
    scores = np.where(times >= times[events, np.newaxis], X @ result.x, -np.inf)
    gradient = (special.softmax(scores, axis=1) @ X - X[events]).sum(axis=0) / 80
    assert np.where(result.x == 0, abs(gradient) - 0.002, abs(gradient + 0.002 * np.sign(result.x))).max() < 1e-6
    assert result.iterations < 100  # its diagonal alone takes 130 or more


def test_most_points_of_a_wide_path_take_one_pass(monkeypatch):
    balanced, balance = [], certifier.balance
    monkeypatch.setattr(certifier, "balance", lambda *given: balanced.append(1) or balance(*given))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3000))
    path = pf.path(X, X[:, :3].sum(axis=1) + rng.logistic(size=60) > 0.5, "logistic")
    assert np.median(path.iterations) == 1
    assert len(balanced) < 30
