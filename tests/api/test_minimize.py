import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from scipy.optimize import linprog, rosen, rosen_der
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from scipy.special import xlogy

import proxframe as pf
from proxframe.contracts import Function
from support import regression
from tracing import rules, traced

FISTA = {"prox": "l1:0", **rules("nesterov", "gradient")}
LBFGS = {"prox": "l2:0", "method": "lbfgs"}


def valley(x):
    return rosen(x), rosen_der(x)


@pytest.mark.parametrize("f", ["rosenbrock", valley])
@pytest.mark.parametrize("keywords", [FISTA, LBFGS])
@pytest.mark.parametrize("x0", [[-1.2, 1], np.zeros(6), np.ones(3)])
def test_rosenbrock(f, x0, keywords):
    assert_allclose(pf.minimize(f, x0, **keywords).x, 1, atol=1e-6)


def test_the_uncompiled_loop_takes_the_same_steps():
    compiled, plain = (traced(f, [-1.2, 1], solver=pf.minimize, **FISTA)[1] for f in ("rosenbrock", valley))
    assert_allclose(plain, compiled, atol=1e-6)


@njit
def returning(x):
    return (np.exp(x) - 2 * x).sum(), np.exp(x) - 2


@njit
def writing(x, gradient):
    total = 0.0
    for j in range(x.size):
        gradient[j] = np.exp(x[j]) - 2
        total += np.exp(x[j]) - 2 * x[j]
    return total


@pytest.mark.parametrize("f", [returning, writing, returning.py_func, writing.py_func])
@pytest.mark.parametrize("keywords", [FISTA, LBFGS])
def test_a_start_with_huge_curvature_does_not_fool_the_certificate(f, keywords):
    assert_allclose(pf.minimize(f, [40.0, -3.0], **keywords).x, np.log(2), atol=1e-4)


def test_a_long_flat_valley_does_not_fool_it_either():
    weights = np.array([1, 1e-11])

    def minimised(mirror):
        return pf.minimize(
            lambda x: (1e-7 + weights @ x**2, 2 * weights * x), [1.0, 1.0], max_iter=300, mirror=mirror, **FISTA
        )

    with pytest.warns(pf.ConvergenceWarning):
        minimised("euclidean")
    assert minimised("diagonal").objective == pytest.approx(1e-7, rel=1e-6, abs=0)


def test_momentum_that_leaves_the_domain_is_dropped():
    result = pf.minimize(lambda x: ((x - 0.001 * np.log(x)).sum(), 1 - 0.001 / x), [1.0, 5.0], **FISTA)
    assert_allclose(result.x, 0.001, rtol=1e-3)


def test_restart_turns_ripples_into_linear_convergence():
    f = pf.plugin("quadratic", matrix=np.geomspace(1e-3, 1, 30))
    plain, restarted = (
        traced(f, np.ones(30), "l1:0", solver=pf.minimize, steps=1200, step="fixed:1", **rules("nesterov", restart))
        for restart in ("none", "gradient")
    )
    assert (np.diff(plain[0].history["objective"]) > 0).sum() > 200
    assert plain[0].objective > 1e-14
    falls = np.diff(np.log10(restarted[0].history["objective"][::200]))
    assert (falls < -2).all()
    assert restarted[0].objective < 1e-20


def test_a_quadratic_with_a_matrix():
    X, y = regression()
    f = pf.plugin("quadratic", matrix=X.T @ X, vector=X.T @ y)
    assert_allclose(pf.minimize(f, np.zeros(5), tol=1e-12, **LBFGS).x, np.linalg.lstsq(X, y)[0], atol=1e-5)
    assert f.bind(5).convex
    assert not pf.plugin("quadratic", matrix=[[1, 2], [2, 1]]).bind(2).convex


def test_an_operator_gives_the_same_fit_as_its_matrix():
    X, y = regression()
    keywords = FISTA | {"prox": "l1:0.1"}
    result = pf.minimize(aslinearoperator(X), np.zeros(5), y=y, **keywords)
    assert result.objective == pytest.approx(pf.solve(X, y, intercept=False, **keywords).objective, rel=1e-6)


def test_a_matrix_start_keeps_its_shape_and_is_not_changed():
    target, start = np.arange(6.0).reshape(2, 3) - 2, np.zeros((2, 3))

    def f(x):
        x -= target  # a callable may do as it likes with its argument
        return (x**2).sum() / 2, x

    result = pf.minimize(f, start, **FISTA | {"prox": "l1:1"})
    assert_allclose(result.x, np.sign(target) * np.maximum(abs(target) - 1, 0), atol=1e-5)
    assert not start.any()


@dataclass(frozen=True)
class Kinked(Function):
    convex, smooth = True, False

    @njit
    def value_and_gradient(self, x, gradient):
        gradient[0] = np.sign(x[0] - 1.3)
        return abs(x[0] - 1.3) + 1


@pytest.mark.filterwarnings("ignore::proxframe.errors.ConvergenceWarning")
def test_a_function_that_is_not_smooth():
    assert pf.minimize(Kinked(), [5.0], "l1:0", method="subgradient").x == pytest.approx(1.3, abs=1e-8)


@pytest.mark.parametrize("keywords", [FISTA, LBFGS])
@pytest.mark.parametrize("f", [lambda x: (-x @ x, -2 * x), lambda x: (x @ x, -2 * x)])
def test_no_minimum_or_a_wrong_gradient_is_no_success(f, keywords):
    with pytest.warns(pf.ConvergenceWarning):
        assert not pf.minimize(f, np.ones(2), **keywords).converged


