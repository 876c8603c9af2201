"""Each smooth built-in loss against its formula, and whole fits against CVXPY."""

from dataclasses import dataclass

import numpy as np
import pytest
from numba import njit
from scipy import special

import proxframe as pf
from proxframe.contracts import JointLoss, Labels, RowLoss

cp = pytest.importorskip("cvxpy")

ROWS, FEATURES, OUTPUTS = 40, 4, 3
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, FEATURES))
SIGNAL = X @ [1, -0.5, 0, 0.2]
WEIGHTS = RNG.integers(0, 3, ROWS).astype(float)
SHARES = WEIGHTS / WEIGHTS.sum()
REAL, SIGNS = SIGNAL + RNG.standard_t(2, ROWS), np.sign(SIGNAL + RNG.logistic(size=ROWS))
COUNTS, AMOUNTS = RNG.poisson(np.exp(SIGNAL)).astype(float), RNG.gamma(2, np.exp(SIGNAL))
CLASSES = np.argmax(X[:, :OUTPUTS] + RNG.gumbel(size=(ROWS, OUTPUTS)), axis=1)
VECTORS = X[:, :OUTPUTS] + RNG.normal(size=(ROWS, OUTPUTS))
SURVIVAL = np.column_stack([np.ceil(3 * RNG.exponential(np.exp(-SIGNAL))), RNG.random(ROWS) < 0.7])


def shortfall(z):
    return cp.pos(1 - cp.multiply(SIGNS, z))


def cox(z, efron):
    times, total = SURVIVAL[:, 0], 0
    for time in np.unique(times):
        tied = (times == time) & (SURVIVAL[:, 1] == 1) & (WEIGHTS > 0)
        for rank, i in enumerate(np.flatnonzero(tied)):
            copies = WEIGHTS * (times >= time) * (1 - efron * tied * rank / tied.sum())
            risk = cp.log_sum_exp(z[copies > 0] + np.log(copies[copies > 0]))
            total += (SHARES[tied].mean() if efron else SHARES[i]) * risk - SHARES[i] * z[i]
    return total


# A spec, y, and each row's loss (or their weighted sum) for CVXPY.
LOSSES = [
    ("squared", REAL, lambda z: cp.square(z - REAL) / 2),
    ("logistic", SIGNS, lambda z: cp.logistic(-cp.multiply(SIGNS, z))),
    ("huber:0.7", REAL, lambda z: cp.huber(z - REAL, 0.7) / 2),
    ("squared-hinge", SIGNS, lambda z: cp.square(shortfall(z))),
    ("smoothed-hinge:0.5", SIGNS, lambda z: cp.huber(shortfall(z), 0.5)),
    ("poisson", COUNTS, lambda z: cp.exp(z) - cp.multiply(COUNTS, z)),
    ("gamma", AMOUNTS, lambda z: z + cp.multiply(AMOUNTS, cp.exp(-z))),
    ("tweedie:1.2", COUNTS, lambda z: cp.exp(0.8 * z) / 0.8 + cp.multiply(COUNTS, cp.exp(-0.2 * z)) / 0.2),
    ("tweedie:1", COUNTS, lambda z: cp.exp(z) - cp.multiply(COUNTS, z)),
    ("tweedie:2", AMOUNTS, lambda z: z + cp.multiply(AMOUNTS, cp.exp(-z))),
    ("multinomial", CLASSES, lambda z: cp.log_sum_exp(z, axis=1) - z[np.arange(ROWS), CLASSES]),
    ("multitask", VECTORS, lambda z: cp.sum(cp.square(z - VECTORS), axis=1) / 2),
    ("cox", SURVIVAL, lambda z: cox(z, False)),
    ("cox:efron", SURVIVAL, lambda z: cox(z, True)),
]


def bound(spec, y, weights=SHARES):
    """The loss, its labels, and the shape of its scores."""
    loss = pf.plugin(spec, "loss")
    targets = np.eye(OUTPUTS)[y].T if loss.target == "classes" else np.atleast_2d(y.T)
    labels = Labels(targets=np.ascontiguousarray(targets, float), weights=weights)
    return loss.bind(labels), labels, (OUTPUTS if loss.target in ("classes", "vector") else 1, len(y))


def gradient(loss, labels, z):
    out = np.empty_like(z)
    return loss.block_gradient(labels, z, out, 0, z.shape[1]), out


