"""cyanure: its losses are means, lambda_1 is our alpha, and its intercept is not penalised."""

from collections.abc import Iterator
from typing import Any

from cyanure.estimators import Classifier, Regression

from benchmarks import Solver
from benchmarks.problems import Problem

_LOSSES = {"logistic": "logistic", "multinomial": "multiclass-logistic"}


def solvers(problem: Problem) -> Iterator[Solver]:
    def fit(tol: float) -> tuple[Any, Any]:
        keywords = {"penalty": problem.prox, "lambda_1": problem.alpha, "fit_intercept": problem.intercept}
        keywords |= {"tol": tol, "max_iter": 1000, "verbose": False, "duality_gap_interval": 5}
        model = (
            Regression(**keywords) if problem.loss == "squared" else Classifier(loss=_LOSSES[problem.loss], **keywords)
        )
        model.fit(problem.by_rows, problem.y)
        return model.coef_, model.intercept_ if problem.intercept else 0.0

    if problem.loss in ("squared", *_LOSSES) and problem.prox in ("l1", "l2"):
        yield Solver("cyanure", fit)
