"""adelie: its losses are means, divided by the number of outputs. It solves along a path, with early exit off."""

from collections.abc import Iterator
from typing import Any

import adelie
import numpy as np

from benchmarks import Solver
from benchmarks.problems import Problem

_FAMILIES = {
    "squared": adelie.glm.gaussian,
    "logistic": lambda y: adelie.glm.binomial((y + 1) / 2),
    "poisson": adelie.glm.poisson,
    "multitask": adelie.glm.multigaussian,
    "multinomial": adelie.glm.multinomial,
    "cox": lambda y: adelie.glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy(), tie_method="breslow"),
}


def fit_path(problem: Problem, alphas: np.ndarray, tol: float) -> list[tuple[Any, Any]]:
    """An answer for each alpha."""
    X, features = problem.by_columns, problem.X.shape[1]
    several = problem.loss in ("multitask", "multinomial")
    outputs = problem.targets.shape[1] if several else 1
    groups = np.arange(0, features, problem.parameters.get("groups", 1))
    state = adelie.grpnet(
        adelie.matrix.sparse(X, method="naive") if problem.is_sparse else X,
        _FAMILIES[problem.loss](problem.targets.astype(X.dtype)),
        groups=groups,
        penalty=np.ones(groups.size, X.dtype),
        lmda_path=(alphas / outputs).astype(X.dtype),
        intercept=problem.intercept,
        tol=tol,
        irls_tol=tol,
        early_exit=False,
        progress_bar=False,
    )
    if state.betas.shape[0] < len(alphas):
        raise RuntimeError(state.error)
    betas = state.betas.toarray().reshape(-1, features, outputs)
    return list(zip(betas, state.intercepts * problem.intercept, strict=True))


def solvers(problem: Problem) -> Iterator[Solver]:
    # With several outputs it always groups a feature's coefficients. On a pure ridge it takes minutes.
    penalties = ("l21",) if problem.loss in ("multitask", "multinomial") else ("l1", "group-lasso")
    if problem.loss in _FAMILIES and problem.prox in penalties:
        yield Solver("adelie", lambda tol: fit_path(problem, np.array([problem.alpha]), tol)[-1])
        if not problem.is_tall:  # its screening needs the steps
            alphas = problem.alpha * np.geomspace(30, 1, 8)
            yield Solver("adelie by a path", lambda tol: fit_path(problem, alphas, tol)[-1])
