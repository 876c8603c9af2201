"""One file a peer. Its `solvers(problem)` yields each way in which it solves exactly that objective."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

from benchmarks import Contest, Solver
from benchmarks.peers import hosted
from benchmarks.problems import Problem

# Those that reach tight tolerances soonest come first: the first gives the optimum, and sets the pace for the rest.
SPECIALISTS = ("skglm", "adelie", "celer", "sklearn", "cyanure", "glum", "sortedl1")
_OLDER = {"adelie", "celer", "cyanure"}  # those of requirements-older.txt


def rivals(problem: Problem, libraries: Sequence[str] = SPECIALISTS) -> list[Solver]:
    older = hosted.solvers([library for library in libraries if library in _OLDER], problem)
    return [
        solver
        for library in libraries
        for solver in (older[library] if library in _OLDER else load(library).solvers(problem))
    ]


def load(library: str) -> Any:
    """Importing adelie pins this thread to one core, and every process that it starts. That is undone, for fairness."""
    cores, environment = os.sched_getaffinity(0), os.environ.copy()
    module = importlib.import_module(f"{__name__}.{library}")
    os.sched_setaffinity(0, cores)
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    return module


def fit_ours(problem: Problem, X: Any, **keywords: Any) -> tuple[Any, Any]:
    """Through the public call, with its checks and its certificate."""
    import proxframe as pf

    prox: Any = f"{problem.prox}:{problem.alpha!r}"
    if problem.parameters:
        prox = type(pf.plugin(problem.prox, "prox"))(alpha=problem.alpha, **problem.parameters)
    result = pf.solve(X, problem.y, loss=problem.loss, prox=prox, intercept=problem.intercept, **keywords)
    return result.x, result.intercept


def ours(problem: Problem, **keywords: Any) -> list[Solver]:
    """proxframe on each storage order. `keywords` go to `solve`."""
    return [
        Solver("by rows", lambda tol: fit_ours(problem, problem.by_rows, tol=tol, **keywords), default=1e-6),
        Solver("by columns", lambda tol: fit_ours(problem, problem.by_columns, tol=tol, **keywords), default=1e-6),
    ]


def contest(
    problem: Problem, libraries: Sequence[str] = SPECIALISTS, either_order: bool = False, **keywords: Any
) -> Contest:
    """proxframe's better storage order is judged, or its worse if the target is for `either_order`."""
    return Contest(
        ours(problem, **keywords),
        rivals(problem, libraries),
        problem.objective,
        problem.optimum,
        convex=problem.prox != "mcp",
        counts=max if either_order else min,
    )
