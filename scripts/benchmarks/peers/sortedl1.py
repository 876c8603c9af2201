"""sortedl1: its loss is a mean, and its penalty is alpha times the sorted magnitudes weighted by `lam`."""

from collections.abc import Iterator
from typing import Any

from benchmarks import Solver
from benchmarks.problems import Problem


def solvers(problem: Problem) -> Iterator[Solver]:
    def fit(tol: float) -> tuple[Any, Any]:
        from sortedl1 import Slope

        model = Slope(problem.parameters["weights"], problem.alpha, problem.intercept, tol=tol)
        model.fit(problem.by_columns, problem.y)
        return model.coef_, model.intercept_

    if problem.kind == ("squared", "slope"):
        yield Solver("sortedl1", fit)
