"""`path`: one model for each of many strengths of the penalty."""

from collections.abc import Callable
from typing import Any

import numpy as np

from proxframe.api.follow import follow
from proxframe.api.grid import check_grid, find_span, make_grid, tunable
from proxframe.api.options import listener, stopping_rule, whole
from proxframe.api.pose import Inputs, Posed, posed
from proxframe.api.runaways import warn_if_run_off
from proxframe.engine.driver import State
from proxframe.errors import ConvergenceWarning, warn
from proxframe.fusion import clock
from proxframe.registry import Spec
from proxframe.results.path import Path, Point, shortfall


def path(
    X: Any,
    y: Any = None,
    loss: Spec = "squared",
    prox: Spec = "l1",
    ridge: float = 0.0,
    *,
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
    callback: Callable[[State], Any] | None = None,
    progress: Callable[[str], Any] | None = None,
) -> Path:
    """Solve as `solve` does, for each alpha of `prox`, from the largest down. Each fit starts from the last.

    `alphas` may come in any order, which the result keeps. By default there are `n_alphas`, falling geometrically
    from `largest_alpha` to `alpha_ratio` times it: 0.001, or 0.01 with over 1,000 features and fewer rows.

    `tol` and `max_iter` apply to each alpha, and `max_time` to the whole path. A path that is cut short holds the
    alphas that it reached. `progress(text)` runs after each alpha. One warning covers all that did not converge.
    """
    started = clock()
    listener("progress", progress)
    request = check_grid(alphas, n_alphas, alpha_ratio)
    inputs = Inputs(X, y, intercept, sample_weight, offset, standardize, threads, request.size)
    roles = {"step": step, "momentum": momentum, "restart": restart, "mirror": mirror}
    with posed(inputs, loss, tunable(prox), ridge, method, **roles) as setting, np.errstate(all="ignore"):
        problem, parts, _ = setting
        stopping = stopping_rule(parts.method, tol, max_iter, max_time, callback)
        grid, span = make_grid(problem, parts, request, stopping.max_time)
        order, done = np.argsort(-grid, kind="stable"), iter(range(1, grid.size + 1))

        def report(point: Point) -> None:
            assert progress
            progress(f"alpha {next(done):,} of {grid.size:,}: {point.alpha:.4g}")

        points = follow(problem, parts, grid[order], span, stopping, whole("seed", seed), report if progress else None)
        warn_if_run_off(problem, points[-1].dense(problem.coordinates))
    if trouble := shortfall(points, len(points), grid.size):
        warn(f"path: {trouble}", ConvergenceWarning)
    return as_path([points[place] for place in order[: len(points)].argsort()], setting, trouble, started)


def as_path(points: list[Point], setting: Posed, trouble: str | None, started: float) -> Path:
    problem, parts, schema = setting
    return Path(
        _points=points,
        _coordinates=problem.coordinates,
        _parts=parts,
        schema=schema,
        classes=problem.model.sample.classes,
        message=trouble or "converged",
        seconds=clock() - started,
    )


def largest_alpha(
    X: Any,
    y: Any = None,
    loss: Spec = "squared",
    prox: Spec = "l1",
    ridge: float = 0.0,
    *,
    intercept: bool | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    standardize: bool = False,
    threads: int | None = None,
) -> float:
    """The least alpha at which every penalised coefficient is zero, or as near to zero as its bounds allow.

    It is 0 if they are zero under any alpha, as for a constant y, and infinite if under none, as for a ridge.
    """
    inputs = Inputs(X, y, intercept, sample_weight, offset, standardize, threads)
    with posed(inputs, loss, tunable(prox), ridge, "auto") as (problem, parts, _), np.errstate(all="ignore"):
        span = find_span(problem, parts)
    return span.high if span.low is None else np.inf
