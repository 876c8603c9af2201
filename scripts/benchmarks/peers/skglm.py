"""skglm: its losses are means and its penalties have our scale."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import skglm
from skglm import datafits, penalties
from skglm.solvers import AndersonCD, GramCD, ProxNewton

from benchmarks import Solver
from benchmarks.problems import Problem

_DATAFITS = {
    "squared": datafits.Quadratic,
    "logistic": datafits.Logistic,
    "poisson": datafits.Poisson,
    "huber": lambda: datafits.Huber(1.0),
}


def solvers(problem: Problem) -> Iterator[Solver]:
    alpha, (loss, prox) = problem.alpha, problem.kind

    def estimator(kind: Any, **keywords: Any) -> Solver:
        def fit(tol: float) -> tuple[Any, Any]:
            model = kind(alpha=alpha, tol=tol, max_iter=1000, **keywords).fit(problem.by_columns, problem.y)
            return model.coef_.T, model.intercept_

        return Solver("skglm", fit)

    def general(name: str, loop: Any, penalty: Any) -> Solver:
        def fit(tol: float) -> tuple[Any, Any]:
            solver = loop(tol=tol, max_iter=1000, fit_intercept=problem.intercept)
            model = skglm.GeneralizedLinearEstimator(_DATAFITS[loss](), penalty, solver)
            model.fit(problem.by_columns, problem.y)
            return model.coef_, model.intercept_

        return Solver(name, fit)

    def gram(tol: float) -> tuple[Any, Any]:
        solver = GramCD(tol=tol, max_iter=10**5, use_acc=True, greedy_cd=False, fit_intercept=False)
        return solver.solve(problem.by_columns, problem.y, None, penalties.L1(alpha))[0], np.zeros(1)

    if loss in _DATAFITS and prox == "l1":
        yield general("skglm", ProxNewton if loss in ("logistic", "poisson") else AndersonCD, penalties.L1(alpha))
        if loss == "squared" and problem.is_tall and not problem.intercept:
            yield Solver("skglm Gram", gram)
    elif problem.kind == ("squared", "mcp"):
        yield estimator(skglm.MCPRegression, fit_intercept=problem.intercept, **problem.parameters)
    elif problem.kind == ("squared", "group-lasso"):
        yield estimator(skglm.GroupLasso, fit_intercept=problem.intercept, **problem.parameters)
    elif problem.kind == ("multitask", "l21"):
        yield estimator(skglm.MultiTaskLasso, fit_intercept=problem.intercept)
    elif problem.kind == ("cox", "l1"):
        yield estimator(skglm.CoxEstimator, l1_ratio=1.0, method="breslow")
