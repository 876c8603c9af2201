"""With their defaults, the stochastic methods reach the optimum."""

from dataclasses import dataclass

import numpy as np
import pytest
from numba import njit
from scipy import sparse

import proxframe as pf
from proxframe.contracts import SeparableProx
from proxframe.engine.stochastic.steps import LazySteps
from support import classification, libsvm, regression

METHODS = ["sgd", "svrg", "saga", "saga:sag=true", "sdca"]
VARIANTS = [{"method": "saga"}] + [
    {"method": "svrg", "step": step, "momentum": momentum}
    for step in ("fixed", "bb", "polyak")
    for momentum in ("none", "nesterov")
]
RACE = {
    "ijcnn1": (0.001, 0.1923695137),
    "w8a": (0.001, 0.1601273152),
    "a9a": (0.001, 0.3315573569),
    "reuters-moneyfx": (0.01, 0.1837247039),
}


def named(variant):
    return "-".join(variant.values())


def reference(*problem, **keywords):
    """From the full-gradient method, which has its own tests against scikit-learn."""
    return pf.solve(*problem, method="gradient", tol=1e-9, **keywords)


def wide(rows=400, features=3000):
    """Sparse enough for lazy steps, with one full column far from zero and many empty ones."""
    rng = np.random.default_rng(1)
    X = sparse.hstack([100 + rng.normal(size=(rows, 1)), sparse.random(rows, features, 0.002, random_state=1)]).tocsr()
    z = X @ rng.normal(size=features + 1)
    return X, np.sign(z - z.mean() + rng.logistic(size=rows))


@pytest.fixture
def lazy_runs(monkeypatch):
    begun = []
    monkeypatch.setattr(LazySteps, "begin", lambda *given, begin=LazySteps.begin: begun.append(begin(*given)))
    return begun


@pytest.mark.parametrize("variant", VARIANTS, ids=named)
@pytest.mark.parametrize("name", RACE)
def test_public_data_for_ten_seeds(name, variant):
    (X, y), (share, optimum) = libsvm(f"{name}.bz2"), RACE[name]
    y = np.where(y > y.min(), 1.0, -1.0)
    prox = f"l1:{share * np.abs(X.T @ y).max() / len(y) / 2}"
    for seed in range(10):
        result = pf.solve(X, y, "logistic", prox, intercept=False, seed=seed, threads=1, **variant)
        assert result.objective == pytest.approx(optimum, rel=1e-6)
        assert result.certificate_kind == "gap"
        assert result.iterations < 100


