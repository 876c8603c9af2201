"""A 100-point lasso path, and a 5-fold validation of it with a refit, against adelie, celer and scikit-learn.

Every point of the path must be accurate. A validation runs at the tolerance that its solver's path needs.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import celer
import numpy as np
from sklearn import linear_model

from benchmarks import Contest, Race, Solver
from benchmarks.datasets import race_data
from benchmarks.peers import load
from benchmarks.problems import LOSSES, Problem

_FOLDS = 5
_PROBLEMS = (
    ("riboflavin", "squared"),
    ("a9a", "squared"),
    ("leu", "logistic"),
    ("reuters", "logistic"),
    ("ijcnn1", "logistic"),
)
Fit = Callable[[float], Any]
fit_path = load("adelie").fit_path


class _Path:
    """Each solver is a pair of fits: the path, which returns alphas by features, and the validation."""

    def __init__(self, data: str, loss: str) -> None:
        self.problem = problem = Problem(*race_data(data), loss, "l1").at_share(1)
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

    def peers(self) -> dict[str, tuple[Fit, Fit]]:
        problem = self.problem
        data = problem.by_columns, problem.y
        # celer's own LassoCV does not run on this scikit-learn.
        pairs = {"adelie": self._with_validation(self._adelie), "celer": self._with_validation(self._celer)}
        if problem.loss == "logistic":
            return pairs
        shared = {"alphas": self.alphas, "max_iter": 100_000}
        validation = {"cv": self.folds, "fit_intercept": False, "n_jobs": -1, **shared}
        pairs["sklearn"] = (
            lambda tol: linear_model.lasso_path(*data, tol=tol, **shared)[1].T,
            lambda tol: linear_model.LassoCV(tol=tol, **validation).fit(*data),
        )
        return pairs

    @staticmethod
    def _adelie(problem: Problem, alphas: np.ndarray, tol: float) -> np.ndarray:
        return np.array([x.ravel() for x, _ in fit_path(problem, alphas, tol)])

    @staticmethod
    def _celer(problem: Problem, alphas: np.ndarray, tol: float) -> np.ndarray:
        kind, scale = ("logreg", len(problem.y)) if problem.loss == "logistic" else ("lasso", 1)
        keywords = {"alphas": alphas * scale, "tol": tol, "max_iter": 100, "prune": True, "use_PN": True}
        return celer.celer_path(problem.by_columns, problem.y, kind, **keywords)[1].T

    def _with_validation(self, path: Callable[[Problem, np.ndarray, float], np.ndarray]) -> tuple[Fit, Fit]:
        """For a peer with no validation that takes given folds and alphas."""
        problem, alphas = self.problem, self.alphas

        def validate(tol: float) -> np.ndarray:
            X, y, losses = problem.by_rows, problem.y, 0.0
            for train, test in self.folds:
                scores = X[test] @ path(replace(problem, X=X[train], y=y[train]), alphas, tol).T
                losses += LOSSES[problem.loss](scores, y[test, np.newaxis]).sum(axis=0)
            return path(problem, alphas[[np.argmin(losses)]], tol)

        return lambda tol: path(problem, alphas, tol), validate


def _contest(data: str, loss: str, validated: bool) -> Contest:
    def solver(name: str, path: Fit, validate: Fit, default: float | None = None) -> Solver:
        return Solver(name, validate, probe=path, default=default) if validated else Solver(name, path, default=default)

    job = _Path(data, loss)
    peers = [solver(name, *fits) for name, fits in job.peers().items()]
    return Contest(solver("proxframe", *job.proxframe(), 1e-6), peers, job.objectives)


def cases() -> Iterator[Race]:
    for kind in ("path", "validation"):
        for data, loss in _PROBLEMS:
            key = (data, loss, kind == "validation")
            yield Race(f"{kind} {data} {loss}", lambda key=key: _contest(*key), 2)
