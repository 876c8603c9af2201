"""Tall problems start from the mean of fits on slices of the partitions."""

import dask.array as da
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import proxframe as pf
from proxframe.cluster import workers

ROWS, HEIGHT = 48_000, 12_000


@pytest.fixture(autouse=True)
def rounds(monkeypatch):
    """The method that each round ran. These partitions would be too small for a pilot."""
    seen, original = [], workers.Workers.round
    monkeypatch.setattr("proxframe.cluster.pilot._LEAST_ENTRIES", 0)
    monkeypatch.setattr(workers.Workers, "round", lambda *args, **more: seen.append(args[3]) or original(*args, **more))
    monkeypatch.setattr("proxframe.cluster.partitions.start", workers.Workers)
    return seen


def tall(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 6))
    return X * np.geomspace(0.1, 10, 6) + 2, X @ rng.normal(size=6) + rng.logistic(size=ROWS) > 0.5


def cut(*arrays):
    return [da.from_array(array, chunks=(HEIGHT, *array.shape[1:])) for array in arrays]


def test_a_tall_fit_takes_few_rounds_to_scikit_learns_optimum(rounds):
    X, y = tall()
    X -= 2
    result = pf.solve(*cut(X, y), "logistic", "l2:0.001", intercept=False)
    peer = LogisticRegression(alpha=0.001 * ROWS, fit_intercept=False, solver="newton-cholesky", tol=1e-12).fit(X, y)
    x = peer.coef_[0]
    assert result.converged
    assert result.objective == pytest.approx(np.logaddexp(0, (1 - 2 * y) * (X @ x)).mean() + 0.0005 * x @ x, rel=1e-6)
    assert len(rounds) <= 6


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson"])
def test_the_pilot_saves_iterations_and_keeps_the_optimum(loss, standardize):
    X, y = tall(1)
    y = y + (X[:, 2] > 2.3) * (loss != "logistic") * 1
    weights = np.random.default_rng(2).uniform(0, 2, ROWS)
    keywords = {"loss": loss, "prox": "l1:0.002", "sample_weight": weights, "standardize": standardize}
    piloted, local = pf.solve(*cut(X, y), **keywords), pf.solve(X, y, **keywords, tol=1e-10)
    cold = pf.solve(*cut(X, y), **keywords, x0=0 * local.x)
    assert piloted.converged
    assert piloted.objective == pytest.approx(local.objective, rel=1e-6)
    assert piloted.history["objective"][0] - local.objective < 0.1 * (cold.history["objective"][0] - local.objective)


@pytest.mark.parametrize("intercept", [False, True])
def test_the_first_step_needs_no_round_for_its_gram_matrix_and_is_nearly_exact(intercept, monkeypatch):
    monkeypatch.delattr("proxframe.cluster.model.gram_rows")
    X, y = tall(3)
    keywords = {"loss": "logistic", "prox": "l2:0.001", "intercept": intercept, "standardize": True}
    result = pf.solve(*cut(X, y), **keywords, tol=0.1)
    assert result.iterations == 1
    assert result.objective == pytest.approx(pf.solve(X, y, **keywords, tol=1e-10).objective, rel=3e-5)


def test_blocks_that_keep_nothing_give_the_same_bits(monkeypatch):
    keywords = {"loss": "logistic", "prox": "l1:0.002", "standardize": True}
    kept = pf.solve(*cut(*tall()), **keywords)
    monkeypatch.setattr("proxframe.cluster.storage.reserve", lambda *_: False)
    assert (pf.solve(*cut(*tall()), **keywords).x == kept.x).all()


@pytest.mark.parametrize("trouble", ["sorted", "misleading", "rare", "nearly constant"])
def test_slices_that_are_no_guide_do_no_harm(trouble):
    X, y = tall()
    if trouble == "sorted":
        X, y = X[y.argsort()], np.sort(y)
    elif trouble == "misleading":
        y = y ^ (np.abs(np.arange(ROWS) % HEIGHT - HEIGHT / 2) < HEIGHT / 20)
    elif trouble == "rare":
        X[:, 0] = np.arange(ROWS) < 50
    else:
        X[:, 0] += 1e7
    result = pf.solve(*cut(X, y), "logistic", "l2:0.001")
    assert result.converged
    assert result.objective == pytest.approx(pf.solve(X, y, "logistic", "l2:0.001", tol=1e-10).objective, rel=1e-6)


def test_a_nan_in_a_slice_is_placed_by_its_row_in_the_partition():
    X, y = tall()
    X[HEIGHT + 6000, 2] = np.nan
    with pytest.raises(pf.InputError, match=r"partition 1: X must be finite.*row 6000, column 2"):
        pf.solve(*cut(X, y), "logistic", "l2:0.001")


def test_the_null_model_of_classes_takes_no_round(rounds):
    X, y = tall()
    weights = np.random.default_rng(0).uniform(size=ROWS) * np.repeat([0, 1, 5, 1], HEIGHT)
    result = pf.solve(*cut(X, y), "logistic", "l1:100", sample_weight=weights, method="gradient")
    share = np.average(y, weights=weights)
    assert rounds[:2] == ["describe", "survey"]
    assert result.intercept == pytest.approx(np.log(share / (1 - share)), abs=1e-9)