@pytest.mark.parametrize("variant", [*VARIANTS, {"method": "sgd"}], ids=named)
def test_raw_cpusmall(variant):
    X, y = libsvm("cpusmall.bz2")
    for stored in (X, X.toarray()):
        assert pf.solve(stored, y, prox="l1:1", **variant).objective == pytest.approx(50.2293365893, rel=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_every_storage_reaches_the_optimum_with_weights_and_offsets(method):
    X, y = classification()
    X, rng = np.where(X > 0, X, 0), np.random.default_rng(0)
    keywords = {"sample_weight": rng.exponential(size=200), "offset": rng.normal(size=200), "standardize": True}
    best = reference(X, y, "logistic", "l1:0.01", 0.01, **keywords)
    for store in (np.array, np.asfortranarray, sparse.csr_array):
        result = pf.solve(store(X), y, "logistic", "l1:0.01", 0.01, method=method, **keywords)
        assert result.objective == pytest.approx(best.objective, rel=1e-6)
        np.testing.assert_allclose(result.x, best.x, atol=5e-3)


@pytest.mark.parametrize("method", METHODS)
def test_weighted_rows_equal_repeated_rows(method):
    X, y = regression()
    weights = np.array([200] * 3 + [0] * 5 + [1] * 32)
    y[4] = 1e30
    problem = {"prox": "l1:0.1", "ridge": 0.01, "method": method, "tol": 1e-9}
    weighted = pf.solve(X, y, sample_weight=weights, **problem)
    repeated = pf.solve(np.repeat(X, weights, axis=0), np.repeat(y, weights), **problem)
    assert weighted.objective == pytest.approx(repeated.objective, rel=1e-8)
    np.testing.assert_allclose(weighted.x, repeated.x, atol=1e-3)


@pytest.mark.parametrize("method", ["svrg", "saga", "svrg:batch=1"])
@pytest.mark.parametrize("ridge", [0, 0.01])
def test_lazy_steps_reach_the_dense_optimum_from_any_start(method, ridge, lazy_runs):
    X, y = wide()
    best = reference(X.toarray(), y, "logistic", "l1:0.001", ridge)
    result = pf.solve(X, y, "logistic", "l1:0.001", ridge, method=method, x0=np.append(0.0, np.full(3000, 0.5)))
    assert lazy_runs
    assert result.objective == pytest.approx(best.objective, rel=1e-6)
    assert not result.x[X.getnnz(axis=0) == 0].any()


@dataclass(frozen=True)
class Pull(SeparableProx):
    """g(x) = |x - 1|^2 / 200, whose minimum is not at zero."""

    @njit
    def value_at(self, x, j):
        return (x - 1.0) ** 2 / 200

    @njit
    def prox_at(self, x, step, j):
        return (x + step / 100) / (1 + step / 100)


def test_a_strangers_separable_prox_gets_lazy_steps(lazy_runs):
    X, y = wide()
    result = pf.solve(X, y, prox=Pull(), method="saga", tol=1e-10)
    centred = X.toarray() - X.toarray().mean(axis=0)
    exact = 1 + centred.T @ np.linalg.solve(centred @ centred.T + 4 * np.eye(400), y - y.mean() - centred.sum(axis=1))
    assert lazy_runs
    np.testing.assert_allclose(result.x, exact, atol=1e-4)


@pytest.mark.parametrize("method", ["svrg", "saga"])
def test_multinomial(method):
    result = pf.solve(*libsvm("dna.scale.bz2"), "multinomial", "l2:0.001", method=method)
    assert result.objective == pytest.approx(0.1059701519, rel=1e-6)


@pytest.mark.parametrize("method", ["svrg", "sdca"])
def test_multitask_on_wide_data_is_one_fit_for_each_output(method):
    X, y = wide()
    targets = np.column_stack([y, 3 - 2 * np.roll(y, 1)])
    result = pf.solve(X, targets, "multitask", "l2:0.01", method=method)
    separate = [reference(X, column, "squared", "l2:0.01").objective for column in targets.T]
    assert result.objective == pytest.approx(sum(separate), rel=1e-6)


@pytest.mark.parametrize("method", ["svrg", "sdca"])
def test_a_prox_that_is_not_separable(method):
    problem = (*regression(features=6), "squared", "group-lasso:alpha=0.3,groups=2", 0.01)
    assert pf.solve(*problem, method=method).objective == pytest.approx(reference(*problem).objective, rel=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
def test_sdca_solves_a_support_vector_machine(intercept):
    cp = pytest.importorskip("cvxpy")
    X, y = classification()
    x, b = cp.Variable(8), cp.Variable()
    losses = cp.pos(1 - cp.multiply(y, X @ x + b * intercept))
    optimum = cp.Problem(cp.Minimize(cp.mean(losses) + 0.005 * cp.sum_squares(x))).solve(cp.CLARABEL)
    result = pf.solve(X, y, "hinge", "l2:0.01", method="sdca", intercept=intercept)
    assert result.certificate_kind == "gap"
    assert result.objective == pytest.approx(optimum, rel=1.1e-6)


@pytest.mark.parametrize(
    "step", ["backtracking", "armijo", "monotone", "adaptive", "bb:1000", "polyak:0", "polyak:length=1000", "polyak:10"]
)
@pytest.mark.filterwarnings("ignore:.*below the given optimum")
def test_the_guard_rescues_any_searching_rule(step):
    problem = (*classification(), "logistic", "l1:0.01")
    result = pf.solve(*problem, method="svrg", step=step)
    assert result.objective == pytest.approx(reference(*problem).objective, rel=1e-6)
    assert (np.diff(result.history["objective"]) < 1e-12).all()


def test_a_given_length_is_taken_on_trust():
    with pytest.warns(pf.ConvergenceWarning, match="diverged"):
        assert not pf.solve(*regression(), prox="l1:0.1", method="svrg", step="fixed:100").converged


def test_sgd_with_a_given_batch_decays_its_step_and_says_that_it_fell_short():
    problem = (*classification(), "logistic", "l1:0.01")
    with pytest.warns(pf.ConvergenceWarning):
        result = pf.solve(*problem, method="sgd:batch=5", max_iter=300)
    assert result.parts["step"] == "sqrt-decay"
    assert result.objective == pytest.approx(reference(*problem).objective, rel=5e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_and_a_thread_count_give_the_same_bits(method):
    X, y = classification(20_000, 12)
    first, again, other = (
        pf.solve(X, y, "logistic", "l1:0.001", 0.001, method=method, seed=seed, threads=2, tol=1e-4)
        for seed in (1, 1, 2)
    )
    assert first.x.tobytes() == again.x.tobytes() != other.x.tobytes()
    assert np.array_equal(first.history["objective"], again.history["objective"])


@pytest.mark.parametrize(
    ("keywords", "advice"),
    [
        ({"method": "saga", "loss": "cox"}, "couples them; use"),
        ({"method": "svrg", "loss": "hinge"}, "'sdca'"),
        ({"method": "svrg", "step": "wolfe"}, "'gradient'"),
        ({"method": "sgd", "momentum": "anderson"}, "'gradient'"),
        ({"method": "svrg", "mirror": "entropy", "prox": "simplex"}, "quadratic mirror"),
        ({"method": "svrg:batch=0"}, "batch must be"),
        ({"method": "sdca", "prox": "l1:0.1"}, "add a ridge"),
        ({"method": "sdca", "prox": "l2:0.1", "loss": "multinomial"}, "'svrg'"),
        ({"method": "sdca", "prox": "l2:0.1", "step": "bb"}, "takes no step"),
    ],
)
def test_what_cannot_run_is_refused_with_an_alternative(keywords, advice):
    with pytest.raises(pf.SpecError, match=advice):
        pf.solve(*classification(), **keywords)


@pytest.mark.parametrize("method", ["svrg", "saga", "sgd"])
def test_a_start_at_which_every_row_is_flat(method):
    X = np.random.default_rng(0).normal(size=(40, 5))
    problem = X, X @ [2, -1, 0, 0, 0.5] > 0, "logistic", "l1:0.1"
    result = pf.solve(*problem, method=method, x0=np.full(5, -1e4))
    assert result.objective == pytest.approx(pf.solve(*problem).objective, rel=2e-6)
