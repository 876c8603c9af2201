import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
import scipy.sparse
from numba import njit
from scipy.optimize import linprog
from scipy.stats import norm
from sklearn.linear_model import MultiTaskLasso, lasso_path

import proxframe as pf
from proxframe.api.path import largest_alpha
from proxframe.contracts import SeparableProx
from support import classification, regression

WEIGHTS = np.array([0.0, 2.0, 1.0, 0.5, 3.0])


def pull(X, y, free=()):
    """Minus the gradient of the squared loss, once the intercept and the `free` columns are fitted."""
    basis = np.column_stack([np.ones(len(y)), X[:, list(free)]])
    return X.T @ (y - basis @ np.linalg.lstsq(basis, y)[0]) / len(y)


def lasso(**parameters):
    return pf.plugin("l1", "prox").replace(**parameters)


@dataclass(frozen=True)
class Doubled(SeparableProx):
    """A stranger's prox, whose kernels read only a field that is derived from alpha."""

    alpha: float = 1.0
    strength: float = field(init=False, default=0.0)

    def __post_init__(self):
        object.__setattr__(self, "strength", 2 * self.alpha)

    @njit
    def value_at(self, x, j):
        return self.strength * abs(x)

    @njit
    def prox_at(self, x, step, j):
        return np.sign(x) * max(abs(x) - step * self.strength, 0.0)


def slope_threshold(X, y):
    sequence = norm.ppf(1 - 0.1 * np.arange(1, 6) / 10)
    return (np.sort(abs(pull(X, y)))[::-1].cumsum() / sequence.cumsum()).max()


THRESHOLDS = {
    "l0": ("l0", lambda X, y: (pull(X, y) ** 2 / X.var(axis=0)).max() / 2),
    "l1": ("l1", lambda X, y: abs(pull(X, y)).max()),
    "free": (lasso(weights=WEIGHTS), lambda X, y: (abs(pull(X, y, [0]))[1:] / WEIGHTS[1:]).max()),
    "negative": ("l1:upper=0", lambda X, y: (-pull(X, y)).max()),
    "elastic-net": ("elastic-net:l1_ratio=0.25", lambda X, y: 4 * abs(pull(X, y)).max()),
    "groups": ("group-lasso:groups=2", lambda X, y: max(map(np.linalg.norm, np.split(pull(X, y), [2, 4])))),
    "slope": ("slope", slope_threshold),
    "mcp": ("mcp", lambda X, y: abs(pull(X, y)).max()),
    "stranger": (Doubled(), lambda X, y: abs(pull(X, y)).max() / 2),
}


@pytest.mark.parametrize("name", THRESHOLDS)
@pytest.mark.parametrize("scale", [1.0, 1e-8, 1e6])
def test_the_largest_alpha_is_exact(name, scale):
    (prox, formula), (X, y) = THRESHOLDS[name], regression()
    y, penalised = y * scale, slice(int(name == "free"), None)
    top = largest_alpha(X, y, prox=prox)
    assert top == pytest.approx(formula(X, y), rel=1e-8)
    default = pf.path(X, y, prox=prox, n_alphas=2, alpha_ratio=0.99)
    for found in default, pf.path(X, y, prox=prox, alphas=default.alphas):
        assert found.alphas[0] == top
        assert not found.x[0, penalised].any()
        assert found.x[1, penalised].any()


def test_bounds_that_exclude_zero_hold_x_at_the_bound():
    X, y = regression()
    found = pf.path(X, y, prox="l1:lower=0.25", n_alphas=2, alpha_ratio=0.99)
    assert found.alphas[0] == pytest.approx(pull(X, y - X.sum(axis=1) / 4).max())
    assert (found.x[0] == 0.25).all()
    assert found.x[1].max() > 0.25


def test_total_variation_starts_from_the_best_constant():
    X, y = regression()
    found = pf.path(X, y, prox="total-variation", n_alphas=2, alpha_ratio=0.99)
    level = np.polyfit(X.sum(axis=1), y, 1)[0]
    assert found.alphas[0] == pytest.approx(abs(pull(X, y - level * X.sum(axis=1)).cumsum()).max(), rel=1e-5)
    assert found.x[0] == pytest.approx(level, rel=1e-3)
    assert np.ptp(found.x[0]) < 1e-12 < np.ptp(found.x[1])


