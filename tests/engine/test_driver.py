"""What the driver reports, and each way in which a run can end."""

import _thread
import signal
import threading
import time

import numpy as np
import pytest

import proxframe as pf
from proxframe.errors import ConvergenceWarning
from support import classification, regression

X, Y = regression()
RAW = X * [1e-2, 1, 30, 1, 1] + 5
METHODS = ["newton", "coordinate", "gradient", "lbfgs", "sgd", "svrg", "saga", "sdca", "subgradient", "primal-dual"]
COLUMNS = {"iteration", "objective", "certificate", "step", "passes", "evaluations", "restarted", "seconds"}


def unfinished(status, *problem, **keywords):
    with pytest.warns(ConvergenceWarning, match=status):
        result = pf.solve(*problem, **keywords)
    assert (result.status, result.converged) == (status, False)
    return result


def ridge_objective(point, features=RAW, deviations=1.0):
    return np.mean((features @ point.x + point.intercept - Y) ** 2) / 2 + 0.05 * np.sum((point.x * deviations) ** 2)


@pytest.mark.parametrize("method", METHODS)
def test_the_callback_sees_each_iteration_in_original_units(method):
    states = []
    keywords = {"method": method, "standardize": True, "tol": 1e-2}
    result = pf.solve(RAW, Y, prox="l2:0.1", callback=states.append, **keywords)
    assert [state.iteration for state in states] == list(range(1, result.iterations + 1))
    for state in (*states, result):
        assert state.objective == pytest.approx(ridge_objective(state, deviations=RAW.std(axis=0)), rel=1e-9)
    np.testing.assert_array_equal(result.x, pf.solve(RAW, Y, prox="l2:0.1", **keywords).x)


@pytest.mark.parametrize("method", METHODS)
def test_the_history_has_a_row_for_each_iteration(method):
    result = pf.solve(RAW, Y, prox="l2:0.1", method=method, tol=1e-2)
    history = result.history
    assert set(history) == COLUMNS
    assert {len(column) for column in history.values()} == {result.iterations}
    assert history["certificate"][-1] == result.certificate
    for name in ("iteration", "passes", "evaluations", "seconds"):
        assert (np.diff(history[name]) >= 0).all()
    assert 0 < history["seconds"][0] <= history["seconds"][-1] <= result.seconds


@pytest.mark.parametrize("method", METHODS)
def test_a_tolerance_of_zero_runs_the_whole_budget(method):
    assert unfinished("max-iter", RAW, Y, prox="l2:0.1", method=method, tol=0, max_iter=3).iterations == 3


@pytest.mark.parametrize("method", METHODS)
def test_a_callback_that_returns_true_stops_the_run(method):
    result = unfinished("interrupted", RAW, Y, prox="l2:0.1", method=method, tol=0, callback=lambda s: s.iteration == 2)
    assert result.iterations == 2
    assert result.objective == pytest.approx(ridge_objective(result))


@pytest.mark.parametrize("method", ["newton", "gradient", "lbfgs", "svrg"])
def test_a_start_is_in_original_units(method):
    keywords = {"prox": "l2:0.1", "method": method, "standardize": True}
    first = pf.solve(RAW, Y, tol=1e-12, **keywords)
    assert pf.solve(RAW, Y, x0=first, **keywords).iterations == 0
    np.testing.assert_allclose(pf.solve(RAW, Y, x0=first.x, **keywords).x, first.x, rtol=1e-4)
    start = np.arange(5.0)
    np.testing.assert_allclose(unfinished("max-iter", RAW, Y, x0=start, max_iter=0, **keywords).x, start)
    np.testing.assert_array_equal(start, np.arange(5.0))


def test_too_long_a_fixed_step_diverges_and_returns_the_best_point():
    result = unfinished("diverged", X, Y, prox="l2:0.1", step="fixed:100", momentum="none")
    assert result.objective == pytest.approx(ridge_objective(result, X))
    assert result.objective == pytest.approx(np.mean(Y**2) / 2)


def test_steps_with_a_finite_sum_stall():
    result = unfinished("stalled", X, Y, prox="l2:0.1", step="exponential-decay:length=0.01,rate=0.5")
    assert result.certificate > 0.1


def endless():
    features, labels = classification(2000, 100)
    return features @ np.random.default_rng(1).normal(size=(100, 100)) ** 3, labels, "logistic", "l1:1e-9"


@pytest.mark.parametrize("method", ["newton", "gradient", "svrg"])
@pytest.mark.parametrize("ending", ["max-time", "interrupted"])
def test_a_run_that_is_cut_short_returns_its_best_point_promptly(method, ending):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    problem, keywords = endless(), {"method": method, "tol": 0, "threads": 1}
    unfinished("max-iter", *problem, max_iter=30, **keywords)  # compiles
    alarm = threading.Timer(0.2, _thread.interrupt_main)

    def arm(state):
        if ending == "interrupted" and state.iteration and alarm.ident is None:
            alarm.start()

    started = time.thread_time()  # a busy machine does not add to it
    limit = 0.5 if ending == "max-time" else 60
    result = unfinished(ending, *problem, max_iter=10**9, max_time=limit, progress=arm, **keywords)
    assert time.thread_time() - started < 1.2
    scores = problem[0] @ result.x + result.intercept
    objective = np.logaddexp(0, -problem[1] * scores).mean() + 1e-9 * np.abs(result.x).sum()
    assert result.objective == pytest.approx(objective, rel=1e-10)
    assert (result.objective <= result.history["objective"][-1:] * (1 + 1e-12)).all()
