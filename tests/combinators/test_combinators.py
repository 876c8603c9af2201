import pickle

import numpy as np
import pytest

import proxframe as pf
from proxframe.combinators import blocks, scale, shift
from support import regression

cp = pytest.importorskip("cvxpy")

X, Y = regression(40, 6)
BY = np.array([0.1, -0.7, 1 / 3, 0.3, 0.45, 2.2])

# The prox, g for CVXPY, and whether it is separable and block-separable.
CASES = {
    "shifted l1": (shift("l1:0.3", BY), lambda x: (0.3 * cp.norm1(x - BY), []), True, False),
    "scaled and shifted box": (
        shift(scale("box:lower=-0.3,upper=0.7", stretch=-3), BY),
        lambda x: (0, [-3 * (x - BY) >= -0.3, -3 * (x - BY) <= 0.7]),
        True,
        False,
    ),
    "shifted groups": (
        shift("group-lasso:0.5,groups=3", BY),
        lambda x: (0.5 * (cp.norm((x - BY)[:3]) + cp.norm((x - BY)[3:])), []),
        False,
        True,
    ),
    "shifted simplex": (shift("simplex", BY), lambda x: (0, [x >= BY, cp.sum(x - BY) == 1]), False, False),
    "scaled norm": (scale("l2-norm:0.1", 2, 3), lambda x: (0.6 * cp.norm(x), []), False, False),
    "separable blocks": (
        blocks(("l1:0.3", [4, 0]), ("l2:2", slice(1, 3))),
        lambda x: (0.3 * cp.norm1(x[[0, 4]]) + cp.sum_squares(x[1:3]), []),
        True,
        False,
    ),
    "mixed blocks": (
        blocks(("fused-lasso:0.4", [5, 0, 2]), ("l1:0.3", [1, 4])),
        lambda x: (0.2 * (cp.tv(x[[5, 0, 2]]) + cp.norm1(x[[5, 0, 2]])) + 0.3 * cp.norm1(x[[1, 4]]), []),
        False,
        True,
    ),
}


def optimum(model):
    x, intercept = cp.Variable(6), cp.Variable()
    cost, constraints = model(x)
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ x + intercept - Y) / 80 + cost), constraints).solve("CLARABEL")


@pytest.mark.parametrize("case", ["shifted l1", "shifted simplex", "separable blocks", "mixed blocks"])
def test_a_fit_matches_cvxpy_with_a_gap(case):
    prox, model, *_ = CASES[case]
    result = pf.solve(X, Y, prox=pickle.loads(pickle.dumps(prox)))
    assert result.objective == pytest.approx(optimum(model), rel=1e-6)
    assert result.certificate_kind == "gap"


@pytest.mark.parametrize("method", ["gradient", "newton", "saga", "primal-dual"])
def test_a_shifted_l1_runs_under_each_method(method):
    prox, model, *_ = CASES["shifted l1"]
    result = pf.solve(X, Y, prox=prox, method=method)
    assert result.objective == pytest.approx(optimum(model), rel=1e-6)
    assert (result.x == BY).any()


@pytest.mark.parametrize("case", CASES)
def test_a_prox_lands_where_the_value_is_finite_and_gives_a_subgradient(case):
    prox = CASES[case][0].bind((6, 1))
    for point in 3 * np.random.default_rng(0).normal(size=(50, 6)):
        x = point.copy()
        prox.prox(x, 1.0)
        slopes = point - x
        prox.subgradient(x, slopes)
        assert np.isfinite(prox.value(x))
        np.testing.assert_allclose(slopes, point - x, atol=1e-12)


@pytest.mark.parametrize("case", CASES)
def test_a_direct_call_matches_cvxpy(case):
    (prox, model, *traits), x = CASES[case], cp.Variable(6)
    cost, constraints = model(x)
    size = 5 if case == "separable blocks" else 6  # no block names the last feature
    cp.Problem(cp.Minimize(0.7 * cost + cp.sum_squares(x - X[0]) / 2), constraints).solve("CLARABEL")
    point = X[0, :size].copy()
    prox.prox(point, 0.7)
    np.testing.assert_allclose(point, x.value[:size], atol=1e-4)
    assert [prox.separable, prox.block_separable] == traits


def test_block_kernels_agree_with_the_whole_prox():
    prox = shift(blocks(("simplex", [3, 1, 5]), ("group-lasso:0.5,groups=2", [0, 2, 4])), BY).bind((6, 1))
    point = np.random.default_rng(1).normal(size=6)
    whole, value, conjugate, norm = point.copy(), 0, 0, 0
    prox.prox(whole, 0.7)
    for b, members in enumerate(np.split(prox.members, prox.starts[1:-1])):
        block, slopes = point[members], (point - whole)[members] / 0.7
        prox.block_prox(block, 0.7, b)
        prox.block_subgradient(block, slopes, b)
        np.testing.assert_allclose(block, whole[members])
        value, conjugate = value + prox.block_value(block, b), conjugate + prox.block_conjugate(slopes, b)
        norm = max(norm, prox.block_dual_norm(slopes, b))
    assert value == pytest.approx(prox.value(whole))
    assert value + conjugate == pytest.approx(whole @ (point - whole) / 0.7)
    assert norm == pytest.approx(1)


def test_traits_pass_through():
    assert not shift("mcp", 1).convex
    assert not blocks(("l1", [0]), ("l0", [1])).convex
    assert blocks(("l2", [0]), (scale("l2", 2), [1])).smooth
    assert scale("slope", 2).sparsifying
    assert not shift("slope", 1).sparsifying
    assert not shift("total-variation", 1).has_conjugate
    np.testing.assert_array_equal(blocks(("l2", [2]), (scale("l2", 2, 3), [0])).strong_convexity, [18, 0, 1])


def test_standardizing_keeps_a_shift_in_the_original_units():
    result = pf.solve(X * [1, 10, 100, 1, 1, 1], Y, prox=shift("l1:1000", BY), standardize=True)
    np.testing.assert_allclose(result.x, BY)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: blocks(("l1", [0, 1]), ("l2", [1])), "feature 1 is named twice"),
        (lambda: blocks(("l1", [-1])), "indices from 0"),
        (lambda: blocks("l1"), "pairs"),
        (lambda: scale("l1", stretch=0), "must not be zero"),
        (lambda: scale("l1", -1), "alpha"),
        (lambda: pf.solve(X, Y, prox=blocks(("l1", [6]))), "does not have"),
        (lambda: pf.solve(X, Y, prox=shift("l1", [1, 2])), "2 entries for 6 features"),
        (lambda: CASES["shifted l1"][0].prox(np.ones(7), 1.0), "size"),
        (lambda: CASES["mixed blocks"][0].prox(np.ones(3), 1.0), "size"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(pf.SpecError, match=message):
        build()
