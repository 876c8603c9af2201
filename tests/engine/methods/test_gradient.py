import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import proxframe as pf
from proxframe.fusion import compile_listeners
from proxframe.registry import catalogue
from support import classification, data_file, libsvm, regression
from tracing import MOMENTA, RESTARTS, rules

STEPS = [entry.plugin.name for entry in catalogue().entries("step")]
SMOOTH_ONLY = ("wolfe", "exact")


def prox_for(step, alpha):
    return f"{'l2' if step in SMOOTH_ONLY else 'l1'}:{alpha}"


def partners(step):
    return rules("nesterov", "gradient") if step in ("fixed", "backtracking") else rules()


@pytest.mark.parametrize("step", STEPS)
def test_every_momentum_and_restart_converges(step):
    X, y = libsvm("heart_scale")
    optimum = 0.3695956381 if step in SMOOTH_ONLY else 0.4119981287
    for momentum, restart in [("none", "none"), *itertools.product([*MOMENTA[1:], "anderson"], RESTARTS)]:
        result = pf.solve(X, y, "logistic", prox_for(step, 0.01), step=step, **rules(momentum, restart))
        assert result.objective == pytest.approx(optimum, rel=1e-6), (momentum, restart)


def table(name, delimiter):
    values = np.loadtxt(data_file(name), delimiter=delimiter, skiprows=1)
    return np.ascontiguousarray(values[:, :-1]), values[:, -1]


KNOWN = {
    "mushrooms": (lambda: libsvm("mushrooms.bz2"), "logistic", 0.001, 0.0505605374),
    "w8a": (lambda: libsvm("w8a.bz2"), "logistic", 0.0001, 0.0650749852),
    "cpusmall": (lambda: libsvm("cpusmall.bz2"), "squared", 1, 50.2293365893),
    "wine": (lambda: table("winequality-red.csv", ";"), "squared", 0.01, 0.2312047890),
    "diabetes": (lambda: table("diabetes.tsv", "\t"), "squared", 1, 1511.5983799521),
}


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("step", [step for step in STEPS if "decay" not in step])
def test_each_rule_reaches_the_known_optima(step, name):
    read, loss, alpha, optimum = KNOWN[name]
    X, y = read()
    if step in SMOOTH_ONLY:
        optimum = pf.solve(X, y, loss, f"l2:{alpha}", method="lbfgs", tol=1e-9).objective
    result = pf.solve(X, y, loss, prox_for(step, alpha), step=step, threads=1, **partners(step))
    assert result.objective == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize(
    ("keywords", "advice"),
    [
        ({"step": "bb", "restart": "gradient"}, "nothing to restart.*'nesterov'"),
        ({"step": "wolfe", "prox": "l1"}, "not smooth.*'armijo'"),
        ({"step": "exact", "prox": "box:0"}, "not smooth.*'l2'"),
        ({"mirror": "entropy", "prox": "simplex", "momentum": "heavy-ball"}, "domain.*'nesterov'"),
        ({"mirror": "entropy", "prox": "simplex", "momentum": "anderson"}, "domain.*'nesterov'"),
        ({"mirror": "entropy"}, "no Bregman prox.*'box', 'l1', 'non-negative' or 'simplex'"),
        ({"mirror": "burg", "prox": "l1"}, "no Bregman prox.*'euclidean'"),
        ({"mirror": "p-norm", "prox": "l1:lower=0"}, "no Bregman prox"),
        ({"mirror": "p-norm", "step": "wolfe"}, "straight line.*'backtracking'"),
        ({"mirror": "entropy", "prox": "box:upper=0"}, "upper bound"),
        ({"method": "gradient", "loss": "absolute"}, "'subgradient'"),
        ({"method": "subgradient", "step": "backtracking"}, "'polyak'"),
        ({"method": "subgradient", "momentum": "nesterov"}, "takes no momentum.*'gradient'"),
        ({"method": "lbfgs", "prox": "l1"}, "not smooth.*'gradient'"),
        ({"method": "lbfgs", "step": "bb"}, "line search"),
        ({"method": "lbfgs", "mirror": "p-norm"}, "own geometry"),
    ],
)
def test_parts_that_do_not_fit_are_refused_before_compiling(keywords, advice):
    compile_listeners.append(lambda: pytest.fail("it compiled"))
    try:
        with pytest.raises(pf.SpecError, match=advice):
            pf.solve(*regression(), **keywords)
    finally:
        compile_listeners.pop()


