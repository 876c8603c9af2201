"""Lasso paths in adelie and celer. Neither has a validation that takes given folds and alphas, so one is made here."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import celer
import numpy as np

from benchmarks import Solver
from benchmarks.peers import load
from benchmarks.problems import LOSSES, Problem

fit_path = load("adelie").fit_path


def _adelie(problem: Problem, alphas: np.ndarray, tol: float) -> np.ndarray:
    return np.array([x.ravel() for x, _ in fit_path(problem, alphas, tol)])


def _celer(problem: Problem, alphas: np.ndarray, tol: float) -> np.ndarray:
    kind, scale = ("logreg", len(problem.y)) if problem.loss == "logistic" else ("lasso", 1)
    keywords = {"alphas": alphas * scale, "tol": tol, "max_iter": 100, "prune": True, "use_PN": True}
    return celer.celer_path(problem.by_columns, problem.y, kind, **keywords)[1].T


def solvers(problem: Problem, alphas: np.ndarray, folds: list[Any] | None) -> Iterator[Solver]:
    """Of the path, whose answer is alphas by features. With `folds`, the validation and its refit are timed."""

    def solver(name: str, path: Callable[[Problem, np.ndarray, float], np.ndarray]) -> Solver:
        def whole(tol: float) -> np.ndarray:
            return path(problem, alphas, tol)

        def validate(tol: float) -> np.ndarray:
            X, y, losses = problem.by_rows, problem.y, 0.0
            for train, test in folds:
                scores = X[test] @ path(replace(problem, X=X[train], y=y[train]), alphas, tol).T
                losses += LOSSES[problem.loss](scores, y[test, np.newaxis]).sum(axis=0)
            return path(problem, alphas[[np.argmin(losses)]], tol)

        return Solver(name, validate, probe=whole) if folds else Solver(name, whole)

    yield solver("adelie", _adelie)
    yield solver("celer", _celer)
