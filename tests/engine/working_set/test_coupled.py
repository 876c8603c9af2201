"""Residual updates that follow how the softmax couples a row's scores."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

import proxframe as pf
from benchmarks import generated
from proxframe.api.pose import Inputs, posed
from proxframe.engine.quadratic.coupled_subproblem import CoupledSubproblem
from proxframe.engine.quadratic.selection import Selector


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_the_models_minimiser_is_the_newton_step(store, intercept):
    rng = np.random.default_rng(0)
    X, weights = np.maximum(rng.normal(size=(50, 4)), 0) * [1, 10, 0.1, 1], np.resize([1, 0, 2, 0.5], 50)
    inputs = Inputs(store(X), np.arange(50) % 3, intercept, weights)
    with posed(inputs, "multinomial", "l1:0", 0.01, "newton") as (problem, _, _):
        point, gradient = 0.3 * rng.normal(size=problem.null.size), np.empty(problem.null.size)
        problem.objective.gradient(point, 0, gradient)
        sub = CoupledSubproblem(problem, Selector(problem.penalty, (4, 3)).working_set(np.arange(12)))
        sub.renew(problem.objective, 0, 0.0)
        reached = point.copy()
        reached[sub.places] = sub.minimise(point[sub.places], gradient[sub.places], 0.0, 1e-28)
    design = np.column_stack([X - np.average(X, 0, weights), np.ones(50)]) if intercept else X
    ridge = 0.01 * (np.arange(point.size) < 12)
    hessian = np.diag(ridge) + sum(
        weight * np.kron(np.outer(row, row), np.diag(p) - np.outer(p, p))
        for weight, row, p in zip(
            weights / weights.sum(), design, softmax(design @ point.reshape(-1, 3), 1), strict=True
        )
    )
    np.testing.assert_allclose(hessian @ (reached - point), -gradient - ridge * point, atol=1e-7)


def test_many_classes_of_text_take_few_steps():
    rng = np.random.default_rng(0)
    X = generated.text(rng, 500, 1500)
    y = generated.target(rng, X, "multinomial", 100, 12).astype(int)
    result = pf.solve(X, y, "multinomial", "l1:1e-4", method="newton")
    slopes = X.T @ (softmax(X @ result.x + result.intercept, axis=1) - np.eye(12)[y]) / len(y)
    np.testing.assert_allclose(slopes[result.x != 0], -1e-4 * np.sign(result.x[result.x != 0]), rtol=1e-3)
    assert np.abs(slopes).max() < 1.001e-4
    assert result.iterations < 10
