"""What a model does not depend on must not show in its coefficients."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import proxframe as pf
from support import regression

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4)) * [8, 3, 1, 0.1]
SIGNAL = X @ [0.05, -0.2, 0, 3]
SURVIVAL = np.c_[RNG.exponential(np.exp(-SIGNAL)), RNG.random(200) < 0.7]


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("method", ["auto", "newton:residual", "gradient"])
def test_cox_standardizes_about_the_means(storage, method):
    expected = pf.solve((X - X.mean(axis=0)) / X.std(axis=0), SURVIVAL, "cox", "l1:0.05", tol=1e-10)
    shifted = storage(X + np.array([62, 139, 5, 1]))
    result = pf.solve(shifted, SURVIVAL, "cox", "l1:0.05", standardize=True, method=method, tol=1e-8)
    np.testing.assert_allclose(result.x * X.std(axis=0), expected.x, atol=1e-3)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_cox_gives_a_constant_column_nothing(storage):
    assert pf.solve(storage(np.c_[X, np.full(200, 3.0)]), SURVIVAL, "cox").x[-1] == 0


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("prox", ["none", "l1:0.02"])
def test_cox_sees_through_a_huge_shift(storage, prox):
    shifted = X + 1e9
    result, expected = pf.solve(storage(shifted), SURVIVAL, "cox", prox), pf.solve(shifted - 1e9, SURVIVAL, "cox", prox)
    reached = result.evaluate(shifted - 1e9, SURVIVAL)["loss"] + result.prox.value(result.x)
    assert reached == pytest.approx(expected.objective, rel=1e-6)


def test_cox_takes_a_factors_first_level_as_its_baseline():
    arm = np.resize(["a", "b", "c"], 200)
    result = pf.solve(pd.DataFrame({"age": X[:, 0], "arm": arm}), SURVIVAL, "cox")
    assert result.feature_names == ["age", "arm=b", "arm=c"]
    np.testing.assert_allclose(result.x, pf.solve(np.c_[X[:, 0], arm == "b", arm == "c"], SURVIVAL, "cox").x, atol=1e-4)


def test_cox_needs_an_event_and_warns_of_overflow():
    with pytest.raises(pf.InputError, match="no event"):
        pf.solve(X, SURVIVAL * [1, 0], "cox")
    with pytest.warns(UserWarning, match="overflow"):
        pf.solve(X + 2000, SURVIVAL, "cox").predict(X + 2000)


def test_unpenalised_multinomial_coefficients_sum_to_zero():
    y = (np.outer(SIGNAL, [1, 0, -1]) + np.random.default_rng(1).gumbel(size=(200, 3))).argmax(axis=1)
    result, other = (pf.solve(X + 5, y, "multinomial", method=method, tol=1e-10) for method in ("auto", "lbfgs"))
    np.testing.assert_allclose(result.x.sum(axis=1), 0, atol=1e-12)
    np.testing.assert_allclose(result.x, other.x, atol=1e-3)
    assert result.evaluate(X + 5, y)["loss"] == pytest.approx(result.objective)


@pytest.mark.parametrize("k", [1, 2])
def test_top_k_chooses_whatever_the_units(k):
    columns, y = regression()
    columns = columns * [1e3, 1e2, 1e-2, 1e-3, 1]
    best = min(pf.solve(columns[:, list(subset)], y).objective for subset in itertools.combinations(range(5), k))
    assert pf.solve(columns, y, prox=f"top-k:{k}").objective == pytest.approx(best, rel=1e-5)


def test_a_standardized_fit_ranks_by_effect():
    plain, scaled = (pf.solve(X, SIGNAL, standardize=flag).coefficients(3)["feature"][-3:] for flag in (False, True))
    assert (plain, scaled) == (["3", "1", "0"], ["1", "0", "3"])


def test_several_targets_are_matched_by_name():
    frame = pd.DataFrame(np.c_[X, SIGNAL, SURVIVAL[:, 0]], columns=[*"abcd", "p", "q"])
    result = pf.solve(frame[[*"abcd"]], frame[["p", "q"]], "multitask")
    assert result.output_names == ["p", "q"]
    expected = result.evaluate(X, frame[["p", "q"]].to_numpy())
    for y in (None, ["q", "p"], frame[["q", "p"]]):
        assert result.evaluate(frame, y) == pytest.approx(expected)
