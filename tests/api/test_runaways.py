"""Fits in which some coefficients have no finite best value."""

import warnings

import numpy as np
import pandas as pd
import pytest

import proxframe as pf

RNG = np.random.default_rng(0)
ZONES = RNG.integers(0, 60, 1500)
POLICIES = pd.DataFrame({"age": RNG.normal(size=1500), "zone": [f"z{zone:02}" for zone in ZONES]})
CLAIMS = RNG.poisson(np.exp(0.3 * POLICIES["age"] + RNG.normal(-1.5, 1, 60)[ZONES])) * (ZONES > 0)


@pytest.mark.parametrize(("loss", "y"), [("poisson", CLAIMS), ("logistic", CLAIMS > 0)])
def test_levels_with_no_claims_are_named_unless_a_ridge_holds_them(loss, y):
    totals = np.bincount(ZONES, y)
    count = np.count_nonzero((totals == 0) | ((totals == np.bincount(ZONES)) & (loss == "logistic")))
    with pytest.warns(pf.ProxframeWarning, match=f"^{count} levels with .*: zone=z00, "):
        assert pf.solve(POLICIES, y, loss).iterations < 20
    with warnings.catch_warnings(action="error"):
        pf.solve(POLICIES, y, loss, ridge=1e-4)
        pf.solve(POLICIES[["age"]].assign(half=np.resize(["a", "b"], 1500)), y, loss)


def test_a_concave_path_over_such_levels_converges_and_leaves_no_specks():
    with pytest.warns(pf.ProxframeWarning, match="always 0"):
        path = pf.path(POLICIES, CLAIMS, "poisson", "mcp", standardize=True, n_alphas=20)
    assert path.iterations.max() < 60
    assert np.abs(path.x[path.x != 0]).min() > 1e-8


@pytest.mark.parametrize("call", [pf.solve, pf.path])
def test_a_flat_penalty_warns_of_separable_classes(call):
    X = np.random.default_rng(1).normal(size=(60, 3))
    with pytest.warns(pf.ProxframeWarning, match="separable"):
        call(X, X[:, 2] > 0, "logistic", "mcp:0.1")