def hessian(loss, labels, z):
    """The diagonal that the loss reports, and the whole matrix from its products."""
    diagonal, columns = np.empty_like(z), np.eye(z.size).reshape(-1, *z.shape)
    loss.block_curvature(labels, z, diagonal, 0, z.shape[1])
    for column in columns:
        loss.block_hessian_product(labels, z, diagonal, column, 0, z.shape[1])
    return diagonal.ravel(), columns.reshape(z.size, z.size)


@pytest.mark.parametrize(("spec", "y", "model"), LOSSES, ids=[case[0] for case in LOSSES])
def test_a_fit_matches_cvxpy(spec, y, model):
    result = pf.solve(X, y, spec, "l1:0.02", sample_weight=WEIGHTS)
    x, intercept = cp.Variable(result.x.shape), cp.Variable((1,) * (result.x.ndim - 1) + result.x.shape[1:])
    losses = model(X @ x + (0 if spec.startswith("cox") else intercept))
    best = cp.Problem(cp.Minimize((SHARES @ losses if losses.ndim else losses) + 0.02 * cp.sum(cp.abs(x))))
    assert result.objective == pytest.approx(best.solve("CLARABEL"), rel=1e-6)
    np.testing.assert_allclose(result.x, x.value, atol=1e-2)


@pytest.mark.parametrize(("spec", "y"), [*(case[:2] for case in LOSSES), ("probit", SIGNS)], ids=lambda v: str(v)[:12])
def test_derivatives_match_differences_and_the_conjugate_is_tight(spec, y):
    loss, labels, shape = bound(spec, y)
    z, v = np.random.default_rng(1).normal(size=(2, *shape))
    (value, slopes), ahead, behind = (gradient(loss, labels, z + step * v) for step in (0, 1e-6, -1e-6))
    diagonal, matrix = hessian(loss, labels, z)
    assert loss.block_value(labels, z, 0, ROWS) == pytest.approx(value)
    assert (ahead[0] - behind[0]) / 2e-6 == pytest.approx((slopes * v).sum(), abs=1e-8)
    np.testing.assert_allclose((ahead[1] - behind[1]).ravel() / 2e-6, matrix @ v.ravel(), atol=1e-8)
    np.testing.assert_allclose(diagonal, matrix.diagonal(), atol=1e-14)
    if loss.has_conjugate:
        assert value + loss.block_conjugate(labels, slopes, 1.0, 0, ROWS) == pytest.approx((slopes * z).sum())


def test_probit_is_accurate_far_into_both_tails():
    loss = pf.plugin("probit", "loss")
    for z in [-1e8, -1000, *np.linspace(-30, 30, 121)]:
        assert loss.value(z, 1.0) == pytest.approx(-special.log_ndtr(z), rel=1e-12, abs=0)
        assert loss.derivative(-z, -1.0) == pytest.approx(np.sqrt(2 / np.pi) / special.erfcx(-z / 2**0.5), rel=1e-12)


def test_a_probit_fit_matches_scipy():
    from scipy.optimize import minimize

    best = minimize(lambda x: -special.log_ndtr(SIGNS * (X @ x[1:] + x[0])).mean(), np.zeros(FEATURES + 1))
    result = pf.solve(X, SIGNS, "probit")
    assert result.objective == pytest.approx(best.fun, rel=1e-6)
    np.testing.assert_allclose(result.predict_proba(X)[:, 1], special.ndtr(X @ result.x + result.intercept))


@pytest.mark.parametrize("efron", [False, True])
def test_cox_holds_when_scores_span_thousands(efron):
    loss, labels, shape = bound("cox:efron" if efron else "cox", SURVIVAL)
    z = np.random.default_rng(2).normal(size=shape) - 400 * SURVIVAL[:, 0] + 2000 * (np.arange(ROWS) == 7)
    value, slopes = gradient(loss, labels, z)
    nudges = 1e-4 * np.eye(ROWS)
    differences = [(gradient(loss, labels, z + d)[0] - gradient(loss, labels, z - d)[0]) / 2e-4 for d in nudges]
    diagonal, matrix = hessian(loss, labels, z)
    assert value == pytest.approx(cox(cp.Constant(z[0]), efron).value)
    np.testing.assert_allclose(slopes[0], differences, atol=1e-8)
    np.testing.assert_allclose(diagonal, matrix.diagonal(), atol=1e-12)


