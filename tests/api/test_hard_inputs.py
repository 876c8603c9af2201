"""Kinds of input that have broken other solvers, under every method, against an independent solver."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.special import xlogy

import proxframe as pf
from proxframe.errors import ConvergenceWarning, InputError
from soundness import reference
from support import classification, regression

X, Y = regression()
METHODS = "auto gradient lbfgs coordinate newton sgd svrg saga sdca subgradient primal-dual".split()  # noqa: SIM905
STORES = [np.array, sparse.csr_array]


@dataclass
class Fitter:
    """Fits the lasso by one method. lbfgs takes the l2 penalty in its place, and sdca needs a faint ridge."""

    method: str

    @property
    def ridge(self):
        return 1e-12 * (self.method == "sdca")

    @property
    def penalty(self):
        return "l2" if self.method == "lbfgs" else "l1"

    def __call__(self, X, y, loss="squared", alpha=0.1, **keywords):
        keywords = {"prox": f"{self.penalty}:{alpha}", "ridge": self.ridge} | keywords
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return pf.solve(X, y, loss, method=self.method, **keywords)

    def error(self, result, X, y, loss="squared", alpha=0.1, sample_weight=None, offset=0.0, intercept=True, **_):
        """Relative to the optimum, or to a millionth of the fall from zero."""
        dense = (X.toarray() if sparse.issparse(X) else X).astype(float)
        centre = dense[0] * intercept  # spares the reference the columns' origins
        design = np.column_stack([dense - centre, np.ones((len(y), int(intercept)))])
        pick = np.eye(dense.shape[1], design.shape[1])
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        strengths = np.broadcast_to(alpha, len(pick))
        objective = reference.Sum(
            [
                reference.data_term(loss, design, y, weights, offset),
                reference.squares((self.ridge + strengths * (self.penalty == "l2")) @ pick),
                reference.magnitudes(strengths[:, None] * pick * (self.penalty == "l1")),
            ]
        )
        origin = np.zeros(design.shape[1])
        best = objective(objective.minimise(origin))
        ours = objective(np.append(result.x, [result.intercept + centre.astype(np.longdouble) @ result.x] * intercept))
        return (ours - best) / max(abs(best), 1e-6 * (objective(origin) - best))

    def optimal(self, *problem, **keywords):
        """Only subgradient, whose rate is sublinear, is excused for saying that it has not converged."""
        result = self(*problem, **keywords)
        assert result.converged or self.method == "subgradient", result.message
        assert self.error(result, *problem, **keywords) <= (1e-6 if result.converged else 0.1)
        return result

    def honest(self, *problem, **keywords):
        """For problems that only the second-order methods must finish."""
        result = self(*problem, max_iter=300, **keywords)
        assert result.converged or self.method not in ("auto", "newton", "coordinate"), result.message
        assert not result.converged or self.error(result, *problem, **keywords) <= 1e-6
        return result


@pytest.fixture(params=METHODS)
def fit(request):
    return Fitter(request.param)


@pytest.fixture(params=[method for method in METHODS if method != "lbfgs"])
def lasso(request):
    return Fitter(request.param)


@pytest.mark.parametrize("factor", [1e-8, 1e12])
def test_the_units_of_y_do_not_matter(fit, factor):
    base = fit.optimal(X, Y)
    if fit.method == "subgradient":  # its path is chaotic, so it is scaled without rounding
        factor = 2.0 ** round(math.log2(factor))
    scaled = fit(X, factor * Y, alpha=0.1 * (factor if fit.penalty == "l1" else 1))
    assert scaled.converged == base.converged
    np.testing.assert_allclose(scaled.x / factor, base.x, atol=2e-3)
    assert scaled.iterations <= 1.5 * base.iterations + 1


@pytest.mark.parametrize("store", STORES)
def test_one_huge_column(fit, store):
    fit.optimal(store(X * [1e5, 1, 1, 1, 1]), Y)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("shift", [1000, 1e7])
def test_shifted_columns_keep_their_slopes(fit, store, shift):
    np.testing.assert_allclose(fit.optimal(store(X + shift), Y).x, fit(X, Y).x, atol=2e-3)


@pytest.mark.parametrize("store", STORES)
def test_useless_columns_get_exact_zeros(fit, store):
    padded = np.column_stack([X, np.zeros(40), np.full(40, 0.7)])
    assert not fit.optimal(store(padded), Y).x[5:].any()
    assert fit.optimal(store(padded), Y, intercept=False).x[5] == 0
    empty = fit.optimal(store(0 * X), Y)
    assert not empty.x.any()
    assert empty.intercept == pytest.approx(Y.mean(), abs=1e-3)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("intercept", [True, False])
def test_empty_rows_one_feature_and_one_row(fit, store, intercept):
    fit.optimal(store(X * (np.arange(40) % 3 > 0)[:, None]), Y, intercept=intercept)
    fit.optimal(store(X[:, :1]), Y, intercept=intercept)
    fit.optimal(store(X[:1]), Y[:1], intercept=intercept)


@pytest.mark.parametrize("difference", [1e-4, 1e-7, 1e-9])
def test_nearly_equal_columns_get_the_least_squares_optimum(fit, difference):
    twin = X[:, 0] + difference * np.random.default_rng(1).normal(size=40)
    fit.honest(np.column_stack([X, twin]), Y, alpha=0.0)


def test_no_penalty_gives_the_closed_form(fit):
    exact = np.linalg.lstsq(np.column_stack([X, np.ones(40)]), Y)[0]
    np.testing.assert_allclose(fit.optimal(X, Y, alpha=0.0).x, exact[:5], atol=1e-3)


@pytest.mark.parametrize("method", ["auto", "gradient", "lbfgs", "coordinate"])
def test_an_l1_ratio_of_zero_gives_the_closed_form(method):
    result = pf.solve(X, Y, prox="elastic-net:alpha=0.1,l1_ratio=0", intercept=False, method=method)
    np.testing.assert_allclose(result.x, np.linalg.solve(X.T @ X + 4 * np.eye(5), X.T @ Y), atol=1e-3)


def test_too_fine_a_tolerance_names_the_precision_limit(fit):
    result = fit(X, Y, tol=1e-16)
    assert not result.converged
    if fit.method != "subgradient":
        assert result.status == "precision"
        assert result.certificate < 1e-11
        assert fit.error(result, X, Y) < 1e-11


@pytest.mark.parametrize("method", ["gradient", "sgd", "svrg", "saga"])
def test_opposite_columns_do_not_fool_a_fixed_step(method):
    Fitter(method).optimal(np.column_stack([X[:, 0], -X[:, 0]]), Y, step="fixed")


@pytest.mark.parametrize("store", STORES)
def test_extreme_magnitudes_give_an_answer_or_a_clear_error(fit, store):
    huge = fit(store(1e120 * X), Y, max_iter=500)
    assert huge.converged or fit.method != "auto"
    if huge.converged:
        np.testing.assert_allclose(1e120 * huge.x, pf.solve(X, Y).x, atol=1e-3)
    with pytest.raises(InputError, match="too small"):
        fit(store(1e-200 * X), Y)
    with pytest.raises(InputError, match="too large"):
        fit(store(1e200 * X), Y)


def test_huge_logistic_margins_do_not_overflow(fit):
    keywords = {"alpha": 0.0, "ridge": 1e-300, "intercept": False, "x0": [1.0], "max_iter": 0}
    result = fit(np.array([[1000.0], [1000.0]]), [1, -1], "logistic", **keywords)
    assert result.objective == pytest.approx(500) or (fit.method == "sdca" and result.objective < 500)
    features, labels = classification()
    fit.optimal(features, labels, "logistic", alpha=0.01, x0=np.full(8, 400.0))


def test_a_strong_penalty_leaves_the_log_odds(lasso):
    result = lasso.optimal(X, np.where(np.arange(40) < 36, 1.0, -1.0), "logistic", alpha=1.0)
    assert not result.x.any()
    assert result.intercept == pytest.approx(math.log(9), abs=1e-3)


def test_two_positives_in_two_thousand_rows(fit):
    features = np.random.default_rng(0).normal(size=(2000, 3))
    result = fit.optimal(features, np.where(np.arange(2000) < 2, 1.0, -1.0), "logistic", alpha=0.01)
    assert result.iterations <= 50 or fit.method == "subgradient"


@pytest.mark.parametrize("method", [method for method in METHODS if method != "sdca"])
def test_separable_classes_have_no_minimiser(method):
    with pytest.warns(ConvergenceWarning, match="no finite optimum exists; add a penalty"):
        result = pf.solve(X, X[:, 0] + X[:, 1] > 0.2, "logistic", method=method)
    assert result.status == "no-minimiser"
    assert (result.predict(X) == (X[:, 0] + X[:, 1] > 0.2)).all()


def test_an_unpenalised_separating_column_has_no_minimiser():
    with pytest.warns(ConvergenceWarning, match="no finite optimum"):
        pf.solve(X, X[:, 0] > 0, "logistic", weighted_l1([0, 1, 1, 1, 1]))


@pytest.mark.parametrize("method", ["auto", "gradient", "lbfgs", "coordinate", "newton", "svrg", "primal-dual"])
def test_poisson_with_a_huge_feature_and_zero_counts(method):
    result = Fitter(method).optimal(np.array([[0.0], [3000.0]]), np.array([1.0, 3.0]), "poisson", alpha=0.0)
    assert result.x[0] == pytest.approx(math.log(3) / 3000, rel=1e-2)
    np.testing.assert_allclose(result.predict([[0.0], [3000.0]]), [1, 3], rtol=1e-2)
    Fitter(method).optimal(X, np.random.default_rng(0).poisson(np.exp(Y / 2 - 1)), "poisson")


@pytest.mark.parametrize("store", STORES)
def test_weights_are_copies_and_deletions(fit, store):
    weights = np.array([200, 200, 200, 0, 0] + [1] * 35)
    wild = np.where(weights > 0, Y, 1e150)
    result = fit(store(X), wild, sample_weight=weights)
    assert result.converged or fit.method == "subgradient"
    assert fit.error(result, X.repeat(weights, axis=0), Y.repeat(weights)) <= (1e-6 if result.converged else 0.1)


@pytest.mark.parametrize("store", STORES)
def test_offsets(fit, store):
    fit.optimal(store(X), Y, offset=np.linspace(-3, 5, 40))


def weighted_l1(weights):
    return pf.plugin("l1:0.1", "prox").replace(weights=np.array(weights, float))


@pytest.mark.parametrize("weights", [[0, 1, 0, 2, 1], [0, 0, 0, 0, 0]])
def test_penalty_weights_of_zero(lasso, weights):
    result = lasso.optimal(X, Y, alpha=0.1 * np.array(weights), prox=weighted_l1(weights))
    assert result.x[2] != 0
    if any(weights) and result.converged:
        assert result.certificate_kind == "gap"
        assert lasso.error(result, X, Y, alpha=0.1 * np.array(weights)) <= result.certificate + 1e-12


def test_a_warm_start_after_the_data_changed(fit):
    fit.optimal(2 * X[:30] + 1, 5 - Y[:30], x0=fit(X, Y))


@pytest.mark.parametrize("store", [np.asfortranarray, sparse.csr_array, sparse.csc_array])
def test_every_storage_gives_the_dense_optimum(fit, store):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 20)) * (rng.random((60, 20)) < 0.2)
    fit.optimal(store(features), features[:, :3].sum(axis=1) + rng.normal(size=60), alpha=0.02)


@pytest.mark.parametrize("store", STORES)
def test_standardize_penalises_unit_columns_and_reports_original_units(fit, store):
    raw, weights = np.maximum(X, 0) * [1e-3, 1, 10, 1e4, 1], np.linspace(1, 3, 40)
    deviations = np.sqrt(np.cov(raw.T, aweights=weights, ddof=0).diagonal())
    result = fit(store(raw), Y, sample_weight=weights, standardize=True)
    assert result.converged or fit.method == "subgradient"
    alpha = 0.1 * deviations ** (1 if fit.penalty == "l1" else 2)
    assert fit.error(result, raw, Y, alpha=alpha, sample_weight=weights) <= (1e-6 if result.converged else 0.1)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("prox", ["none", "l1:1e-9"])
def test_a_faint_effect_on_large_counts_is_found(loss, prox):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = rng.poisson(1e6 * np.exp(0.002 * X[:, 0]))
    slopes = np.linalg.lstsq(np.column_stack([X, np.ones(500)]), np.log(y))[0][:3]
    np.testing.assert_allclose(pf.solve(X, y, loss, prox).x, slopes, atol=3e-5)


def test_a_constraint_that_standardizing_would_change_refuses_it():
    with pytest.raises(pf.SpecError, match="'simplex' constrains x in its own units"):
        pf.solve(np.eye(3), np.ones(3), prox="simplex", standardize=True)


def test_thousands_of_levels_of_which_many_have_no_events():
    rng, rows, levels = np.random.default_rng(1), 60_000, 3000
    codes, counts = rng.integers(levels, size=rows), rng.poisson(0.05, rows)
    X = sparse.csr_array((np.ones(rows), (np.arange(rows), codes)))[:, 1:]
    result = pf.solve(X, counts, "poisson")
    means = (np.bincount(codes, counts) / np.maximum(np.bincount(codes), 1))[codes]
    assert result.objective == pytest.approx(np.mean(means - xlogy(counts, means)), rel=1e-6)
    assert result.history["objective"].max() < 1