@pytest.mark.parametrize(
    ("f", "x0", "keywords", "message"),
    [
        (lambda x: x @ x, [1.0, 2.0], {}, "value and a gradient"),
        (lambda x: (x @ x, x[:1]), [1.0, 2.0], {}, r"gradient of shape \(2,\)"),
        (lambda x: (np.nan, x), [1.0], {}, "starting point"),
        ("rosenbrock", [1.0], {}, "two variables"),
        ("rosenbrock", [1.0, np.inf], {}, "x0 must be finite"),
        ("rosenbrock", [], {}, "at least one entry"),
        ("rosenbrock", [1.0, 1.0], {"y": [1.0]}, "LinearOperator only"),
        (pf.plugin("quadratic", matrix=np.eye(3)), [1.0, 1.0], {}, "do not fit"),
        (3, [1.0], {}, "f must be"),
        (aslinearoperator(np.eye(2)), [1.0, 1.0], {}, "needs a target"),
        (aslinearoperator(np.eye(3)), [1.0, 1.0], {"y": [1, 1, 1]}, "3 columns"),
        (LinearOperator((2, 2), lambda x: x), [1.0, 1.0], {"y": [1, 2]}, "rmatvec"),
    ],
)
def test_bad_input_names_its_cause(f, x0, keywords, message):
    with pytest.raises(pf.InputError, match=message):
        pf.minimize(f, x0, **keywords, **LBFGS)


def test_a_badly_scaled_function_with_a_composite_term_converges_soon():
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(90, 30)) * np.logspace(-1, 1, 30), rng.normal(size=90)

    def misfit(x):
        return 0.5 * ((A @ x - b) ** 2).sum(), A.T @ (A @ x - b)

    found = pf.minimize(misfit, np.zeros(30), composite=("l1:0.1", np.diff(np.eye(30), axis=0)), max_iter=2000)
    direct = pf.minimize(misfit, np.zeros(30), prox="total-variation:0.1", tol=1e-10)
    assert found.objective == pytest.approx(direct.objective, rel=1e-6)


@pytest.mark.parametrize("prox", ["none", "l1:0.01"])
def test_a_badly_scaled_function_is_measured_and_converges_soon(prox):
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(90, 30)) * np.logspace(-2.5, 2.5, 30), rng.normal(size=90)

    def misfit(x):
        return 0.5 * np.mean((A @ x - b) ** 2), A.T @ (A @ x - b) / 90

    found = pf.minimize(misfit, np.zeros(30), prox=prox, max_iter=1000)
    assert found.objective == pytest.approx(pf.solve(A, b, prox=prox, intercept=False, tol=1e-12).objective, rel=1e-6)


@pytest.mark.parametrize("keywords", [{}, {"prox": "non-negative"}, {"composite": ("non-negative", np.eye(3))}])
def test_a_flat_coordinate_is_not_left_behind(keywords):
    scales = np.array([1e5, 1, 1e-5])

    def bowl(x):
        return 1 + np.sum((scales * x - 1) ** 2), 2 * scales * (scales * x - 1)

    assert pf.minimize(bowl, np.ones(3), **keywords).objective == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize("outside", [np.inf, (np.inf, None)])
def test_steps_stop_short_of_where_there_is_no_value_or_no_gradient(outside):
    costs = np.arange(1.0, 5)

    def entropy(x):
        return outside if x.min() < 0 else (xlogy(x, x).sum() + costs @ x, np.log(x) + 1 + costs)

    for prox in "none", "non-negative":
        found = pf.minimize(entropy, np.ones(4), prox)
        np.testing.assert_allclose(found.x, np.exp(-1 - costs), rtol=1e-2)
    assert pickle.loads(pickle.dumps(found)).objective == found.objective


def test_a_loss_without_an_operator_is_refused():
    with pytest.raises(pf.InputError, match="LinearOperator only"):
        pf.minimize("rosenbrock", [0.0, 0.0], loss="logistic")


@pytest.mark.parametrize("bend", [0, 1e-12])
def test_a_linear_programme(bend):
    rng = np.random.default_rng(0)
    A, c = rng.normal(size=(100, 30)), rng.normal(size=30)
    box = "box:lower=-1,upper=1"
    result = pf.minimize(lambda x: (c @ x + bend * x @ x / 2, c + bend * x), np.zeros(30), composite=(box, A))
    assert result.objective == pytest.approx(linprog(c, np.r_[A, -A], np.ones(200), bounds=(None, None)).fun, rel=1e-6)


def test_an_operator_under_a_loss_with_a_kink_is_solved_exactly():
    A, y = regression()
    result = pf.minimize(aslinearoperator(A), np.zeros(5), y=y, loss="absolute")
    # The dual of least absolute deviations.
    assert result.objective == pytest.approx(-linprog(y / 40, A_eq=A.T, b_eq=np.zeros(5), bounds=(-1, 1)).fun, rel=1e-6)


def test_a_wide_operator_under_a_loss_with_a_kink_gives_its_matrixs_fit():
    A, y = regression(6, 15)
    result = pf.minimize(aslinearoperator(A), np.zeros(15), "l1:0.1", y=y, loss="absolute")
    assert result.objective == pytest.approx(pf.solve(A, y, "absolute", "l1:0.1", intercept=False).objective, rel=2e-6)


def test_a_wide_operator_under_a_loss_with_a_kink_needs_its_adjoint():
    A, y = regression(6, 15)
    with pytest.raises(pf.InputError, match="needs rmatvec"):
        pf.minimize(LinearOperator(A.shape, A.dot, dtype=float), np.zeros(15), y=y, loss="absolute")


def test_a_compiled_function_may_return_what_a_plain_one_may():
    @njit
    def barrier(x):
        if x[0] <= 0:
            return x + np.inf, None
        return 5 * x - np.log(x), 5 - 1 / x

    assert pf.minimize(barrier, 3.0).x == pytest.approx([0.2], rel=1e-2)
