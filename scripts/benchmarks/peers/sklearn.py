"""scikit-learn: its classifiers' losses are sums. liblinear penalises the intercept, so it runs only without one."""

from collections.abc import Iterator
from typing import Any

from sklearn import linear_model, svm

from benchmarks import Solver
from benchmarks.problems import Problem


def solvers(problem: Problem) -> Iterator[Solver]:
    (loss, prox), (rows, features), alpha = problem.kind, problem.X.shape, problem.alpha

    def estimator(name: str, kind: Any, layout: str, **keywords: Any) -> Solver:
        def fit(tol: float) -> tuple[Any, Any]:
            model = kind(
                tol=tol, max_iter=1000 if "saga" in name else 100_000, fit_intercept=problem.intercept, **keywords
            )
            model.fit(getattr(problem, layout), problem.y)
            return model.coef_.T, model.intercept_

        return Solver(name, fit)

    def median(_: None) -> tuple[Any, Any]:
        strength = alpha / 2 if loss == "absolute" else alpha  # its loss is half the absolute one
        model = linear_model.QuantileRegressor(alpha=strength, fit_intercept=problem.intercept)
        return model.fit(problem.by_columns, problem.y).coef_, model.intercept_

    if loss in ("logistic", "multinomial") and prox in ("l1", "l2"):
        names = ["lbfgs", "newton-cg"] + ["newton-cholesky"] * (features <= 500) if prox == "l2" else []
        names += ["liblinear"] * (loss == "logistic" and not problem.intercept) + ["saga"] * problem.is_tall
        keywords = {"alpha": rows * alpha, "l1_ratio": float(prox == "l1"), "random_state": 0}
        for name in names:
            yield estimator(f"sklearn {name}", linear_model.LogisticRegression, "by_rows", solver=name, **keywords)
    elif problem.kind == ("squared", "l1"):
        gram = problem.is_tall and not problem.is_sparse
        yield estimator("sklearn", linear_model.Lasso, "by_columns", alpha=alpha, precompute=gram)
    elif loss in ("squared", "multitask") and prox == "l2":
        for name, solver in (("sklearn", "auto"), ("sklearn lsqr", "lsqr")):
            yield estimator(name, linear_model.Ridge, "by_rows", alpha=alpha * rows, solver=solver)
    elif problem.kind == ("multitask", "l21") and not problem.is_sparse:
        yield estimator("sklearn", linear_model.MultiTaskLasso, "by_columns", alpha=alpha)
    elif loss in ("hinge", "squared-hinge") and (prox == "l2" or problem.kind == ("squared-hinge", "l1")):
        keywords = {"C": 1 / (rows * alpha), "loss": loss.replace("-", "_"), "penalty": prox, "random_state": 0}
        if not problem.intercept:
            yield estimator("sklearn liblinear", svm.LinearSVC, "by_rows", **keywords)
    elif loss in ("absolute", "quantile") and prox == "l1":
        yield Solver("sklearn HiGHS", median, [None])
    elif problem.kind == ("poisson", "l2"):
        for name in ["lbfgs"] + ["newton-cholesky"] * (features <= 500):
            yield estimator(f"sklearn {name}", linear_model.PoissonRegressor, "by_rows", alpha=alpha, solver=name)
