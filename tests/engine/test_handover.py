"""`auto` changes between Newton steps and others: under a loss that couples a row's scores, or is mostly straight."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import softmax

import proxframe as pf
from benchmarks import generated
from benchmarks.suites.models import model_problem
from proxframe.engine.methods import newton


@pytest.fixture(scope="module")
def classes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 80))
    return X, (X @ rng.normal(size=(80, 20)) / 4 + rng.gumbel(size=(600, 20))).argmax(axis=1)


def violation(X, y, x, intercept, alpha):
    """Of the lasso's optimality conditions, over alpha."""
    gradient = X.T @ (softmax(X @ x + intercept, axis=1) - np.eye(20)[y]) / len(y)
    return np.where(x == 0, abs(gradient) - alpha, abs(gradient + alpha * np.sign(x))).max() / alpha


def test_gradient_steps_take_over_a_set_that_is_too_large_for_a_gram_matrix(classes, monkeypatch):
    monkeypatch.setattr(pf.contracts.Loss, "has_coupling", False)
    result = pf.solve(*classes, "multinomial", "l1:0.002")
    assert (result.parts["method"], result.parts["momentum"]) == ("gradient", "nesterov")
    assert violation(*classes, result.x, result.intercept, 0.002) < 1e-3


def test_gradient_steps_finish_a_dear_set_that_is_well_conditioned():
    rng = np.random.default_rng(0)
    X = generated.flags(rng, 3000, 300)
    problem = model_problem(rng, X, "multinomial", "l21", 0.02)
    result = pf.solve(X, problem.y, "multinomial", f"l21:{problem.alpha}")
    assert result.parts["method"] == "gradient"
    newton_alone = pf.solve(X, problem.y, "multinomial", f"l21:{problem.alpha}", method="newton")
    assert result.objective == pytest.approx(newton_alone.objective, rel=2e-6)


def test_gradient_steps_take_over_wide_sparse_groups():
    rng = np.random.default_rng(0)
    X = generated.text(rng, 2000, 6000)
    y, prox = generated.target(rng, X, "squared", 600), "group-lasso:0.001,groups=100"
    result = pf.solve(X, y, prox=prox)
    assert result.parts["method"] == "gradient"
    slopes, x = (X.T @ (y - X @ result.x - result.intercept) / len(y)).reshape(-1, 100), result.x.reshape(-1, 100)
    sizes = np.linalg.norm(x, axis=1, keepdims=True)
    np.testing.assert_allclose(slopes * sizes, 0.001 * x, atol=1e-6 * sizes.max())


def test_newton_steps_keep_a_small_set_and_a_fit_that_names_them(classes):
    assert pf.solve(*classes, "multinomial", "l1:0.03").parts["method"] == "newton"
    assert pf.solve(*classes, "multinomial", "l1:0.002", method="newton", tol=1e-2).parts["method"] == "newton"


def test_one_oversized_set_hands_nothing_over_while_the_support_is_small():
    rng = np.random.default_rng(0)
    X = generated.spectra(rng, 500, 2000)
    problem = model_problem(rng, X, "multinomial", "l21", 0.02)
    assert pf.solve(X, problem.y, "multinomial", f"l21:{problem.alpha}").iterations < 40


def test_newton_steps_return_if_gradient_steps_are_slow(classes, monkeypatch):
    monkeypatch.setattr(newton, "_MOST_PASSES", 5.0)
    result = pf.solve(*classes, "multinomial", "l1:0.002", tol=1e-3)
    assert (result.parts["method"], "momentum" in result.parts) == ("newton", False)
    assert violation(*classes, result.x, result.intercept, 0.002) < 0.05


@pytest.mark.parametrize("most_passes", [5.0, 5000.0])
def test_a_path_hands_over_at_its_own_alphas(classes, monkeypatch, most_passes):
    monkeypatch.setattr(newton, "_MOST_PASSES", most_passes)
    alphas = np.geomspace(0.02, 0.003, 6)
    path = pf.path(*classes, "multinomial", "l1", alphas=alphas, tol=1e-4)
    alone = [pf.solve(*classes, "multinomial", f"l1:{alpha}", method="gradient").objective for alpha in alphas]
    np.testing.assert_allclose(path.objectives, alone, rtol=1e-4)


