"""An estimator's fit beside `pf.solve` with the same arguments, on problems that take over 50 ms."""

import functools

import numpy as np

import proxframe as pf
from benchmarks import Contest, Race, Solver, generated
from benchmarks.datasets import race_data
from benchmarks.problems import Problem


def _dense(loss: str, rows: int, features: int) -> Problem:
    rng = np.random.default_rng(0)
    X = generated.correlated(rng, rows, features)
    return Problem(X, generated.target(rng, X, loss, 20), loss, "l1", intercept=True).at_share(0.01)


def _public(name: str, loss: str) -> Problem:
    return Problem(*race_data(name), loss, "l1", intercept=True).at_share(0.01)


_PROBLEMS = {
    "dense 500,000 x 40 logistic": lambda: _dense("logistic", 500_000, 40),
    "dense 200,000 x 200 squared": lambda: _dense("squared", 200_000, 200),
    "sector squared": lambda: _public("sector", "squared"),
}


def _contest(name: str) -> Contest:
    from proxframe.estimators import ProxClassifier, ProxRegressor

    problem = _PROBLEMS[name]()
    X, y, keywords = problem.X, problem.y, {"loss": problem.loss, "prox": f"l1:{problem.alpha}"}
    estimator = (ProxClassifier if problem.loss == "logistic" else ProxRegressor)(**keywords)
    ours = Solver("estimator", lambda _: estimator.fit(X, y), [None])
    return Contest(ours, [Solver("solve", lambda _: pf.solve(X, y, **keywords), [None])])


def cases():
    for name in _PROBLEMS:
        yield Race(name, functools.partial(_contest, name), 1 / 1.1)
