from dataclasses import dataclass

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize

import proxframe as pf
from proxframe.contracts import Mirror
from support import data_file, regression
from tracing import PERIOD, rules, traced

X, _ = regression()
Y = X @ [1.2, 0.3, 0.2, 0.4, 0.5] + 0.1 * np.random.default_rng(1).normal(size=len(X))


def f(x):
    return ((X @ x - Y) ** 2).mean() / 2


def grad(x):
    return X.T @ (X @ x - Y) / len(X)


def normalised(x):
    return x / x.sum()


def burg_on_simplex(x, g):
    a = 1 / x + g
    return 1 / (a + brentq(lambda level: (1 / (a + level)).sum() - 1, 1e-9 - a.min(), 1e3, xtol=1e-15))


def link(x, p):
    return np.sign(x) * abs(x) ** (p - 1) * np.linalg.norm(x, p) ** (2 - p) if x.any() else x


def p_norm_lasso(x, g, threshold):
    dual = link(x, 1.5) - g
    return link(np.sign(dual) * np.maximum(abs(dual) - threshold, 0), 3)


BOX = "box:0.25,upper=1"
# The start, and the step from x with g = t * gradient.
PAIRS = {
    ("entropy", "simplex"): (0.2, lambda x, g, t: normalised(x * np.exp(-g))),
    ("entropy", "non-negative"): (1.0, lambda x, g, t: x * np.exp(-g)),
    ("entropy", BOX): (1.0, lambda x, g, t: np.clip(x * np.exp(-g), 0.25, 1)),
    ("entropy", "l1:0.1"): (1.0, lambda x, g, t: x * np.exp(-g - 0.1 * t)),
    ("burg", "simplex"): (0.2, lambda x, g, t: burg_on_simplex(x, g)),
    ("burg", "non-negative"): (1.0, lambda x, g, t: 1 / (1 / x + g)),
    ("burg", BOX): (1.0, lambda x, g, t: 1 / np.clip(1 / x + g, 1, 4)),
    ("p-norm", "none"): (0.0, lambda x, g, t: p_norm_lasso(x, g, 0)),
    ("p-norm", "l1:0.1"): (0.0, lambda x, g, t: p_norm_lasso(x, g, 0.1 * t)),
}


@pytest.mark.parametrize("momentum", ["none", "nesterov"])
@pytest.mark.parametrize(("mirror", "prox"), PAIRS)
def test_iterates_are_the_three_sequence_form(mirror, prox, momentum):
    result, points = traced(X, Y, prox=prox, mirror=mirror, steps=12, **rules(momentum))
    start, step = PAIRS[mirror, prox]
    x = z = np.full(5, start)
    rho, lengths = 1.0, result.history["step"]
    for k, (t, point) in enumerate(zip(lengths, points, strict=True)):
        if k and momentum == "nesterov":
            rho = (1 + np.sqrt(1 + 4 * rho**2 * lengths[k - 1] / t)) / 2
        z = step(z, t * rho * grad(x + (z - x) / rho), t * rho)
        x = x + (z - x) / rho
        assert_allclose(point, x, atol=1e-10)


@pytest.mark.parametrize(("mirror", "prox"), PAIRS)
def test_each_pair_reaches_the_optimum_with_an_intercept(mirror, prox):
    bounds = [(0.25, 1) if prox == BOX else (0, None)] * 5 + [(None, None)]
    reference = minimize(
        lambda w: ((X @ w[:5] + w[5] - Y - 3) ** 2).mean() / 2 + 0.1 * ("l1" in prox) * w[:5].sum(),
        np.ones(6),
        method="SLSQP",
        bounds=bounds,
        constraints=[{"type": "eq", "fun": lambda w: w[:5].sum() - 1}] * (prox == "simplex"),
        tol=1e-14,
    )
    result = pf.solve(X, Y + 3, prox=prox, mirror=mirror, **rules("nesterov", "gradient"))
    assert result.objective == pytest.approx(reference.fun, rel=1e-6)


