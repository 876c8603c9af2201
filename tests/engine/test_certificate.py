"""Objectives agree with other solvers, and certificates tell the truth."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet, LogisticRegression

import proxframe as pf
from proxframe.api.pose import Inputs, posed
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.quadratic import preconditioner
from proxframe.errors import ConvergenceWarning
from soundness import reference
from soundness.problems import draw
from soundness.strangers import BareLasso
from soundness.trial import trials
from support import classification, data_file, regression

LOOPS = [f"{name}:updates={updates}" for name in ("newton", "coordinate") for updates in ("gram", "residual")]
WEIGHTS = np.resize([1, 0, 2, 0.5], 12)


def correlated(make, rows, features):
    X, y = make(rows, features)
    return X + 0.7 * X[:, :1] + 0.5, y


@pytest.mark.parametrize("method", LOOPS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("shape", "store"), [((80, 12), np.array), ((30, 90), np.array), ((80, 40), sparse.csc_array)])
@pytest.mark.parametrize(("ratio", "positive"), [(1.0, False), (0.5, False), (1.0, True)])
def test_least_squares_agrees_with_scikit_learn(method, intercept, shape, store, ratio, positive):
    X, y = correlated(regression, *shape)
    peer = ElasticNet(alpha=0.05, l1_ratio=ratio, fit_intercept=intercept, positive=positive, tol=1e-11, max_iter=10**6)
    x = peer.fit(X, y).coef_
    best = np.mean((peer.predict(X) - y) ** 2) / 2 + 0.05 * (ratio * np.abs(x).sum() + (1 - ratio) * x @ x / 2)
    prox = f"elastic-net:alpha=0.05,l1_ratio={ratio}" + ",lower=0" * positive
    assert pf.solve(store(X), y, prox=prox, intercept=intercept, method=method).objective == pytest.approx(best, 1e-6)


@pytest.mark.parametrize("method", LOOPS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ratio", [1.0, 0.5, 0.0])
def test_logistic_regression_agrees_with_scikit_learn(method, intercept, ratio):
    X, y = correlated(classification, 100, 8)
    peer = LogisticRegression(
        alpha=1.0, l1_ratio=ratio, fit_intercept=intercept, solver="saga", tol=1e-9, max_iter=10**5
    )
    x = peer.fit(X, y).coef_[0]
    penalty = 0.01 * (ratio * np.abs(x).sum() + (1 - ratio) * x @ x / 2)
    best = np.logaddexp(0, -y * peer.decision_function(X)).mean() + penalty
    result = pf.solve(X, y, "logistic", f"elastic-net:alpha=0.01,l1_ratio={ratio}", intercept=intercept, method=method)
    assert result.objective == pytest.approx(best, rel=1e-6)


def penalty_and_terms(name, pick):
    """Each as proxframe takes it and as the reference does."""
    lasso = pf.plugin("l1:0.01", "prox")
    if name == "weights":
        return lasso.replace(weights=WEIGHTS), [reference.magnitudes(0.01 * WEIGHTS[:, None] * pick)]
    if name == "bounds":
        limits = reference.at_least(np.vstack([pick, -pick]), np.repeat([-0.1, -0.4], 12))
        return lasso.replace(lower=-0.1, upper=0.4), [reference.magnitudes(0.01 * pick), limits]
    if name == "groups":
        return "group-lasso:alpha=0.03,groups=3", [reference.length(0.03 * rows) for rows in np.split(pick, 4)]
    return lasso, [reference.magnitudes(0.01 * pick)]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("penalty", ["plain", "weights", "bounds", "groups"])
@pytest.mark.parametrize(("loss", "make"), [("squared", regression), ("logistic", classification)])
def test_the_gap_bounds_the_error_at_every_tolerance(loss, make, penalty, intercept):
    X, y = correlated(make, 80, 12)
    design = np.column_stack([X, np.ones((80, int(intercept)))])
    prox, terms = penalty_and_terms(penalty, np.eye(12, design.shape[1]))
    objective = reference.Sum([reference.data_term(loss, design, y, np.ones(80), 0.0), *terms])
    best = objective(objective.minimise(np.zeros(design.shape[1])))
    for method in (*LOOPS, "gradient"):
        for tol in 10.0 ** -np.arange(1, 11):
            result = pf.solve(X, y, loss, prox, intercept=intercept, method=method, tol=tol)
            value = objective(np.append(result.x, [result.intercept] * intercept))
            assert result.objective == pytest.approx(value, rel=1e-12)
            assert result.certificate_kind == "gap"
            assert -1e-9 <= value / best - 1 <= result.certificate + 1e-14 <= tol + 1e-14


@pytest.mark.parametrize("prox", [BareLasso(1e-13), "l2-ball:1e12"])
def test_a_weak_penalty_that_is_not_separable_hides_no_collinear_direction(prox):
    X, y = regression()
    twins = np.column_stack([X, X[:, 0] + 1e-8 * (y - X @ [2, -1, 0, 0, 0.5])])
    with pytest.warns(ConvergenceWarning):
        pf.solve(twins, y, prox=prox, method="gradient", max_iter=500)


def test_zero_is_a_dual_point_that_proves_a_perfect_fit():
    with posed(Inputs(np.eye(3), np.arange(3.0), False), "squared", "total-variation:1e-20", 0.0, "newton") as setting:
        certifier, x = Certifier(setting.problem, 1e-6), np.arange(3.0) + 1e-7
        found = certifier.last_look(x, Assessment(5e-15, 1.0, "stationarity", 1.0))
        assert (found.kind, certifier.lower_bound) == ("gap", 0.0)
        assert certifier.last_look(x + 1, Assessment(0.5, 1.0, "stationarity", 1.0)).certificate == 1


def test_a_lower_bound_above_the_objective_is_dropped():
    with posed(Inputs(np.eye(3), np.arange(3.0)), "squared", "l1:0.1", 0.0, "newton") as (problem, _, _):
        certifier = Certifier(problem, 1e-6)
    certifier.lower_bound = 2.0
    assert certifier.relative_gap(1.0) == np.inf


@pytest.mark.parametrize("seed", range(60))
def test_a_slice_of_the_random_sweep(seed):
    losses, proxes = ("squared", "logistic", "pseudo-huber"), ("none", "l1", "l2", "weighted-l1", "group-lasso")
    assert [str(trial) for trial in trials(seed, ["auto", "gradient"], losses, proxes) if trial.fault] == []


@pytest.mark.parametrize(
    ("name", "target", "loss", "prox", "optimum"),
    [
        ("heart_scale", None, "logistic", "l1:0.01", 0.4119981287),
        ("w8a", None, "logistic", "l1:0.0001", 0.0650749852),
        ("mushrooms", None, "logistic", "l1:0.001", 0.0505605374),
        ("dna.scale", None, "multinomial", "l2:0.001", 0.1059701519),
        ("cpusmall", None, "squared", "l1:1", 50.2293365893),
        ("winequality-red.csv", "quality", "squared", "l1:0.01", 0.2312047890),
        ("diabetes.tsv", "Y", "squared", "l1:1", 1511.5983799521),
    ],
)
def test_known_optima(name, target, loss, prox, optimum):
    result = pf.solve(*pf.read_data(data_file(name), target=target), loss, prox)
    assert result.certificate_kind == "gap"
    assert -1e-10 <= result.objective - optimum <= result.certificate * optimum + 1e-10


@pytest.mark.parametrize("threads", [1, 2])
def test_many_rows_of_dependent_indicators_without_a_penalty(threads):
    """Rounding in the long sums makes their Gram matrix indefinite."""
    result = pf.solve(*pf.read_data(data_file("a9a")), threads=threads)
    assert result.objective == pytest.approx(0.2242095732, rel=1e-6)


def test_splitting_looks_as_far_as_a_weak_penalty_allows():
    problem = draw(1550)  # quantile loss, total variation at 4e-12 of its largest alpha, and two nearly equal columns
    with pytest.warns(ConvergenceWarning):
        pf.solve(**problem.keywords, method="primal-dual:newton=false", max_iter=2000)


def test_a_factor_of_the_whole_multinomial_hessian_inverts_it(monkeypatch):
    """So that once it is built, a solve needs next to no more products."""
    found, original = [], preconditioner._coupled_inverse

    def checked(problem, free, extra):
        inverse, (direction, product) = original(problem, free, extra), np.zeros((2, problem.null.size))
        direction[free] = np.random.default_rng(0).normal(size=free.size)
        problem.objective.hessian_product(direction, product)
        found.append(np.abs(inverse(product[free] + extra * direction[free]) - direction[free]).max())
        return inverse

    monkeypatch.setattr(preconditioner, "_coupled_inverse", checked)
    monkeypatch.setattr(preconditioner, "coupled_factor_passes", lambda *_: 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    assert pf.solve(X, np.digitize(X[:, 0] + rng.normal(size=400), [-1, 0, 1]), "multinomial").converged
    assert 0 < max(found) < 1e-6
