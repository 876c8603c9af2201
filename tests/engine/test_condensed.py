"""Paths of least squares on tall data run on a few rows with the same products."""

from dataclasses import dataclass

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from sklearn.linear_model import LassoCV

import proxframe as pf
from benchmarks import generated
from proxframe.api import follow
from proxframe.api.condensed_folds import CondensedFolds
from proxframe.contracts import Loss

ROWS = 20_000
RNG = np.random.default_rng(0)
WEIGHTS, OFFSET = RNG.integers(3, size=ROWS), RNG.normal(size=ROWS)

each_kind = pytest.mark.parametrize("kind", ["correlated", "one-hot", "flags"])
each_setting = pytest.mark.parametrize(
    "keywords",
    [{}, {"intercept": False, "standardize": True}, {"sample_weight": WEIGHTS, "offset": OFFSET, "standardize": True}],
)


@pytest.fixture
def heights(monkeypatch):
    """The rows of the model that each path ran on."""
    seen, condensed = [], follow.condensed

    def spy(*arguments):
        model = condensed(*arguments)
        seen.append(model.sample.matrix.n_rows)
        return model

    monkeypatch.setattr(follow, "condensed", spy)
    return seen


def data(kind, outputs=1):
    rng = np.random.default_rng(1)
    X = generated.KINDS[kind](rng, ROWS, 30)
    return X, generated.target(rng, X, "squared", 10, outputs) + 20


def assert_solves_each_alpha(path, X, y, **keywords):
    assert path.converged
    for fit in path[::33]:
        alone = pf.solve(X, y, fit.loss, fit.prox, tol=1e-10, **keywords)
        assert fit.objective == pytest.approx(alone.objective, rel=1e-6)
        assert pf.solve(X, y, fit.loss, fit.prox, x0=fit, max_iter=0, tol=1.0, **keywords).objective == pytest.approx(
            fit.objective, rel=1e-10
        )


@pytest.mark.filterwarnings("ignore::proxframe.ConvergenceWarning")
@each_kind
@each_setting
def test_a_condensed_path_solves_the_whole_problem(heights, kind, keywords):
    X, y = data(kind)
    assert_solves_each_alpha(pf.path(X, y, **keywords), X, y, **keywords)
    assert heights[0] <= 32


@pytest.mark.filterwarnings("ignore::proxframe.ConvergenceWarning")
def test_several_outputs_and_a_constant_column(heights):
    X, y = data("correlated", 3)
    X[:, 4] = 7.0
    path = pf.path(X, y, "multitask", "l21")
    assert_solves_each_alpha(path, X, y)
    assert heights[0] <= 32
    assert not path.x[:, 4].any()


def test_validation_scores_are_those_of_scikit_learn():
    X, y = data("correlated")
    folds = [(np.arange(ROWS // 2), np.arange(ROWS // 2, ROWS)), (np.arange(1, ROWS, 2), np.arange(0, ROWS, 2))]
    found = pf.cross_validate(X, y, folds=folds)
    peer = LassoCV(alphas=found.alphas, cv=folds, tol=1e-10).fit(X, y)
    assert_allclose(found.fold_scores.T, peer.mse_path_ / 2, rtol=1e-6)


@each_kind
@each_setting
def test_folds_that_train_on_condensed_rows_score_as_those_on_the_data(monkeypatch, kind, keywords):
    X, y = data(kind)
    if kind == "correlated":
        X[:, 3], X[:, 4], X[1:, 5] = 10 + X[:, 3], 7.0, 0.0
    stacked, training = [], CondensedFolds.training
    monkeypatch.setattr(
        CondensedFolds, "training", lambda self, number: stacked.append(number) or training(self, number)
    )
    found, plain = (pf.cross_validate(X, y, n_alphas=60, method=method, **keywords) for method in ("auto", "newton"))
    assert len(stacked) == 5
    assert_allclose(found.fold_scores, plain.fold_scores, rtol=1e-6)


def test_folds_keep_the_data_if_they_overlap_or_a_column_is_far_from_zero(monkeypatch):
    monkeypatch.setattr(CondensedFolds, "training", None)
    (X, y), rows = data("correlated"), np.arange(ROWS)
    assert pf.cross_validate(X, y, folds=[(rows[rows % 3 != k][1:], rows[k::3]) for k in range(3)]).converged
    X[:, 0] += 1e9
    assert pf.cross_validate(X, y, intercept=False, n_alphas=60).scores.size == 60


@dataclass(frozen=True)
class Tilted(Loss):
    quadratic = True

    @njit
    def value(self, z, y):
        return 0.5 * (z - y) ** 2 + 0.1 * z

    @njit
    def derivative(self, z, y):
        return z - y + 0.1


def test_the_data_is_kept_where_products_would_lose_too_much(heights):
    X, y = data("correlated")
    for gap in 1e-5, 1e-11:
        pf.path(np.column_stack([X, X[:, 0] + gap * y]), y)
    pf.path(X, X[:, 0] + 1e-5 * y)
    pf.path(X, y + 1e9)
    pf.path(X, y, tol=1e-12)
    pf.path(X, y, method="newton")
    pf.path(X, y, Tilted())
    assert heights == [ROWS] * 4  # the other three are not tried
