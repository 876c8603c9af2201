"""celer: its squared loss is a mean, and its logistic loss is a sum with no intercept."""

from collections.abc import Iterator
from typing import Any

import celer

from benchmarks import Solver
from benchmarks.problems import Problem

_ESTIMATORS = {
    ("squared", "l1"): celer.Lasso,
    ("squared", "group-lasso"): celer.GroupLasso,
}


def solvers(problem: Problem) -> Iterator[Solver]:
    def regress(tol: float) -> tuple[Any, Any]:
        keywords = {"alpha": problem.alpha, "fit_intercept": problem.intercept, **problem.parameters}
        model = _ESTIMATORS[problem.kind](tol=tol, **keywords).fit(problem.by_columns, problem.y)
        return model.coef_.T, model.intercept_

    def classify(tol: float) -> tuple[Any, Any]:
        keywords = {"alphas": [problem.alpha * len(problem.y)], "max_iter": 100, "use_PN": True, "prune": True}
        return celer.celer_path(problem.by_columns, problem.y, "logreg", tol=tol, **keywords)[1], 0.0

    if problem.kind in _ESTIMATORS:
        yield Solver("celer", regress)
    elif problem.kind == ("logistic", "l1") and not problem.intercept:
        yield Solver("celer", classify)