def test_unnamed_partners():
    from proxframe.api.choose import choose_parts

    def chosen(step):
        parts = choose_parts(pf.plugin("squared"), "l2", 0.0, "gradient", step=step)
        return [part.name for part in (parts.step, parts.momentum, parts.restart, parts.mirror)]

    assert chosen(None) == ["backtracking", "nesterov", "gradient", "diagonal"]
    assert chosen("fixed:0.1") == ["fixed", "nesterov", "gradient", "euclidean"]
    assert chosen("monotone") == ["monotone", "none", "none", "diagonal"]


def lasso(step="backtracking", **keywords):
    return pf.solve(*regression(), prox="l1:0.1", step=step, **(partners(step) | keywords))


@pytest.mark.parametrize(
    ("status", "keywords"),
    [
        ("stalled", {"step": "exponential-decay:rate=2"}),
        ("diverged", {"step": "fixed:100"}),
        ("precision", {"tol": 1e-16}),
        ("max-iter", {"max_iter": 2}),
        ("max-time", {"max_time": 0}),
    ],
)
def test_each_ending_has_its_status_and_a_finite_answer(status, keywords):
    with pytest.warns(pf.ConvergenceWarning, match=status):
        result = lasso(**keywords)
    assert (result.status, result.converged) == (status, False)
    assert np.isfinite([*result.x, result.objective]).all()


@pytest.mark.parametrize("step", [step for step in STEPS if step not in SMOOTH_ONLY])
def test_a_tolerance_of_zero_runs_the_whole_budget_without_harm(step):
    with pytest.warns(pf.ConvergenceWarning):
        result = lasso(step, tol=0, max_iter=1500)
    assert result.iterations == 1500
    assert result.objective == pytest.approx(lasso(tol=1e-13).objective, rel=1e-12)
    assert result.history["step"][-1] > 1e-3 * result.history["step"][0]


def test_the_callback_sees_the_original_units_and_can_stop():
    X, y = classification()
    X, states = 100 * X + 7, []

    def watch(state):
        states.append(state)
        return state.iteration == 4

    with pytest.warns(pf.ConvergenceWarning, match="interrupted"):
        result = pf.solve(X, y, "logistic", "l1:0.01", callback=watch, **partners("backtracking"))
    values = [np.logaddexp(0, -y * (X @ s.x + s.intercept)).mean() + 0.01 * abs(s.x).sum() for s in states]
    assert_allclose(result.history["objective"], values, rtol=1e-12)
    assert list(result.history["iteration"]) == [state.iteration for state in states] == [1, 2, 3, 4]
    assert {len(column) for column in result.history.values()} == {4}


def test_a_callback_does_not_change_the_iterates():
    assert (lasso(callback=lambda _: None).x == lasso().x).all()


@pytest.mark.parametrize("optimum", [-5.0, 1.0])
def test_guarded_polyak_survives_a_wrong_optimum(optimum, recwarn):
    assert lasso(f"polyak:{optimum}").objective == pytest.approx(lasso().objective, rel=1e-6)
    assert any("below the given optimum" in str(warning.message) for warning in recwarn) == (optimum > 0)


def test_a_fixed_step_is_stable_on_opposite_columns():
    X, y = regression()
    X = np.column_stack([X[:, 0], -X[:, 0]])
    result = pf.solve(X, y, prox="l1:0.1", step="fixed", **partners("fixed"))
    assert result.x[0] - result.x[1] == pytest.approx((np.cov(X[:, 0], y, ddof=0)[0, 1] - 0.1) / X[:, 0].var(), 1e-3)
