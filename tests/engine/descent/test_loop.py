"""The gradient loop's iterates against plain transcriptions, on a lasso with correlated columns."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import proxframe as pf
from support import classification, regression
from tracing import BETA, PERIOD, RESTARTS, rules, traced

X, Y = regression(40, 8)
X = X + 0.8 * X[:, [0]]
ALPHA, L = 0.01, np.linalg.norm(X, 2) ** 2 / len(X)


def f(x):
    return ((X @ x - Y) ** 2).mean() / 2


def objective(x):
    return f(x) + ALPHA * np.abs(x).sum()


def grad(x):
    return X.T @ (X @ x - Y) / len(X)


def step_from(v, t, anchor=None):
    w = (v if anchor is None else anchor) - t * grad(v)
    return np.sign(w) * np.maximum(np.abs(w) - t * ALPHA, 0)


def bound_holds(v, t):
    d = step_from(v, t) - v
    return f(v + d) <= f(v) + grad(v) @ d + d @ d / (2 * t)


def ours(step, *named, steps=25, prox=f"l1:{ALPHA}"):
    return traced(X, Y, prox=prox, step=step, mirror="euclidean", steps=steps, **rules(*named))


def fista(length, restart, steps, first=None):
    """`length(v, x, t)` chooses the step from the last one. With a `first`, a restart goes back to it."""
    x = v = np.zeros(X.shape[1])
    rho, age, t, points = 1.0, 0, first, []
    for _ in range(steps):
        t = length(v, x, t)
        new, age = step_from(v, t), age + 1
        rose, turned = objective(new) > objective(x), (new - v) @ (new - x) < 0
        fires = {"function": rose, "gradient": turned, "either": rose or turned, "periodic": age >= PERIOD}
        if fires.get(restart):
            rho, age, t = 1.0, 0, first or t
        following = (1 + np.sqrt(1 + 4 * rho**2)) / 2
        x, v, rho = new, new + (rho - 1) / following * (new - x), following
        points.append(x)
    return points


def plain(length, steps=25):
    """`length(k, x, previous, t)` chooses each step."""
    points, t = [np.zeros(X.shape[1])] * 2, None
    for k in range(steps):
        t = length(k, points[-1], points[-2], t)
        points.append(step_from(points[-1], t))
    return points[2:]


def shrunk(t, passes):
    return next(t / 2**i for i in itertools.count() if passes(t / 2**i))


def test_proximal_gradient():
    assert_allclose(ours(f"fixed:{1 / L}")[1], plain(lambda *_: 1 / L), atol=1e-12)


def test_heavy_ball():
    points = [np.zeros(X.shape[1])] * 2
    for _ in range(25):
        points.append(step_from(points[-1], 1 / L, points[-1] + BETA * (points[-1] - points[-2])))
    assert_allclose(ours(f"fixed:{1 / L}", "heavy-ball")[1], points[2:], atol=1e-12)


@pytest.mark.parametrize("restart", RESTARTS)
def test_fista_with_each_restart(restart):
    result, points = ours(f"fixed:{1 / L}", "nesterov", restart, steps=45)
    assert_allclose(points, fista(lambda *_: 1 / L, restart, 45), atol=1e-11)
    assert result.history["restarted"].any() == (restart != "none")


def test_nesterov_meets_its_bound():
    best = pf.solve(X, Y, prox=f"l1:{ALPHA}", intercept=False, tol=1e-12, step=f"fixed:{1 / L}", **rules())
    history = ours(f"fixed:{1 / L}", "nesterov", steps=300)[0].history
    assert (history["objective"] - best.objective <= 2 * L * (best.x @ best.x) / history["iteration"] ** 2).all()


@pytest.mark.parametrize("reset", [False, True])
def test_textbook_backtracking_and_the_reset_of_its_step(reset):
    expected = fista(lambda v, _, t: shrunk(t or 8.0, lambda t: bound_holds(v, t)), "periodic", 25, 8.0 * reset)
    result, points = ours("backtracking:8,grow=1", "nesterov", "periodic", reset)
    assert_allclose(points, expected, atol=1e-11)
    assert (np.diff(result.history["step"]) > 0).any() == reset


def test_a_quadratic_loss_takes_one_pass_a_trial_and_none_to_aim_again():
    result, points = ours("backtracking:0.1,grow=2", "nesterov", steps=30)
    x = previous = np.zeros(X.shape[1])
    rho, t, trials = 1.0, 0.05, []
    for k, point in enumerate(points):
        for trial in itertools.count(1):
            length = 4 * t / 2**trial
            following = (1 + np.sqrt(1 + 4 * rho**2 * t / length)) / 2 if k else 1.0
            if bound_holds(v := x + (rho - 1) / following * (x - previous), length):
                break
        previous, x, rho, t = x, step_from(v, length), following, length
        assert_allclose(point, x, atol=1e-10)
        trials.append(trial)
    assert max(trials[1:8]) > 1
    assert_allclose(np.diff(result.history["passes"])[:7], trials[1:8])


def test_monotone():
    result, points = ours("monotone")

    def length(k, x, _, t):
        return shrunk(1.1 * t, lambda t: objective(step_from(x, t)) < objective(x)) if k else result.history["step"][0]

    assert_allclose(points, plain(length), atol=1e-11)


def test_monotone_restarts_rather_than_rise():
    history = ours("monotone:grow=1", "nesterov", steps=40)[0].history
    assert (np.diff(history["objective"]) < 0).all()
    assert history["restarted"].any()


def test_armijo():
    result, points = ours("armijo")

    def passes(x, t):
        new = step_from(x, t)
        return objective(new) - objective(x) <= 1e-4 * (grad(x) @ (new - x) + ALPHA * (abs(new) - abs(x)).sum())

    first = result.history["step"][0]
    assert_allclose(
        points, plain(lambda k, x, _, t: shrunk(1.5 * t, lambda t: passes(x, t)) if k else first), atol=1e-11
    )


@pytest.mark.parametrize("variant", ["long", "short", "alternate"])
def test_barzilai_borwein(variant):
    result, points = ours(f"bb:variant={variant},guard=false", steps=12)

    def length(k, x, previous, _):
        s, r = x - previous, grad(x) - grad(previous)
        if k == 0:
            return result.history["step"][0]
        return s @ s / (s @ r) if variant == "long" or (variant == "alternate" and k % 2) else s @ r / (r @ r)

    assert_allclose(points, plain(length, 12), atol=1e-9)


def test_bare_polyak():
    optimum = pf.solve(X, Y, prox=f"l1:{ALPHA}", intercept=False, step=f"fixed:{1 / L}", **rules()).objective

    def length(k, x, *_):
        least = np.where(x == 0, np.maximum(abs(grad(x)) - ALPHA, 0), grad(x) + ALPHA * np.sign(x))
        return (objective(x) - optimum) / (least @ least)

    assert_allclose(ours(f"polyak:{optimum},guard=false", steps=12)[1], plain(length, 12), atol=1e-9)


def test_adaptive():
    result, points = ours("adaptive")
    ratios = [np.inf]

    def length(k, x, previous, t):
        if k == 0:
            return result.history["step"][0]
        local = np.linalg.norm(x - previous) / (2 * np.linalg.norm(grad(x) - grad(previous)))
        ratios.append(min(np.sqrt(1 + ratios[-1]) * t, local) / t)
        return ratios[-1] * t

    assert_allclose(points, plain(length), atol=1e-10)


@pytest.mark.parametrize(
    ("step", "factor"),
    [
        ("exponential-decay:rate=0.1", lambda k: np.exp(-0.1 * k)),
        ("inverse-decay:rate=0.1", lambda k: 1 / (1 + 0.1 * k)),
        ("sqrt-decay", lambda k: 1 / np.sqrt(k + 1)),
    ],
)
def test_decays(step, factor):
    result, points = ours(step)
    first = result.history["step"][0]
    assert 0.9 / L < first <= 1 / L
    assert_allclose(points, plain(lambda k, *_: first * factor(k)), atol=1e-12)


def test_exact_search_is_the_closed_form_and_reads_the_data_twice():
    result, points = ours("exact", steps=10, prox="l2:0.1")
    hessian = X.T @ X / len(X) + 0.1 * np.eye(X.shape[1])
    x = np.zeros(X.shape[1])
    for point in points:
        g = grad(x) + 0.1 * x
        x = x - (g @ g) / (g @ hessian @ g) * g
        assert_allclose(point, x, atol=1e-9)
    assert np.diff(result.history["passes"]).min() == 2


@pytest.mark.parametrize("first", [1e-12, 1.0, 1e12])
@pytest.mark.parametrize("rule", ["wolfe:{},sigma=0.3", "wolfe:{},sigma=0.1,strong=true", "exact:{}"])
def test_line_searches_meet_wolfes_conditions(rule, first):
    A, y = classification()
    result, points = traced(A, y, "logistic", "l2:0.01", step=rule.format(first), steps=6)

    def both(x):
        margins = y * (A @ x)
        return np.logaddexp(0, -margins).mean() + 0.005 * x @ x, 0.01 * x - A.T @ (y / (1 + np.exp(margins))) / len(y)

    for x, new, t in zip([0 * points[0], *points], points, result.history["step"], strict=False):
        (value, g), (after, g_after) = both(x), both(new)
        assert_allclose(new, x - t * g, atol=1e-12)
        assert after <= value - 1e-4 * t * g @ g
        flatness = g_after @ g / (g @ g)
        assert flatness <= 0.3
        assert abs(flatness) <= (1e-6 if "exact" in rule else 0.1 if "strong" in rule else np.inf)


def test_anderson_never_loses_to_the_plain_step_and_solves_a_quadratic_in_few():
    result, points = ours("fixed", "anderson", steps=12)
    for x, new, t in zip(points, points[1:], result.history["step"][1:], strict=False):
        assert objective(new) <= objective(step_from(x, t)) + 1e-15
    assert_allclose(ours("fixed", "anderson", steps=12, prox="l1:0")[1][-1], np.linalg.lstsq(X, Y)[0], atol=1e-5)
