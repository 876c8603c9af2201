"""`lbfgs` against SciPy's L-BFGS-B on the l2 race problems."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, special

from benchmarks import Contest, Race, Solver
from benchmarks.peers import ours
from benchmarks.problems import RACE, Problem, race_problem


def _scipy(problem: Problem, name: str, X: np.ndarray) -> Solver:
    y, alpha, transposed = problem.y, problem.alpha, X.T

    def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        margins = y * (X @ x)
        value = -special.log_expit(margins).mean() + alpha * (x * x).sum() / 2
        return value, transposed @ (y * special.expit(-margins)) / -len(y) + alpha * x

    def fit(tol: float) -> tuple[np.ndarray, float]:
        options = {"ftol": tol, "gtol": 0}
        return optimize.minimize(
            value_and_gradient, np.zeros(X.shape[1]), jac=True, method="L-BFGS-B", options=options
        ).x, 0.0

    return Solver(f"L-BFGS-B {name}", fit)


def _contest(key: tuple[str, str, str]) -> Contest:
    problem = race_problem(key)
    peers = [_scipy(problem, "by rows", problem.by_rows), _scipy(problem, "by columns", problem.by_columns)]
    return Contest(ours(problem, method="lbfgs"), peers, problem.objective, problem.optimum)


def cases() -> Iterator[Race]:
    for key in RACE:
        if key[1:] == ("logistic", "l2"):
            yield Race(" ".join(key), lambda key=key: _contest(key), 3)