def test_the_largest_alpha_of_a_loss_with_a_kink_matches_its_linear_programme():
    X, y = classification(60, 4)
    signed = (X * y[:, None]).T / len(y)
    # The least t with |X'(y u)| <= t, over the multipliers u of the null model, which are 1 on the smaller class.
    bounds = [(float(label != np.sign(y.sum())), 1) for label in y] + [(0, None)]
    limits = np.block([[signed, -np.ones((4, 1))], [-signed, -np.ones((4, 1))]])
    exact = linprog([0] * 60 + [1], limits, np.zeros(8), [[*y, 0]], [0], bounds).fun
    assert exact <= largest_alpha(X, y, "hinge") <= 1.005 * exact


def test_a_ridge_has_no_largest_alpha_and_its_grid_runs_from_zero_to_least_squares():
    X, y = regression()
    found, centred = pf.path(X, y, prox="l2", tol=1e-12), X - X.mean(axis=0)
    exact = [np.linalg.solve(centred.T @ centred / 40 + alpha * np.eye(5), pull(X, y)) for alpha in [*found.alphas, 0]]
    assert largest_alpha(X, y, prox="l2") == np.inf
    np.testing.assert_allclose(found.x, exact[:-1], atol=1e-5)
    assert abs(found.x[0]).max() < 0.01
    np.testing.assert_allclose(found.x[-1], exact[-1], atol=1e-3)


@pytest.mark.parametrize("level", [0.0, 0.1, 7e9])
def test_a_constant_target_has_a_finite_grid(level):
    X, y = regression()[0], np.full(40, level)
    found = pf.path(X, y)
    assert largest_alpha(X, y) == 0
    assert (np.diff(found.alphas) < 0).all()
    assert 0 < found.alphas[-1] < found.alphas[0] < np.inf
    assert not found.x.any()
    np.testing.assert_allclose(found.intercepts, level)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("shape", [(40, 5), (30, 300)])
def test_the_lasso_path_matches_scikit_learn(storage, shape):
    X, y = regression(*shape)
    found = pf.path(storage(X), y, intercept=False, alpha_ratio=0.01)
    x = lasso_path(X, y, alphas=found.alphas, tol=1e-12, max_iter=100_000)[1].T
    best = ((x @ X.T - y) ** 2).mean(axis=1) / 2 + found.alphas * abs(x).sum(axis=1)
    assert found.x.shape == (100, shape[1])
    np.testing.assert_allclose(found.x, x, atol=1e-3)
    assert (found.objectives - best <= (found.certificates + 1e-13) * best).all()
    assert found.n_active.tolist() == np.count_nonzero(found.x, axis=1).tolist()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("method", ["auto", "coordinate:updates=residual"])
def test_every_point_of_a_logistic_path_is_optimal(seed, method):
    X, y = classification(60, 150, seed)
    rng = np.random.default_rng(seed)
    X, weights, offset = X * rng.lognormal(size=150) + 3, rng.uniform(size=60), rng.normal(size=60)
    keywords = {"sample_weight": weights, "offset": offset, "standardize": True}
    found = pf.path(X, y, "logistic", alpha_ratio=0.02, method=method, **keywords)
    deviations = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    losses = np.logaddexp(0, -y * (found.x @ X.T + found.intercepts[:, None] + offset))
    objectives = np.average(losses, axis=1, weights=weights) + found.alphas * (abs(found.x) @ deviations)
    np.testing.assert_allclose(found.objectives, objectives, rtol=1e-11)
    for place in range(0, 100, 9):
        cold = pf.solve(X, y, "logistic", f"l1:{found.alphas[place]}", tol=1e-10, **keywords).objective
        assert objectives[place] - cold <= (found.certificates[place] + 1e-11) * cold <= 1.001e-6 * cold


def test_most_points_of_a_smooth_path_take_one_pass_over_the_data():
    found = pf.path(*classification(40, 2000), "logistic", intercept=False)
    assert found.iterations.sum() < 125
    assert found[-1].history["passes"][-1] < 150


@pytest.mark.parametrize("named", [{"step": "bb"}, {"method": "saga"}, {"mirror": "euclidean"}])
def test_any_method_follows_the_same_path(named):
    X, y = regression()
    found, usual = pf.path(X, y, n_alphas=8, **named), pf.path(X, y, n_alphas=8)
    assert named.items() <= found.parts.items()
    assert not found.x[0].any()
    np.testing.assert_allclose(found.objectives, usual.objectives, rtol=2e-6)


def test_several_outputs():
    X, y = regression()
    Y = np.column_stack([y, X[:, 2] - y])
    found = pf.path(X, Y, "multitask", "l21", n_alphas=30, tol=1e-10)
    peer = MultiTaskLasso(found.alphas[12], tol=1e-12).fit(X, Y)
    assert found.x.shape == (30, 5, 2)
    assert found.n_active[:2].tolist() == [0, 1]
    np.testing.assert_allclose(found.x[12], peer.coef_.T, atol=1e-5)
    np.testing.assert_allclose(found.intercepts[12], peer.intercept_, atol=1e-5)
    assert set(found.coefficients()["output"]) == {"output_1", "output_2"}


