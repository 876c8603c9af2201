"""The bound from a few rows of a tall problem never passes a point that is too far out."""

import numpy as np
import pytest
from scipy import optimize

import proxframe as pf
from proxframe.api.pose import Inputs, posed
from proxframe.engine.certificates import certifier
from proxframe.engine.certificates.few_rows import decrement_bound
from proxframe.engine.objective import CHECKED


def tall(rng, gap):
    """Columns 0 and 1 differ by `gap`, and y leans on their difference. Column 2 is in three rows only."""
    X, hidden = rng.normal(size=(20_000, 12)), rng.normal(size=20_000)
    X[:, 1] = X[:, 0] + gap * hidden
    X[:, 2] *= np.isin(np.arange(20_000), [7, 501, 9003]) if rng.random() < 0.3 else 1
    return X, X @ rng.normal(size=12) + 0.1 * hidden + rng.normal(size=20_000)


@pytest.mark.parametrize("prox", ["none", "non-negative"])
def test_the_bound_is_above_the_true_distance(prox):
    passed = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = tall(rng, 10.0 ** -(seed % 6))
        best = np.linalg.lstsq(X, y, rcond=None)[0] if prox == "none" else optimize.nnls(X, y)[0]
        with posed(Inputs(X, y, False), "squared", prox, 0.0, "newton") as (problem, _, _), np.errstate(all="ignore"):
            for size in (1e-2, 1e-4, 1e-6):
                x, gradient = best * (1 + size * rng.normal(size=12)), np.empty(12)
                value = problem.objective.gradient(x, CHECKED, gradient)
                problem.objective.fix_curvature(CHECKED)
                bound = decrement_bound(problem, x, gradient, 1e-3, value, 20)[0]
                passed += bound <= 1e-3
                assert bound > 1e-3 or bound + 1e-13 >= value - np.mean((X @ best - y) ** 2) / 2
    assert passed >= 8


@pytest.mark.parametrize("gap", [1.0, 1e-3, 1e-7])
@pytest.mark.parametrize("method", ["newton", "lbfgs"])
def test_a_success_is_true_and_well_conditioned_data_needs_no_other_solve(method, gap, monkeypatch):
    X, y = tall(np.random.default_rng(2), gap)
    if gap == 1:
        monkeypatch.delattr(certifier, "newton_decrement")
    result, design = pf.solve(X, y, method=method), np.column_stack([X, np.ones(len(y))])
    optimum = np.linalg.lstsq(design, y, rcond=None)[1][0] / (2 * len(y))
    assert result.converged or (method == "lbfgs" and gap < 1e-3)
    assert not result.converged or result.objective <= optimum * (1 + 1e-6)
