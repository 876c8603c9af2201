"""The bound on the conjugate of a loss that has none, against the closed forms of built-ins with theirs removed."""

import math

import numpy as np
import pytest

import proxframe as pf
from proxframe.contracts import Loss
from proxframe.data import check_sample
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.objective import DERIVATIVES
from proxframe.fusion import Team

RNG = np.random.default_rng(0)
X = RNG.normal(size=(700, 5))
SIGNAL = X @ [1, -0.5, 0, 0.2, 0]
WEIGHTS = RNG.integers(0, 3, len(X)).astype(float)
TARGETS = {
    "logistic": np.sign(SIGNAL + RNG.logistic(size=len(X))),
    "poisson": RNG.poisson(np.exp(SIGNAL)).astype(float),
    "huber": SIGNAL + RNG.standard_t(2, len(X)),  # many rows lie where it is straight
}


def without_conjugate(name):
    return type("Bare", (type(pf.plugin(name, "loss")),), {"conjugate": Loss.conjugate})()


def conjugates(name, scale, moved=0.0):
    """The bound and the exact value, at a multiple of the slopes at one point, from scores at another."""
    for loss in without_conjugate(name), pf.plugin(name, "loss"):
        objective = LinearModel(check_sample(X, TARGETS[name], loss, WEIGHTS), loss, False, Team.of(1)).objective
        objective.value(np.full(5, 0.3 + moved), 1)
        objective.gradient(np.full(5, 0.3), 0, np.empty(5))
        yield objective.conjugate(DERIVATIVES, scale, near=1)


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize(("scale", "moved"), [(0.5, 0.0), (0.99, 0.0), (1.0, 0.01), (0.9, 0.5)])
def test_it_is_never_below_the_conjugate(name, scale, moved):
    bound, exact = conjugates(name, scale, moved)
    assert exact - 1e-14 <= bound


@pytest.mark.parametrize(("name", "slack"), [("logistic", 1e-9), ("poisson", 1e-8), ("huber", 1e-4)])
def test_it_is_tight_near_the_slopes(name, slack):
    bound, exact = conjugates(name, 1.0)
    assert bound == pytest.approx(exact, abs=1e-14)
    bound, exact = conjugates(name, 1 - 1e-5)
    assert exact - 1e-14 <= bound <= exact + slack


@pytest.mark.parametrize("name", TARGETS)
def test_a_slope_that_the_loss_never_has_is_out_of_reach(name):
    assert list(conjugates(name, 30.0)) == [math.inf, math.inf]


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize(("prox", "method"), [("l1:0.02", "auto"), ("l1:0.02", "gradient"), ("l2:0.01", "lbfgs")])
def test_a_fit_gets_a_gap_that_covers_its_error(name, prox, method):
    data = {"X": X, "y": TARGETS[name], "prox": prox, "sample_weight": WEIGHTS}
    best = pf.solve(**data, loss=name, tol=1e-12).objective
    found = pf.solve(**data, loss=without_conjugate(name), method=method, tol=1e-4)
    assert found.certificate_kind == "gap"
    assert (found.objective - best) / abs(best) <= found.certificate <= 1e-4
