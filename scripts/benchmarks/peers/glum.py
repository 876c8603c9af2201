"""glum: half the mean deviance, which is our Poisson loss up to a constant."""

from collections.abc import Iterator
from typing import Any

from benchmarks import Solver
from benchmarks.problems import Problem


def solvers(problem: Problem) -> Iterator[Solver]:
    def fit(tol: float) -> tuple[Any, Any]:
        from glum import GeneralizedLinearRegressor

        keywords = {"alpha": problem.alpha, "l1_ratio": float(problem.prox == "l1"), "fit_intercept": problem.intercept}
        model = GeneralizedLinearRegressor(family="poisson", gradient_tol=tol, **keywords)
        model.fit(problem.by_columns, problem.y)
        return model.coef_, model.intercept_

    # It forms the whole Hessian.
    if problem.loss == "poisson" and problem.prox in ("l1", "l2") and problem.X.shape[1] <= 5000:
        yield Solver("glum", fit)