@pytest.mark.parametrize(("total", "from_z"), [(1.0, True), (2.5, False)])
def test_a_restart_goes_on_from_the_lower_of_x_and_z(total, from_z):
    keywords = rules("nesterov", "periodic")
    result, points = traced(X, Y, prox=f"simplex:{total}", mirror="entropy", steps=2 * PERIOD, **keywords)
    x = z = np.full(5, total / 5)
    rho, lengths, led = 1.0, result.history["step"], set()
    for k, (t, point) in enumerate(zip(lengths, points, strict=True)):
        if k and result.history["restarted"][k - 1]:
            led.add(f(z) < f(x))
            z, rho = min(x, z, key=f), 1.0
        elif k:
            rho = (1 + np.sqrt(1 + 4 * rho**2 * lengths[k - 1] / t)) / 2
        z = total * normalised(z * np.exp(-t * rho * grad(x + (z - x) / rho)))
        x = x + (z - x) / rho
        assert_allclose(point, x, atol=1e-10)
    assert led == {from_z}


def test_backtracking_meets_the_bregman_bound():
    result, points = traced(X, Y, prox="simplex", mirror="entropy", steps=15, **rules())
    for x, new, t in zip(points, points[1:], result.history["step"][1:], strict=False):
        assert f(new) <= f(x) + grad(x) @ (new - x) + new @ np.log(new / x) / t + 1e-14


def test_a_positive_mirror_reports_the_bound_that_it_adds():
    result = pf.solve(X, -Y, prox="l1:0.1", mirror="entropy", **rules("nesterov", "gradient"))
    assert "lower=0" in result.parts["prox"]
    assert 0 < result.x.min() <= result.x.max() < 1e-4


@pytest.mark.parametrize("keywords", [{"mirror": "entropy"}, {"mirror": "euclidean"}])
def test_the_best_constant_portfolio(keywords):
    ratios = np.loadtxt(data_file("nyse_o.csv.bz2"), delimiter=",")
    result = pf.solve(ratios, None, "portfolio", "simplex", **keywords, **rules("nesterov", "gradient"))
    assert np.exp(-len(ratios) * result.objective) == pytest.approx(250.60, abs=0.005)


def test_a_run_starts_away_from_zero_where_the_loss_is_infinite_there():
    # -log(r x) + 2 x^2 is least at x = 1/2.
    result = pf.solve(np.array([[1.1], [0.9], [1.0]]), None, "portfolio", "l2:4", tol=1e-12)
    assert result.x == pytest.approx([0.5], rel=1e-5)


def test_a_loss_with_no_minimum_asks_for_its_prox():
    with pytest.raises(pf.SpecError, match=r"'portfolio' has no minimum .* use prox 'simplex'"):
        pf.solve(np.abs(X), None, "portfolio")


@pytest.mark.parametrize("step", ["bb", "polyak"])
def test_bold_rules_do_not_lose_a_weight_at_a_vertex(step):
    result = pf.solve(*regression(), prox="simplex", mirror="entropy", step=step)
    assert result.certificate_kind == "gap"
    assert result.objective == pytest.approx(0.8513468656, rel=1e-6)


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_long_secant_step_does_not_end_on_the_wrong_vertex(seed):
    X, y = regression(features=12, seed=seed)
    result = pf.solve(X, y, prox="simplex", mirror="entropy", step="bb")
    assert result.objective == pytest.approx(pf.solve(X, y, prox="simplex").objective, rel=2e-6)


def test_a_start_must_lie_in_the_domain_and_is_then_projected():
    keywords = {"prox": "simplex", "mirror": "entropy", **rules()}
    with pytest.raises(pf.InputError, match=r"outside the domain.*entry 1"):
        pf.solve(X, Y, x0=[1, 0, 1, 1, 1], **keywords)
    assert_allclose(traced(X, Y, x0=np.arange(1.0, 6), steps=0, **keywords)[0].x, np.arange(1, 6) / 15)


@dataclass(frozen=True)
class Cosh(Mirror):
    @njit
    def value(self, x):
        total = 0.0
        for j in range(x.size):
            total += np.cosh(x[j])
        return total

    @njit
    def to_dual(self, x, out):
        for j in range(x.size):
            out[j] = np.sinh(x[j])

    @njit
    def to_primal(self, dual, out):
        for j in range(dual.size):
            out[j] = np.arcsinh(dual[j])


def test_a_strangers_mirror_needs_three_kernels():
    assert_allclose(pf.solve(X, Y, mirror=Cosh(), intercept=False).x, np.linalg.lstsq(X, Y)[0], atol=1e-3)
