"""Each built-in prox, against CVXPY where it is convex and against brute force where it is not."""

import itertools
from statistics import NormalDist

import numpy as np
import pytest

from proxframe import solve
from proxframe.errors import SpecError
from proxframe.registry import catalogue, plugin
from support import regression

cp = pytest.importorskip("cvxpy")

N = 16
RNG = np.random.default_rng(0)
W, NORMAL, MATRIX = RNG.uniform(0.5, 2, N), RNG.normal(size=N), RNG.normal(size=(3, N))
LABELS = RNG.permutation(np.arange(N) % 3)
BH = np.array([NormalDist().inv_cdf(1 - 0.1 * i / (2 * N)) for i in range(1, N + 1)])


def as_matrix(x, rows):
    return cp.reshape(x, (rows, N // rows), order="C")


def groups(x):
    return sum(cp.norm(x[np.flatnonzero(label == LABELS)]) for label in range(3))


def runs(x, width):
    return sum(cp.norm(x[start : start + width]) for start in range(0, N, width))


def sorted_l1(x, weights):
    return sum(drop * cp.sum_largest(cp.abs(x), k + 1) for k, drop in enumerate(-np.diff(weights, append=0)))


# A spec, its array parameters, and g as CVXPY's cost and constraints.
CONVEX = [
    ("none", {}, lambda x: (0, [])),
    ("l1:0.7", {"weights": W}, lambda x: (0.7 * W @ cp.abs(x), [])),
    ("l2:0.7", {}, lambda x: (0.35 * cp.sum_squares(x), [])),
    ("elastic-net:0.8,l1_ratio=0.25", {}, lambda x: (0.2 * cp.norm1(x) + 0.3 * cp.sum_squares(x), [])),
    ("box:lower=-0.5,upper=1", {}, lambda x: (0, [x >= -0.5, x <= 1])),
    ("non-negative", {}, lambda x: (0, [x >= 0])),
    ("simplex:2", {}, lambda x: (0, [x >= 0, cp.sum(x) == 2])),
    ("group-lasso:2", {"groups": LABELS}, lambda x: (2 * groups(x), [])),
    ("l21:1.5,groups=3", {}, lambda x: (1.5 * runs(x, 3), [])),
    ("sparse-group-lasso:2,l1_ratio=0.25,groups=5", {}, lambda x: (0.5 * cp.norm1(x) + 1.5 * runs(x, 5), [])),
    ("l2-norm:2", {}, lambda x: (2 * cp.norm(x), [])),
    ("linf-norm:3", {}, lambda x: (3 * cp.norm_inf(x), [])),
    ("slope:0.4", {}, lambda x: (0.4 * sorted_l1(x, BH), [])),
    ("total-variation:0.6", {}, lambda x: (0.6 * cp.tv(x), [])),
    ("fused-lasso:0.8,l1_ratio=0.25", {}, lambda x: (0.2 * cp.norm1(x) + 0.6 * cp.tv(x), [])),
    ("nuclear-norm:2,rows=2", {}, lambda x: (2 * cp.normNuc(as_matrix(x, 2)), [])),
    ("nuclear-norm:2,rows=8", {}, lambda x: (2 * cp.normNuc(as_matrix(x, 8)), [])),
    ("psd-cone", {}, lambda x: (0, [as_matrix(x, 4) == cp.Variable((4, 4), PSD=True)])),
    ("l1-ball:3", {}, lambda x: (0, [cp.norm1(x) <= 3])),
    ("l2-ball:2", {}, lambda x: (0, [cp.norm(x) <= 2])),
    ("half-space:-1", {"normal": NORMAL}, lambda x: (0, [NORMAL @ x <= -1])),
    ("affine:1", {"matrix": MATRIX[[0, 1, 2, 0]]}, lambda x: (0, [MATRIX @ x == 1])),
    ("affine:2", {}, lambda x: (0, [cp.sum(x) == 2])),
]
convex = pytest.mark.parametrize(("spec", "arrays", "model"), CONVEX, ids=[case[0] for case in CONVEX])
CONCAVE = {
    "mcp:0.8,gamma=2": lambda t: np.where(t < 1.6, 0.8 * t - t * t / 4, 0.64),
    "scad:0.8,gamma=3": lambda t: np.select([t < 0.8, t < 2.4], [0.8 * t, (4.8 * t - t * t - 0.64) / 4], 1.28),
    "log-sum:0.8,epsilon=0.5": lambda t: 0.8 * np.log1p(2 * t),
    "l0:0.8": lambda t: 0.8 * (t > 0),
    "l-half:0.8": lambda t: 0.8 * np.sqrt(t),
}


def applied(prox, x, step=1.0):
    x = np.array(x, float)
    prox.prox(x, step)
    return x


def test_every_prox_has_a_reference():
    covered = {spec.partition(":")[0] for spec in [*(case[0] for case in CONVEX), *CONCAVE, "top-k"]}
    entries = catalogue().entries("prox")
    assert covered == {entry.plugin.name for entry in entries if entry.origin == "proxframe"}


@convex
def test_unbound_prox_and_value_match_cvxpy(spec, arrays, model):
    prox, x, rng = plugin(spec, "prox", **arrays), cp.Variable(N), np.random.default_rng(1)
    cost, constraints = model(x)
    for step in (1e-4, 0.3, 1.0, 30.0):
        point = 2 * rng.normal(size=N)
        best = cp.Problem(cp.Minimize(step * cost + cp.sum_squares(x - point) / 2), constraints).solve("CLARABEL")
        ours = applied(prox, point, step)
        assert step * prox.value(ours) + np.sum((ours - point) ** 2) / 2 == pytest.approx(best, rel=1e-6, abs=1e-7)
        np.testing.assert_allclose(ours, x.value, atol=2e-3)
        np.testing.assert_allclose(applied(prox.bind((N, 1)), point, step), ours, atol=1e-14)


@convex
def test_a_prox_lands_where_the_value_is_finite(spec, arrays, model):
    prox, rng = plugin(spec, "prox", **arrays), np.random.default_rng(2)
    for scale, point in itertools.product((0, 1e-12, 1, 1e12, -1e12), (rng.normal(size=N), NORMAL, np.ones(N))):
        assert np.isfinite(prox.value(applied(prox, scale * point)))
    assert applied(prox, np.full(N, np.nan)).shape == (N,)  # it returns: a diverging run must not hang


@convex
def test_conjugate_meets_fenchel_young_at_a_prox(spec, arrays, model):
    prox = plugin(spec, "prox", **arrays).bind((N, 1))
    if prox.separable or not prox.has_conjugate:
        return
    for seed in range(20):
        point = 3 * np.random.default_rng(seed).normal(size=N)
        x = applied(prox, point)
        v = point - x
        assert prox.value(x) + prox.conjugate(v) == pytest.approx(v @ x, abs=1e-10)
        # v is a subgradient of a norm away from zero, so it lies on the edge of the dual ball.
        assert prox.dual_norm(v) == pytest.approx(float(prox.value(x) > 0), abs=1e-12)
        if prox.has_subgradient:
            prox.subgradient(x, v)
            np.testing.assert_allclose(v, point - x, atol=1e-12)


@pytest.mark.parametrize("spec", CONCAVE)
def test_concave_prox_is_the_global_minimiser(spec):
    prox, cost, grid = plugin(spec, "prox"), CONCAVE[spec], np.linspace(0, 8, 8001)
    points = np.linspace(-8, 8, 161)
    assert not prox.convex
    assert prox.value(points) == pytest.approx(cost(abs(points)).sum())
    for step in (1e-3, 0.5, 1.99, 2.0, 2.01, 3.0, 7.0, 50.0):
        ours = applied(prox, points, step)
        brute = (step * cost(grid) + (grid - abs(points)[:, None]) ** 2 / 2).min(axis=1)
        assert (step * cost(abs(ours)) + (ours - points) ** 2 / 2 <= brute + 1e-12).all()
        slopes = (points - ours) / step
        prox.subgradient(ours, slopes)
        np.testing.assert_allclose(slopes[ours != 0], ((points - ours) / step)[ours != 0], atol=1e-10)


def awkward_vectors():
    rng = np.random.default_rng(3)
    for n in (1, 2, 7, 9, 33, 1000):
        yield from (rng.normal(size=n), rng.integers(-2, 3, n), np.ones(n), np.zeros(n), np.arange(n) / n)
        yield from (1.5 ** -np.arange(n), rng.standard_cauchy(n), 1 - 0.9 ** np.arange(n))


def test_top_k_keeps_the_largest_and_breaks_ties_by_place():
    for x, k in itertools.product(awkward_vectors(), (1, 3, 500, 2000)):
        expected, kept = np.zeros(x.size), np.argsort(-abs(x), kind="stable")[:k]
        expected[kept] = x[kept]
        np.testing.assert_array_equal(applied(plugin(f"top-k:{k}"), x), expected)


def test_simplex_matches_the_sorting_formula():
    for x, total in itertools.product(awkward_vectors(), (0.01, 1, 300)):
        level = ((np.sort(x)[::-1].cumsum() - total) / np.arange(1, x.size + 1)).max()
        np.testing.assert_allclose(applied(plugin(f"simplex:{total}"), x), np.maximum(x - level, 0), atol=1e-10)


def test_slope_matches_isotonic_regression_on_all_entries():
    from scipy.optimize import isotonic_regression

    for x, alpha in itertools.product(awkward_vectors(), (0.01, 0.5, 2)):
        weights, order, expected = np.linspace(2, 0.1, x.size), np.argsort(-abs(x)), np.zeros(x.size)
        expected[order] = isotonic_regression(abs(x)[order] - alpha * weights, increasing=False).x.clip(0)
        prox = plugin("slope", alpha=alpha, weights=weights)
        np.testing.assert_allclose(applied(prox, x), np.sign(x) * expected, atol=1e-10)
        assert prox.dual_norm(1.0 * x) == pytest.approx((abs(x)[order].cumsum() / weights.cumsum()).max() / alpha)


@pytest.mark.parametrize("q", [1e-9, 0.1, 0.999])
def test_slope_default_weights_are_normal_quantiles(q):
    from scipy.stats import norm

    for n in (1, 2, 5000):
        expected = norm.isf(q * np.arange(1, n + 1) / (2 * n))
        np.testing.assert_allclose(plugin("slope", q=q).bind((n, 1)).sequence, expected, rtol=1e-11)


def test_total_variation_meets_its_optimality_conditions():
    for x, alpha in itertools.product(awkward_vectors(), (1e-3, 0.5, 20, 1e30)):
        ours = applied(plugin("total-variation", alpha=alpha), x)
        dual, jumps = np.cumsum(ours - x), np.diff(ours)
        assert abs(dual[-1]) < 1e-8
        assert (abs(dual) <= alpha + 1e-8).all()
        np.testing.assert_allclose(dual[:-1][abs(jumps) > 1e-9], alpha * np.sign(jumps[abs(jumps) > 1e-9]), atol=1e-8)


def test_a_matrix_is_taken_by_rows_or_down_its_columns():
    x = np.random.default_rng(4).normal(size=(8, 2))
    rows = applied(plugin("l21:1").bind(x.shape), x.ravel()).reshape(x.shape)
    np.testing.assert_allclose(rows, x * np.maximum(1 - 1 / np.linalg.norm(x, axis=1, keepdims=True), 0))
    fused = plugin("fused-lasso:0.5")
    columns = applied(fused.bind(x.shape), x.ravel()).reshape(x.shape)
    np.testing.assert_allclose(columns.T, [applied(fused, column) for column in x.T])
    assert plugin("nuclear-norm:1,rows=8").value(x.ravel()) == pytest.approx(np.linalg.norm(x, "nuc"))


@pytest.mark.parametrize(
    ("spec", "arrays"),
    [case[:2] for case in CONVEX if case[1] or "rows" in case[0] or case[0] == "psd-cone"]
    + [("slope", {"weights": BH})],
)
def test_an_x_that_does_not_fit_is_refused(spec, arrays):
    prox = plugin(spec, "prox", **arrays)
    with pytest.raises(SpecError):
        applied(prox, np.ones(N + 1))
    with pytest.raises(SpecError):
        prox.bind((N + 1, 1))


@pytest.mark.parametrize(
    ("spec", "arrays", "message"),
    [
        ("slope", {"weights": [1, 2]}, "never rises"),
        ("half-space", {"normal": [0, 0]}, "all zeros"),
        ("affine", {"matrix": [[1, 1], [2, 2]], "target": [1, 1]}, "no x satisfies"),
        ("affine", {"matrix": [[1, 1]], "target": [1, 1]}, "shape"),
        ("l21:groups=0", {}, "at least 1"),
    ],
)
def test_bad_parameters_are_named(spec, arrays, message):
    with pytest.raises(SpecError, match=message):
        plugin(spec, "prox", **arrays)


# Each fit compiles a loop, so one prox stands for each way in which a fit is solved or certified.
FITTED = [case for case in CONVEX if case[0].startswith(("sparse-group", "slope", "total-variation", "l1-ball"))]


@pytest.mark.parametrize(("spec", "arrays", "model"), FITTED, ids=[case[0] for case in FITTED])
def test_a_fit_matches_cvxpy(spec, arrays, model):
    X, y = regression(40, N)
    x, intercept = cp.Variable(N), cp.Variable()
    cost, constraints = model(x)
    best = cp.Problem(cp.Minimize(cp.sum_squares(X @ x + intercept - y) / 80 + cost), constraints).solve("CLARABEL")
    assert solve(X, y, prox=plugin(spec, "prox", **arrays)).objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("spec", ["mcp:0.8", "l-half:0.8", "top-k:3"])
def test_a_non_convex_fit_reports_stationarity(spec):
    X, y = regression()
    y = 5 * y
    result = solve(X, y, prox=spec)
    assert result.certificate_kind == "stationarity"
    assert result.x[0] > 1
    slopes = X.T @ (X @ result.x + result.intercept - y) / len(y)
    np.testing.assert_allclose(applied(plugin(spec, "prox"), result.x - 0.1 * slopes, 0.1), result.x, atol=1e-4)