def test_alphas_keep_their_order_and_each_point_is_a_result(tmp_path):
    (X, y), alphas = regression(), [0.01, 5.0, 0.0, 0.3, 0.3]
    found = pickle.loads(pickle.dumps(pf.path(X, y, prox="l1:9", alphas=alphas)))
    assert found.alphas.tolist() == alphas
    for alpha, x, result in zip(alphas, found.x, found, strict=True):
        assert result.converged
        assert result.prox.alpha == alpha
        assert result.objective == pytest.approx(pf.solve(X, y, prox=f"l1:{alpha}").objective, rel=2e-6)
        np.testing.assert_array_equal(result.x, x)
    found[0].save(tmp_path / "m.json")
    np.testing.assert_array_equal(pf.load_model(tmp_path / "m.json").predict(X), found[0].predict(X))
    assert found.parts["prox"] == "l1"
    assert repr(found).count("converged") == 6


def test_one_warning_covers_all_that_did_not_converge():
    X, y = regression()
    with pytest.warns(pf.ConvergenceWarning, match="99 of 100 alphas did not converge") as caught:
        found = pf.path(X, y, max_iter=0)
    assert len(caught) == 1
    assert found.statuses == ["converged"] + ["max-iter"] * 99
    assert not found.converged
    assert not found[1].converged


def test_ctrl_c_and_the_time_limit_keep_what_is_done():
    def interrupt(line):
        if line.startswith("alpha 2 "):
            raise KeyboardInterrupt

    X, y = regression()
    with pytest.warns(pf.ConvergenceWarning, match="stopped after 2 of 4"):
        found = pf.path(X, y, alphas=[0.1, 0.5, 0.2, 1.0], progress=interrupt)
    assert found.alphas.tolist() == [0.5, 1.0]
    assert not found.converged
    with pytest.warns(pf.ConvergenceWarning, match="stopped after"):
        assert len(pf.path(X, y, max_time=0)) <= 2


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"prox": "simplex"}, "has no alpha to vary; use prox .*'l1'"),
        ({"alphas": [1, -1]}, "entry 1 is -1"),
        ({"alphas": [np.nan]}, "entry 0 is nan"),
        ({"alphas": []}, "one or more"),
        ({"alphas": 20}, "use n_alphas"),
        ({"n_alphas": 0}, "at least 1"),
        ({"n_alphas": 10**12}, "the limit is"),
        ({"alpha_ratio": 1}, "between 0 and 1"),
    ],
)
def test_bad_input_is_named(keywords, message):
    with pytest.raises(pf.InputError, match=message):
        pf.path(*regression(), **keywords)


@pytest.mark.parametrize("prox", ["mcp", "l0", "l-half"])
def test_a_logistic_path_under_a_prox_that_jumps_starts_at_the_null_model(prox):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 10)), rng.random(100) > 0.5
    assert pf.path(X, y, "logistic", prox, n_alphas=3).n_active[0] == 0


def test_its_parts_leave_out_only_the_alpha_that_it_varies():
    path = pf.path(*regression(), prox=pf.scale("l1:2.5", 3.0), n_alphas=3)
    assert path.parts["prox"].endswith(":inner=(l1:alpha=2.5)")


def test_a_point_names_the_method_that_finished_it():
    X, y = regression(300, 40)
    y = 1e4 * (y + np.random.default_rng(0).normal(size=300))
    single, path = pf.solve(X, y, "huber", "l1:0.001"), pf.path(X, y, "huber", alphas=[0.001])
    assert single.parts["method"].startswith("primal-dual")
    assert path[0].parts == single.parts


@pytest.mark.parametrize("shape", [(60, 150), (600, 450)])
def test_most_points_of_a_lasso_path_take_one_step_from_a_prediction(shape):
    X, y = regression(*shape)
    path = pf.path(X, y, intercept=False, alpha_ratio=0.02)
    reference = lasso_path(X, y, alphas=path.alphas, tol=1e-12, max_iter=100_000)[1].T
    np.testing.assert_allclose(path.x, reference, atol=1e-4)
    assert path.iterations.sum() <= 110


def test_alphas_that_are_too_far_apart_to_extrapolate():
    assert pf.path(*regression(), alphas=[0.1, 1e-300, 1e-300]).converged


@pytest.mark.parametrize("function", [pf.path, pf.cross_validate, pf.compare])
def test_progress_must_be_a_function(function):
    with pytest.raises(pf.InputError, match="progress must be a function"):
        function(*regression(), progress=True)
