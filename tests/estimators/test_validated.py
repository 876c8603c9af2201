import pickle
import warnings

import numpy as np
import pytest
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import check_estimator

from proxframe.errors import ProxframeWarning
from proxframe.estimators import ProxClassifier, ProxClassifierCV, ProxRegressorCV
from support import classification, regression


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [ProxRegressorCV(n_alphas=5), ProxClassifierCV(n_alphas=5)], ids=repr)
def test_scikit_learns_checks(estimator):
    checks = check_estimator(estimator, on_fail=None)
    assert not {check["check_name"]: check["exception"] for check in checks if check["status"] == "failed"}


def test_the_lasso_matches_scikit_learn():
    X, y = regression()
    alphas, folds = np.geomspace(1, 0.001, 20), KFold(4)
    ours = ProxRegressorCV(alphas=alphas, cv=folds, scoring="mse", tol=1e-12).fit(X, y)
    theirs = LassoCV(alphas=alphas, cv=folds, tol=1e-12).fit(X, y)
    assert ours.alpha_ == theirs.alpha_
    assert ours.scores_ == pytest.approx(theirs.mse_path_.mean(axis=1), rel=1e-5)
    assert pickle.loads(pickle.dumps(ours)).coef_ == pytest.approx(theirs.coef_, abs=1e-6)


def test_the_refit_is_at_the_chosen_alpha():
    X, y = classification()
    best, sparse = (ProxClassifierCV(n_alphas=10, refit=rule, tol=1e-12).fit(X, y) for rule in ("best", "1se"))
    assert sparse.alpha_ > best.alpha_ == best.alphas_[best.scores_.argmin()]
    direct = ProxClassifier(prox="l1", alpha=sparse.alpha_, tol=1e-12).fit(X, y)
    assert sparse.coef_ == pytest.approx(direct.coef_, abs=1e-5)


def test_each_class_gets_its_own_alpha_under_a_two_class_loss():
    X, y = classification()
    fitted = ProxClassifierCV("logistic", n_alphas=5, cv=KFold(3)).fit(X, y + (y > 0) * (X[:, 0] > 0))
    assert (fitted.alpha_.shape, fitted.coef_.shape) == ((3,), (3, 8))


def test_cv_takes_labels_or_none():
    X, y = classification()
    labels = np.arange(len(y)) % 3
    pairs = ((np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(3))
    for one, other in ((labels, pairs), (None, 5)):
        first, second = (ProxClassifierCV(cv=cv, n_alphas=5).fit(X, y).scores_ for cv in (one, other))
        np.testing.assert_allclose(first, second)


def test_it_warns_if_the_grid_ends_too_soon():
    X, y = regression()
    with pytest.warns(ProxframeWarning, match="smaller alpha_ratio"):
        ProxRegressorCV(n_alphas=5, alpha_ratio=0.3).fit(X, y)
    with warnings.catch_warnings(action="error"):
        ProxRegressorCV().fit(X, y)
