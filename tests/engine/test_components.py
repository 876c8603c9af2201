"""Ridge paths on wide data run on the principal components of the rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge

import proxframe as pf
from benchmarks import generated
from proxframe.engine.components import Components

ROWS, FEATURES = 40, 3000
RNG = np.random.default_rng(0)
WEIGHTS, OFFSET = RNG.integers(3, size=ROWS), RNG.normal(size=ROWS)

pytestmark = pytest.mark.filterwarnings("ignore::proxframe.ConvergenceWarning")


@pytest.fixture
def lifts(monkeypatch):
    """How many points each product took back from its components."""
    seen, lifted = [], Components.lifted
    monkeypatch.setattr(Components, "lifted", lambda self, fits: seen.append(len(fits)) or lifted(self, fits))
    return seen


def data(loss="squared", outputs=1):
    rng = np.random.default_rng(1)
    X = generated.correlated(rng, ROWS, FEATURES) + rng.normal(size=FEATURES)
    return X, generated.target(rng, X, loss, 10, outputs)


def assert_solves_each_alpha(path, X, y, **keywords):
    assert path.converged
    for fit in path[::33]:
        alone = pf.solve(X, y, fit.loss, fit.prox, tol=1e-10, **keywords)
        assert fit.objective == pytest.approx(alone.objective, rel=2e-6)
        restarted = pf.solve(X, y, fit.loss, fit.prox, x0=fit, max_iter=0, tol=1.0, **keywords)
        assert restarted.objective == pytest.approx(fit.objective, rel=1e-8)


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array, sparse.csc_array])
def test_the_coefficients_are_those_of_scikit_learn(lifts, storage):
    X, y = data()
    X = X.astype(np.float32).astype(float)
    path = pf.path(storage(X), y, prox="l2")
    for fit in path[::33]:
        peer = Ridge(ROWS * fit.prox.alpha, solver="svd").fit(X, y)
        assert_allclose(fit.x, peer.coef_, atol=1e-6 * np.abs(peer.coef_).max())
        assert fit.intercept == pytest.approx(peer.intercept_, abs=1e-6)
    assert sum(lifts) == 100


@pytest.mark.parametrize(("loss", "outputs"), [("squared", 1), ("logistic", 1), ("multinomial", 3), ("multitask", 2)])
@pytest.mark.parametrize(
    "keywords",
    [{"ridge": 0.01}, {"intercept": False, "standardize": True}, {"sample_weight": WEIGHTS, "offset": OFFSET}],
)
def test_a_path_on_components_solves_the_whole_problem(lifts, loss, outputs, keywords):
    X, y = data(loss, outputs)
    X[1], X[:, 4] = X[0], 7.0
    assert_solves_each_alpha(pf.path(X, y, loss, "l2", alpha_ratio=1e-5, **keywords), X, y, **keywords)
    assert sum(lifts) == 100


def test_validation_scores_are_those_on_the_data(lifts):
    X, y = data()
    found, plain = (pf.cross_validate(X, y, prox="l2", method=method) for method in ("auto", "newton"))
    assert_allclose(found.fold_scores, plain.fold_scores, rtol=1e-4)
    assert sum(lifts) == 500


def test_the_data_is_kept_where_components_would_change_the_problem(lifts):
    X, y = data()
    pf.path(X, y, prox=pf.shift("l2", 0.01))
    pf.path(X, y, prox="elastic-net:l1_ratio=0,lower=0", n_alphas=30, alpha_ratio=0.1)
    pf.path(X, y, prox="l2", callback=lambda state: False)
    assert pf.path(X, y, prox="l2", step="backtracking", max_iter=2).parts["step"] == "backtracking"
    X[:, 0] *= 1e8
    pf.path(X, y, prox="l2", alphas=np.geomspace(1, 1e-3, 50))
    assert not lifts


def test_an_interrupt_keeps_the_points_that_were_taken_back(monkeypatch):
    lifted, sizes = Components.lifted, []

    def interrupted(self, fits):
        if len(sizes) == 3:
            raise KeyboardInterrupt
        sizes.append(len(fits))
        return lifted(self, fits)

    monkeypatch.setattr(Components, "lifted", interrupted)
    path = pf.path(*data(), prox="l2")
    assert 0 < len(path) == sum(sizes) < 100