@pytest.mark.parametrize("scale", [0.0, 0.3, 0.99])
def test_coxs_conjugate_is_the_supremum(scale):
    loss, labels, shape = bound("cox", SURVIVAL)
    u = gradient(loss, labels, np.random.default_rng(3).normal(size=shape))[1]
    z = cp.Variable(ROWS)
    supremum = cp.Problem(cp.Maximize(scale * u[0] @ z - cox(z, False)), [cp.abs(z) <= 100]).solve("CLARABEL")
    assert loss.block_conjugate(labels, u, scale, 0, ROWS) == pytest.approx(supremum, abs=1e-6)
    assert loss.block_conjugate(labels, u + 1e-6 * SHARES, 1.0, 0, ROWS) == np.inf
    assert loss.block_conjugate(labels, u, -50.0, 0, ROWS) == np.inf


def test_cox_has_a_gap_unless_efrons_rule_meets_ties():
    untied = SURVIVAL + np.outer(np.arange(ROWS), [1e-3, 0])
    cases = ("cox", SURVIVAL), ("cox:efron", untied), ("cox:efron", SURVIVAL)
    assert [pf.solve(X, y, spec, "l1:0.02").certificate_kind for spec, y in cases] == ["gap", "gap", "stationarity"]


def test_cox_with_no_event_fits_zeros():
    result = pf.solve(X, SURVIVAL * [1, 0], "cox", "l1:0.02")
    assert result.converged
    assert not result.x.any()


def test_cox_weights_are_copies():
    rows = np.repeat(np.arange(ROWS), WEIGHTS.astype(int))
    weighted = pf.solve(X, SURVIVAL, "cox", "l1:0.02", sample_weight=WEIGHTS)
    assert weighted.objective == pytest.approx(pf.solve(X[rows], SURVIVAL[rows], "cox", "l1:0.02").objective)


def test_multinomial_keeps_its_digits_at_huge_margins():
    loss, labels, _ = bound("multinomial", np.array([0]), np.ones(1))
    for scores, expected in [([1000, 0, 0], 0), ([-1000, 0, -1000], 1000), ([50, 0, 0], 2 * np.exp(-50))]:
        assert loss.block_value(labels, np.array([scores], float).T.copy(), 0, 1) == pytest.approx(expected, abs=0)


def test_predictions_apply_the_inverse_link():
    poisson, multinomial = pf.solve(X, COUNTS, "poisson", "l1:0.02"), pf.solve(X, CLASSES, "multinomial", "l1:0.02")
    np.testing.assert_allclose(poisson.predict(X), np.exp(X @ poisson.x + poisson.intercept))
    scores = X @ multinomial.x + multinomial.intercept
    np.testing.assert_allclose(multinomial.predict_proba(X), special.softmax(scores, axis=1))
    np.testing.assert_array_equal(multinomial.predict(X), scores.argmax(axis=1))


@dataclass(frozen=True)
class Softmax(RowLoss):
    @njit
    def row_value(self, z, y):
        return np.log(np.exp(z).sum()) - (z * y).sum()

    @njit
    def row_gradient(self, z, y, out):
        for c in range(z.size):
            out[c] = np.exp(z[c]) / np.exp(z).sum() - y[c]

    @njit
    def row_conjugate(self, u, y):
        return ((u + y) * np.log(u + y)).sum()


@dataclass(frozen=True)
class SquaresTogether(JointLoss):
    @njit
    def joint_value(self, z, labels):
        return 0.5 * (labels.weights * (z - labels.targets[0]) ** 2).sum()

    @njit
    def joint_gradient(self, z, labels, out):
        for i in range(z.size):
            out[i] = labels.weights[i] * (z[i] - labels.targets[0, i])
        return self.joint_value(z, labels)

    @njit
    def joint_conjugate(self, u, labels):
        return (u * (0.5 * u / (labels.weights + 1e-300) + labels.targets[0])).sum()


@pytest.mark.parametrize(
    ("ours", "spec", "y"), [(Softmax(), "multinomial", CLASSES), (SquaresTogether(), "squared", REAL)]
)
def test_the_contracts_derive_the_block_kernels(ours, spec, y):
    builtin, labels, shape = bound(spec, y)
    z = np.random.default_rng(3).normal(size=shape)
    for derive in (gradient, hessian):
        for found, expected in zip(derive(ours, labels, z), derive(builtin, labels, z), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-9)
    slopes = gradient(builtin, labels, z)[1]
    conjugates = [loss.block_conjugate(labels, slopes, 0.9, 0, ROWS) for loss in (ours, builtin)]
    assert conjugates[0] == pytest.approx(conjugates[1])
    result = pf.solve(X, y, ours, "l1:0.02")
    assert result.certificate_kind == "gap"
    assert result.objective == pytest.approx(pf.solve(X, y, spec, "l1:0.02").objective, rel=2e-6)
