import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import logsumexp
from sklearn.linear_model import LassoCV
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import proxframe as pf
from proxframe.api import fold_paths
from proxframe.api.folds import make_folds
from proxframe.data import check_sample
from support import classification, regression

LABELS = np.arange(40) % 4
PAIRS = [(np.flatnonzero(k != LABELS), np.flatnonzero(k == LABELS)) for k in range(4)]


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_it_matches_scikit_learn(storage):
    X, y = regression(40, 30)
    X[:, 0] += 1e5
    found = pf.cross_validate(storage(X), y, folds=KFold(4), n_alphas=30, alpha_ratio=0.003, tol=1e-9)
    peer = LassoCV(alphas=found.alphas, cv=KFold(4), tol=1e-12, max_iter=100_000).fit(X, y)
    errors = peer.mse_path_ / 2
    means, spread = errors.mean(axis=1), errors.std(axis=1, ddof=1) / 2
    np.testing.assert_allclose(found.fold_scores, errors.T, rtol=1e-4)
    np.testing.assert_allclose([found.scores, found.standard_errors], [means, spread], rtol=1e-3)
    assert found.best_alpha == peer.alpha_ == found.result.prox.alpha
    assert found.alpha_1se == found.alphas[means <= means.min() + spread[means.argmin()]].max()
    np.testing.assert_allclose(found.result.x, peer.coef_, atol=1e-5)


@pytest.mark.parametrize("scoring", ["loss", "error"])
def test_weights_offsets_and_scaling_stay_inside_each_fold(scoring):
    X, y = classification(40, 6)
    rng = np.random.default_rng(0)
    X, weights, offset, alphas = X * rng.lognormal(size=6), rng.uniform(size=40), rng.normal(size=40), [0.02, 0.2, 0.05]
    shared = {"standardize": True, "tol": 1e-10}
    keywords = {"folds": LABELS, "alphas": alphas, "scoring": scoring, "refit": "1se"}
    found = pf.cross_validate(X, y, "logistic", sample_weight=weights, offset=offset, **keywords, **shared)

    def score(train, test, alpha):
        rows = {"sample_weight": weights[train], "offset": offset[train]}
        fit = pf.solve(X[train], y[train], "logistic", f"l1:{alpha}", **rows, **shared)
        scores = fit.evaluate(X[test], y[test], weights[test], offset[test])
        return scores["loss"] if scoring == "loss" else 1 - scores["accuracy"]

    expected = [[score(*pair, alpha) for alpha in alphas] for pair in PAIRS]
    assert found.alphas.tolist() == alphas
    assert found.result.prox.alpha == found.alpha_1se
    np.testing.assert_allclose(found.fold_scores, expected, atol=1e-5)
    np.testing.assert_allclose(found.scores, np.average(expected, 0, np.bincount(LABELS, weights)), atol=1e-5)


def test_mean_errors():
    X, y = regression()
    loss, mse, mae = (pf.cross_validate(X, y, folds=PAIRS[:1], alphas=[0.1], scoring=s) for s in ("loss", "mse", "mae"))
    train, test = PAIRS[0]
    assert mse.scores == pytest.approx(2 * loss.scores)
    residuals = pf.solve(X[train], y[train], prox="l1:0.1").predict(X[test]) - y[test]
    assert mae.scores == pytest.approx(abs(residuals).mean(), rel=1e-4)


def test_every_form_of_folds_agrees():
    X, y = regression()
    masks = [(k != LABELS, k == LABELS) for k in range(4)]
    forms = [LABELS, list(np.array(list("abcd"))[LABELS]), PAIRS, iter(PAIRS), masks]
    scores = [pf.cross_validate(X, y, folds=folds, n_alphas=5).scores for folds in forms]
    np.testing.assert_array_equal(scores, [scores[0]] * len(forms))
    assert pf.cross_validate(X, y, folds=TimeSeriesSplit(3), n_alphas=5).fold_scores.shape == (3, 5)


