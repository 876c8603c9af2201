"""The best of svrg, saga and sdca against SAGA in scikit-learn, and SAGA and SVRG in copt."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks import Contest, Race, Solver
from benchmarks.peers import ours, rivals
from benchmarks.problems import RACE, Problem, race_problem


def races(peers: Callable[[Problem], list[Solver]], target: float | None) -> Iterator[Race]:
    """On the logistic race problems with over 1,000 rows."""

    def contest(key: tuple[str, str, str]) -> Contest:
        problem = race_problem(key)
        methods = ["svrg", "saga"] + ["sdca"] * (problem.prox == "l2")
        solvers = [replace(ours(problem, method=method)[0], name=method) for method in methods]
        return Contest(solvers, peers(problem), problem.objective, problem.optimum)

    for key in RACE:
        if key[1] == "logistic" and key[0] != "leu":
            yield Race(" ".join(key), lambda key=key: contest(key), target)


def _sklearn_saga(problem: Problem) -> Solver:
    from sklearn.linear_model import LogisticRegression

    keywords = {"alpha": len(problem.y) * problem.alpha, "l1_ratio": float(problem.prox == "l1"), "random_state": 0}

    def fit(tol: float) -> tuple[object, float]:
        model = LogisticRegression(solver="saga", tol=tol, max_iter=1000, fit_intercept=False, **keywords)
        return model.fit(problem.by_rows, problem.y).coef_, 0.0

    return Solver("sklearn saga", fit)


def cases() -> Iterator[Race]:
    return races(lambda problem: [_sklearn_saga(problem), *rivals(problem, ["variance_reduced"])], 2)
