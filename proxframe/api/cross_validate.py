"""`cross_validate`: choose alpha on held-out rows, and refit."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from proxframe.api.fold_paths import FoldJob, FoldOutcome, run_folds
from proxframe.api.folds import make_folds
from proxframe.api.follow import follow
from proxframe.api.grid import check_grid, make_grid, tunable
from proxframe.api.held_out import check_scoring
from proxframe.api.options import listener, stopping_rule, whole
from proxframe.api.path import as_path
from proxframe.api.pose import Inputs, posed
from proxframe.api.runaways import warn_if_run_off
from proxframe.arrays import Table, Vector
from proxframe.cluster import is_partitioned
from proxframe.errors import ConvergenceWarning, InputError, warn
from proxframe.fusion import clock
from proxframe.io.inputs import take_column, unwrap
from proxframe.registry import Spec, plugin
from proxframe.results.path import shortfall
from proxframe.results.validation import Validation


def cross_validate(
    X: Any,
    y: Any = None,
    loss: Spec = "squared",
    prox: Spec = "l1",
    ridge: float = 0.0,
    *,
    folds: Any = 5,
    scoring: str = "loss",
    refit: str = "best",
    alphas: Any = None,
    n_alphas: int = 100,
    alpha_ratio: float | None = None,
    method: Spec = "auto",
    step: Spec | None = None,
    momentum: Spec | None = None,
    restart: Spec | None = None,
    mirror: Spec | None = None,
    intercept: bool | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    standardize: bool = False,
    tol: float = 1e-6,
    max_iter: int | None = None,
    max_time: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[str], Any] | None = None,
) -> Validation:
    """Fit a `path` to the training rows of each fold, on one grid from all the rows, and score it on the others.

    `folds` is a count (shuffled by `seed`, and stratified for classes and events), a label for each row, the name
    of a column of those, a list of (train, test) pairs or a scikit-learn splitter. `scoring` is "loss", "error" (the
    share misclassified), "mse" or "mae". The result is fitted to all rows at the "best" alpha or the "1se" one, as
    `refit` says.

    The folds share `max_time`, and the scores cover the alphas that all of them reached. After Ctrl-C they cover
    the folds that were done.
    """
    started = clock()
    request, loss, seed = check_grid(alphas, n_alphas, alpha_ratio), plugin(loss, "loss"), whole("seed", seed)
    listener("progress", progress)
    check_scoring(scoring, loss)
    if not isinstance(refit, str) or refit not in ("best", "1se"):
        raise InputError(f"refit must be 'best' or '1se', not {refit!r:.60}")
    if is_partitioned(X):
        raise InputError("cross-validation needs all the rows on one machine; on partitioned data use path")
    if isinstance(folds, str) and (table := unwrap(X, y, sample_weight, offset)).schema.columns:
        X, folds = take_column(table, folds)
        y = sample_weight = offset = None  # they are in X now
    inputs = Inputs(X, y, intercept, sample_weight, offset, standardize, threads, request.size)
    roles = {"step": step, "momentum": momentum, "restart": restart, "mirror": mirror}
    with posed(inputs, loss, tunable(prox), ridge, method, **roles) as setting, np.errstate(all="ignore"):
        problem, parts, _ = setting
        stopping = stopping_rule(parts.method, tol, max_iter, max_time, None)
        splits = make_folds(folds, problem.model.sample, parts.loss, seed)
        grid, span = make_grid(problem, parts, request, stopping.max_time)
    order = np.argsort(-grid, kind="stable")
    falling = grid[order]
    done, due = run_folds(FoldJob(problem, parts, falling, stopping, seed, scoring), splits, threads, progress)

    reached = min(fold.scores.size for fold in done)
    fold_scores = np.array([fold.scores[:reached] for fold in done])
    scores, errors = _mean_and_error(fold_scores, done)
    best = int(np.where(np.isnan(scores), math.inf, scores).argmin())
    within = scores[:best] <= scores[best] + errors[best]
    sparse = int(within.argmax()) if within.any() else best

    # Where the problem is not convex, the solution depends on the way there, so the refit goes the folds' way.
    chosen = sparse if refit == "1se" else best
    way = falling[chosen * (problem.convex and parts.prox.convex) : chosen + 1]
    time_left = max(stopping.max_time - (clock() - started), stopping.max_time / 10)
    with problem.model.team.working():
        last = follow(problem, parts, way, span, replace(stopping, max_time=time_left), seed)[-1:]
        warn_if_run_off(problem, last[0].dense(problem.coordinates))
    fitted = sum(fold.scores.size for fold in done) + (last[0].alpha == falling[chosen])
    trouble = shortfall([point for fold in done for point in fold.failed] + last, fitted, grid.size * due + 1, "fit")
    if trouble:
        warn(f"cross-validation: {trouble}", ConvergenceWarning)
    given = order[:reached].argsort()
    return Validation(
        alphas=falling[given],
        scores=scores[given],
        standard_errors=errors[given],
        fold_scores=fold_scores[:, given],
        n_active=np.mean([fold.n_active[given] for fold in done], axis=0),
        best_alpha=float(falling[best]),
        alpha_1se=float(falling[sparse]),
        result=as_path(last, setting, None, started)[0],
        scoring=scoring,
        message=trouble or "converged",
        seconds=clock() - started,
    )


def _mean_and_error(fold_scores: Table, folds: list[FoldOutcome]) -> tuple[Vector, Vector]:
    """The error is 0 for one fold."""
    mean = functools.partial(np.average, axis=0, weights=[fold.weight for fold in folds])
    with np.errstate(all="ignore"):
        excesses = fold_scores - [[fold.baseline] for fold in folds]
        return mean(fold_scores), np.sqrt(mean((excesses - mean(excesses)) ** 2) / max(len(folds) - 1, 1))