def test_a_weight_is_as_many_copies():
    (X, y), copies = regression(), np.arange(40) % 3
    weighted = pf.cross_validate(X, y, sample_weight=copies, folds=LABELS, n_alphas=10, tol=1e-10)
    repeated = pf.cross_validate(
        X.repeat(copies, 0), y.repeat(copies), folds=LABELS.repeat(copies), n_alphas=10, tol=1e-10
    )
    np.testing.assert_allclose([weighted.alphas, weighted.scores], [repeated.alphas, repeated.scores], rtol=1e-5)
    kept = copies > 0
    zeroed, deleted = pf.cross_validate(X, y, sample_weight=kept), pf.cross_validate(X[kept], y[kept])
    np.testing.assert_allclose(zeroed.scores, deleted.scores, rtol=1e-4)


def test_seeded_folds_are_stratified_and_keep_a_lone_row_for_training():
    y, loss = np.repeat([0, 1, 2, 3], [50, 10, 5, 1]), pf.plugin("multinomial", "loss")
    sample = check_sample(np.ones((66, 1)), y, loss)
    first, again, other = ([fold.test.tolist() for fold in make_folds(5, sample, loss, seed)] for seed in (0, 0, 1))
    assert first == again != other
    assert [np.bincount(y[test]).tolist() for test in first] == [[10, 2, 1]] * 5
    assert np.sort(first, axis=None).tolist() == list(range(65))


def test_a_class_with_no_training_row_is_left_out_of_that_fold():
    X, y = classification(40, 3)
    y[[0, 4]] = 7
    with pytest.warns(pf.ProxframeWarning, match="1 of 4 folds, first in fold 0"):
        found = pf.cross_validate(X, y, "multinomial", folds=LABELS, alphas=[0.05])
    (train, test), known = PAIRS[0], slice(2, None)
    fit = pf.solve(X[train], y[train], "multinomial", "l1:0.05")
    assert found.fold_scores[0, 0] == pytest.approx(fit.evaluate(X[test[known]], y[test[known]])["loss"], rel=1e-3)
    assert found.result.x.shape == (3, 3)


def test_cox_is_scored_by_what_the_test_rows_add_to_the_partial_likelihood():
    X, signal = regression()
    rng = np.random.default_rng(0)
    times, events = rng.exponential(np.exp(-signal / 2)), rng.uniform(size=40) < 0.7
    y = np.column_stack([times, events])

    def deviance(x, rows):
        z = X[rows] @ x
        return sum(logsumexp(z[times[rows] >= times[i]]) - X[i] @ x for i in rows[events[rows]])

    found = pf.cross_validate(X, y, "cox", folds=LABELS, alphas=[0.05], tol=1e-9)
    for score, (train, _) in zip(found.fold_scores[:, 0], PAIRS, strict=True):
        x = pf.solve(X[train], y[train], "cox", "l1:0.05", tol=1e-9).x
        assert score == pytest.approx((deviance(x, np.arange(40)) - deviance(x, train)) / 10, rel=1e-5)


@pytest.fixture(params=[1, 3])
def threads(request, monkeypatch):
    monkeypatch.setattr(fold_paths, "_PARALLEL_ENTRIES", 0)
    return request.param


def test_folds_side_by_side_give_the_same_bits(threads):
    X, y = classification()
    found, alone = (pf.cross_validate(X, y, "logistic", n_alphas=20, threads=count) for count in (threads, 1))
    np.testing.assert_array_equal(found.fold_scores, alone.fold_scores)
    np.testing.assert_array_equal(found.result.x, alone.result.x)


def test_ctrl_c_keeps_the_folds_that_are_done(threads):
    def interrupt(line):
        if " 0 of" not in line:
            raise KeyboardInterrupt

    with pytest.warns(pf.ConvergenceWarning, match="stopped after"):
        found = pf.cross_validate(*regression(), folds=8, n_alphas=10, threads=threads, progress=interrupt)
    assert 1 <= len(found.fold_scores) < 8
    assert found.scores.shape == (10,)
    assert found.result.converged
    assert not found.converged


