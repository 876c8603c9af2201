"""A few nearly equal sparse columns must not hold up a large working set."""

import numpy as np
import pytest
from scipy import sparse

import proxframe as pf
from proxframe.engine.quadratic.dwelling import Dwelling
from proxframe.engine.quadratic.subproblem import CycledSubproblem


def solve_and_count_epochs(monkeypatch, X, y):
    epochs, minimise = [], CycledSubproblem.minimise

    def counting(self, *arguments):
        found = minimise(self, *arguments)
        epochs.append(self.minimiser.epochs)
        return found

    with monkeypatch.context() as patch:
        patch.setattr(CycledSubproblem, "minimise", counting)
        return pf.solve(X, y, prox="l1:1e-6", method="newton:updates=residual", intercept=False), sum(epochs)


@pytest.mark.filterwarnings("ignore::proxframe.ConvergenceWarning")
def test_an_exact_solve_on_the_few_saves_most_epochs(monkeypatch):
    rng = np.random.default_rng(0)
    base = sparse.random_array((3000, 600), density=0.005, format="csc", rng=rng, data_sampler=rng.standard_normal)
    twins = base[:, :8]
    twins.data *= 1 + 0.005 * rng.normal(size=twins.nnz)
    X = sparse.hstack([base, twins], format="csc")
    y = X @ np.concatenate([1 + rng.random(600), np.ones(8)]) + 1e-3 * rng.normal(size=3000)
    fit, epochs = solve_and_count_epochs(monkeypatch, X, y)
    assert fit.converged
    slopes = X.T @ (y - X @ fit.x) / len(y)
    np.testing.assert_allclose(slopes[fit.x != 0], 1e-6 * np.sign(fit.x[fit.x != 0]), rtol=1e-3)
    assert np.abs(slopes).max() < 1.001e-6
    monkeypatch.setattr(Dwelling, "run", lambda self: None)
    assert 3 * epochs < solve_and_count_epochs(monkeypatch, X, y)[1]
