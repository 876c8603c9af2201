"""A 100-point lasso path, and a 5-fold validation of it with a refit, against adelie, celer and scikit-learn.

Every point of the path must be accurate. A validation runs at the tolerance that its solver's path needs.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import linear_model

from benchmarks import Contest, Race, Solver, generated
from benchmarks.datasets import race_data
from benchmarks.peers import hosted
from benchmarks.problems import Problem

_FOLDS = 5
_PROBLEMS = (
    ("riboflavin", "squared"),
    ("a9a", "squared"),
    ("20,000 x 300", "squared"),
    ("leu", "logistic"),
    ("reuters", "logistic"),
    ("ijcnn1", "logistic"),
)
Fit = Callable[[float], Any]


def _data(name: str) -> tuple[Any, np.ndarray]:
    """A public data set, or dense data of the shape that the name gives."""
    if " x " not in name:
        return race_data(name)
    rng = np.random.default_rng(0)
    X = generated.correlated(rng, *(int(size.replace(",", "")) for size in name.split(" x ")))
    return X, generated.target(rng, X, "squared", 30)


class _Path:
    """Each solver is a pair of fits: the path, which returns alphas by features, and the validation."""

    def __init__(self, data: str, loss: str) -> None:
        self.problem = problem = Problem(*_data(data), loss, "l1").at_share(1)
        self.alphas = problem.alpha * np.geomspace(1, 0.01, 100)
        fold = np.random.default_rng(0).permutation(len(problem.y)) % _FOLDS
        self.folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(_FOLDS)]

    def objectives(self, path: np.ndarray) -> np.ndarray:
        pairs = zip(self.alphas, path, strict=True)
        return np.array([replace(self.problem, alpha=alpha).objective((x, 0.0)) for alpha, x in pairs])

    def proxframe(self) -> tuple[Fit, Fit]:
        import proxframe as pf

        problem = self.problem
        data = problem.by_rows if problem.is_tall else problem.by_columns, problem.y
        keywords = {"loss": problem.loss, "prox": "l1", "alphas": self.alphas, "intercept": False}
        return (
            lambda tol: pf.path(*data, tol=tol, **keywords).x,
            lambda tol: pf.cross_validate(*data, folds=self.folds, tol=tol, **keywords),
        )

    def sklearn(self) -> tuple[Fit, Fit]:
        data, shared = (self.problem.by_columns, self.problem.y), {"alphas": self.alphas, "max_iter": 100_000}
        validation = {"cv": self.folds, "fit_intercept": False, "n_jobs": -1, **shared}
        return (
            lambda tol: linear_model.lasso_path(*data, tol=tol, **shared)[1].T,
            lambda tol: linear_model.LassoCV(tol=tol, **validation).fit(*data),
        )


def _contest(data: str, loss: str, validated: bool) -> Contest:
    def solver(name: str, path: Fit, validate: Fit, default: float | None = None) -> Solver:
        return Solver(name, validate, probe=path, default=default) if validated else Solver(name, path, default=default)

    job = _Path(data, loss)
    peers = hosted.solvers(["paths"], job.problem, job.alphas, job.folds if validated else None)["paths"]
    if loss == "squared":
        peers.append(solver("sklearn", *job.sklearn()))
    return Contest(solver("proxframe", *job.proxframe(), 1e-6), peers, job.objectives)


def cases() -> Iterator[Race]:
    for kind in ("path", "validation"):
        for data, loss in _PROBLEMS:
            key = (data, loss, kind == "validation")
            yield Race(f"{kind} {data} {loss}", lambda key=key: _contest(*key), 2)