def test_one_warning_covers_all_the_folds():
    with pytest.warns(pf.ConvergenceWarning, match="of 51 fits did not converge") as caught:
        found = pf.cross_validate(*regression(), n_alphas=10, max_iter=0)
    assert len(caught) == 1
    assert "did not converge" in repr(found)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 41}, "40 rows can be held out"),
        ({"folds": "five"}, "folds must be a count"),
        ({"folds": []}, "empty"),
        ({"folds": [0, 1]}, "the lengths differ"),
        ({"folds": np.zeros(40)}, "only one label"),
        ({"folds": np.where(LABELS, LABELS, np.nan)}, "NaN"),
        ({"folds": [([0, 1], [40])]}, "test rows of fold 0 must be"),
        ({"folds": [([0, 1], [])]}, "fold 0 has no test row"),
        ({"folds": [([0], [1], [2])]}, "must be a pair"),
        ({"folds": GroupKFold()}, "groups"),
        ({"scoring": "error"}, "does not suit"),
        ({"scoring": "mes"}, "unknown scoring"),
        ({"refit": True}, "'best' or '1se'"),
    ],
)
def test_bad_input_is_named(keywords, message):
    with pytest.raises(pf.InputError, match=message):
        pf.cross_validate(*regression(), **keywords)


def test_one_light_row_does_not_set_its_fold_apart_under_cox():
    rng = np.random.default_rng(0)
    X, folds = rng.normal(size=(300, 4)), np.arange(300) % 5
    y = np.column_stack([rng.exponential(np.exp(-X[:, 0])), rng.random(300) < 0.7])
    light, even = (
        pf.cross_validate(X, y, "cox", sample_weight=np.r_[first, np.ones(299)], folds=folds, alphas=[0.05])
        for first in (0.1, 1.0)
    )
    assert light.standard_errors[0] < 2 * even.standard_errors[0]


def test_the_standard_error_of_a_poisson_fit_is_that_of_half_its_deviance():
    rng = np.random.default_rng(0)
    X, exposure, labels = rng.normal(size=(400, 8)), rng.uniform(10, 200, 400), np.arange(400) % 4
    y = rng.poisson(exposure * np.exp(X[:, :3] @ [0.3, -0.2, 0.1]))
    found = pf.cross_validate(X, y, "poisson", offset=np.log(exposure), folds=labels, n_alphas=20, refit="1se")
    halves = []
    for test in (labels == k for k in range(4)):
        fit = pf.solve(
            X[~test], y[~test], "poisson", f"l1:{found.best_alpha}", offset=np.log(exposure[~test]), tol=1e-9
        )
        halves.append(mean_poisson_deviance(y[test], fit.predict(X[test], np.log(exposure[test]))) / 2)
    assert found.standard_errors[found.scores.argmin()] == pytest.approx(np.std(halves, ddof=1) / 2, rel=0.01)
    assert found.result.x[:3].all()


def test_a_negligible_weight_leaves_the_standard_errors_of_a_cox_fit():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(600, 6)), rng.lognormal(size=600)
    y = np.c_[rng.exponential(np.exp(-X[:, :2] @ [0.8, -0.5])), rng.random(600) < 0.7]
    without, faint = (
        pf.cross_validate(X, y, "cox", sample_weight=np.r_[first, weights[1:]], folds=np.arange(600) % 4, n_alphas=20)
        for first in (0, 1e-20)
    )
    np.testing.assert_allclose(faint.standard_errors, without.standard_errors, atol=1e-5)
    assert without.alpha_1se < without.alphas[2]


@pytest.mark.parametrize("sites", [LABELS * 1.5, np.array(list("dbca"))[LABELS]])
def test_the_folds_can_be_a_column(sites):
    X, y = regression(40, 3)
    frame = pd.DataFrame({"a": X[:, 0], "site": sites, "b": X[:, 1], "c": X[:, 2], "y": y})
    found = pf.cross_validate(frame, "y", folds="site", n_alphas=5)
    np.testing.assert_allclose(found.scores, pf.cross_validate(X, y, folds=LABELS, n_alphas=5).scores, rtol=1e-5)
    assert found.result.feature_names == ["a", "b", "c"]
    with pytest.raises(pf.InputError, match=r"'town'.*It has: a, site, b, c"):
        pf.cross_validate(frame, "y", folds="town")
