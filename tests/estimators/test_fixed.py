import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import load_iris
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import proxframe as pf
from proxframe.estimators import ProxClassifier, ProxRegressor
from support import classification, regression


def three_classes():
    X, y = classification()
    return X, np.array(["a", "b", "c"])[(y > 0).astype(int) + (X[:, 0] > 0.5 * X[::-1, 1])]


@pytest.mark.filterwarnings("ignore:alpha has no effect")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [ProxRegressor(), ProxClassifier()], ids=repr)
def test_scikit_learns_checks(estimator):
    failed = {
        c["check_name"]: c["exception"] for c in check_estimator(estimator, on_fail=None) if c["status"] == "failed"
    }
    assert not failed


def test_the_lasso_matches_scikit_learn():
    X, y = regression()
    ours, theirs = ProxRegressor(prox="l1", alpha=0.1, tol=1e-12).fit(X, y), Lasso(0.1, tol=1e-12).fit(X, y)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-6)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-6)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("problem", [classification, three_classes])
def test_logistic_and_multinomial_match_scikit_learn(problem, class_weight):
    X, y = problem()
    ours = ProxClassifier(alpha=0.01, tol=1e-12, class_weight=class_weight).fit(X, y)
    theirs = LogisticRegression(alpha=0.01 * len(y), tol=1e-10, class_weight=class_weight).fit(X, y)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-5)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-5)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-5)


def test_a_two_class_loss_fits_each_class_against_the_rest():
    X, y = three_classes()
    ours = ProxClassifier("logistic", alpha=0.01, tol=1e-12).fit(X, y)
    theirs = OneVsRestClassifier(LogisticRegression(alpha=0.01 * len(y), tol=1e-10)).fit(X, y)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-5)
    assert np.array_equal(ours.predict(X), theirs.predict(X))


def test_only_a_likelihood_offers_probabilities():
    assert not hasattr(ProxClassifier("hinge"), "predict_proba")
    with pytest.raises(pf.SpecError, match="use ProxRegressor"):
        ProxClassifier("squared").fit(*classification())


def test_a_parallel_grid_search_over_a_pipeline_with_a_plugin_instance():
    X, y = regression()
    pipeline = make_pipeline(StandardScaler(), ProxRegressor(prox=pf.plugin("l1")))
    search = GridSearchCV(pipeline, {"proxregressor__alpha": [10.0, 0.01, 1.0]}, cv=2, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"proxregressor__alpha": 0.01}
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_column_names_and_warm_starts():
    X, y = regression()
    estimator = ProxRegressor(prox="l1:0.1", warm_start=True).fit(pd.DataFrame(X, columns=list("abcde")), y)
    assert estimator.result_.feature_names == list("abcde")
    assert estimator.set_params(tol=1e-4).fit(X, y).n_iter_ == 0


@pytest.mark.parametrize("loss", ["auto", "logistic"])
def test_a_class_of_weight_zero_is_absent(loss):
    X, y = load_iris(return_X_y=True)
    weighted = ProxClassifier(loss, class_weight={0: 0, 1: 1, 2: 1}, tol=1e-12).fit(X, y)
    without = ProxClassifier(loss, tol=1e-12).fit(X[50:], y[50:])
    assert weighted.classes_.tolist() == [1, 2]
    assert (weighted.predict(X) == without.predict(X)).all()
    np.testing.assert_allclose(weighted.predict_proba(X), without.predict_proba(X), atol=1e-4)


def test_a_warm_start_survives_other_units_features_and_classes():
    X, labels = load_iris(return_X_y=True)
    counts = ProxRegressor("poisson", "l2:0.01", warm_start=True).fit(X, labels).fit(1000 * X, labels)
    np.testing.assert_allclose(counts.coef_, ProxRegressor("poisson", "l2:0.01").fit(1000 * X, labels).coef_)
    classifier = ProxClassifier(warm_start=True).fit(X, labels > 0).fit(X, labels)
    assert classifier.fit(X[:, :3], labels).coef_.shape == (3, 3)
    assert classifier.fit(X[:, :3], labels + (X[:, 0] > 7)).coef_.shape == (4, 3)


def test_a_search_scores_with_the_offset_or_not_at_all():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 3))
    offset = rng.normal(size=200) + 3 * X[:, 0]
    y = offset - 2 * X[:, 0] + rng.normal(size=200)
    search = GridSearchCV(ProxRegressor(prox="l1"), {"alpha": [10, 0.001]}, error_score="raise")
    with pytest.raises(pf.InputError, match="enable_metadata_routing"):
        search.fit(X, y, offset=offset)
    with sklearn.config_context(enable_metadata_routing=True):
        assert search.fit(X, y, offset=offset).best_params_ == {"alpha": 0.001}


def test_a_search_ranks_cox_fits_by_their_concordance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = np.c_[rng.exponential(np.exp(-X[:, 0])), rng.random(200) < 0.7]
    scores = GridSearchCV(ProxRegressor("cox", "l1"), {"alpha": [10, 0.01]}).fit(X, y).cv_results_["mean_test_score"]
    assert scores[0] == 0.5 < 0.65 < scores[1]


def test_a_negative_class_weight_is_named():
    with pytest.raises(pf.InputError, match="class_weight"):
        ProxClassifier(class_weight={-1: -1, 1: 1}).fit(*classification())