@pytest.mark.parametrize("alpha", [0.0, 0.01])
def test_huber_on_targets_that_dwarf_its_delta_is_finished_by_primal_dual(alpha):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 60))
    unit = X @ rng.normal(size=60) + rng.standard_t(3, 600)
    result = pf.solve(X, 1e5 * unit, "huber", f"l1:{alpha}" if alpha else "none")
    assert result.parts["method"] == "primal-dual"
    assert result.iterations < 80
    # The absolute loss lies above Huber's by at most delta / 2.
    x, b = cp.Variable(60), cp.Variable()
    best = 1e5 * cp.Problem(cp.Minimize(cp.norm1(X @ x + b - unit) / 600 + alpha * cp.norm1(x))).solve("CLARABEL")
    assert best - 0.51 < result.objective < best


def svm_objective(X, y, alpha, weights=1.0):
    x, b = cp.Variable(X.shape[1]), cp.Variable()
    shares = np.broadcast_to(weights, y.shape) / np.broadcast_to(weights, y.shape).sum()
    loss = shares @ cp.square(cp.pos(1 - cp.multiply(y, X @ x + b)))
    return cp.Problem(cp.Minimize(1e3 * (loss + alpha / 2 * cp.sum_squares(x)))).solve("CLARABEL") / 1e3


@pytest.fixture(scope="module")
def separable():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 600))
    return X, np.sign(X[:, :20].sum(axis=1) + 1)


@pytest.mark.parametrize("weights", [1.0, np.arange(120) % 3])
def test_a_wide_squared_hinge_takes_dual_steps(separable, weights):
    result = pf.solve(*separable, "squared-hinge", "l2:0.01", sample_weight=np.broadcast_to(weights, 120))
    assert (result.parts["method"], result.iterations < 15) == ("primal-dual", True)
    assert result.objective == pytest.approx(svm_objective(*separable, 0.01, weights), rel=2e-6)


def test_dual_steps_start_from_an_earlier_fit_unless_it_is_far_off(separable):
    weak = pf.solve(*separable, "squared-hinge", "l2:0.001")
    again = pf.solve(*separable, "squared-hinge", "l2:0.001", x0=weak)
    assert again.history["objective"].max(initial=0) <= weak.objective * (1 + 1e-12)
    cold = pf.solve(*separable, "squared-hinge", "l2:0.5", tol=1e-10)
    assert pf.solve(*separable, "squared-hinge", "l2:0.5", x0=cold).iterations == 0
    far = pf.solve(*separable, "squared-hinge", "l2:0.5", x0=-1e3 * cold.x)
    assert far.objective == pytest.approx(cold.objective, rel=2e-6)
    along = pf.path(*separable, "squared-hinge", "l2", alphas=[2.0, 1.0, 0.5])
    assert along.objectives[-1] == pytest.approx(cold.objective, rel=2e-6)


def test_slow_dual_steps_give_way_to_newton_steps():
    rng = np.random.default_rng(0)
    X = generated.spectra(rng, 300, 300)
    y = rng.choice([-1.0, 1.0], 300)
    result = pf.solve(X, y, "squared-hinge", "l2:0.003")
    assert result.parts["method"] == "newton"
    assert result.objective == pytest.approx(svm_objective(X, y, 0.003), rel=2e-6)


def test_dual_steps_survive_a_column_of_timestamps(separable):
    X, y = separable[0].copy(), separable[1]
    X[:, 0] = 1.7e9 + 3e8 * X[:, 0]
    expected = pf.solve(X, y, "squared-hinge", "l2:0.001", method="newton").objective
    assert pf.solve(X, y, "squared-hinge", "l2:0.001").objective == pytest.approx(expected, rel=2e-6)
