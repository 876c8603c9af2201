"""Solving one problem for falling alphas, each from the last solution."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from proxframe.api.choose import choose_parts, refined
from proxframe.api.grid import Span
from proxframe.arrays import Vector
from proxframe.engine.components import Components
from proxframe.engine.driver import Driver, Outcome, Stopping
from proxframe.engine.history import Log
from proxframe.engine.methods.newton import Newton
from proxframe.engine.parts import Parts, Run
from proxframe.engine.prepare import prepare
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.condensed import condensed, may_condense
from proxframe.engine.strengths import Strengths
from proxframe.engine.working_set.predictor import Predictor
from proxframe.engine.working_set.run import WorkingSetRun
from proxframe.fusion import clock
from proxframe.results.path import Point

_LAST = "interrupted", "max-time"  # the statuses that end a path
_BATCH = 12  # points that one product takes back from the components


def follow(
    problem: Problem,
    parts: Parts,
    alphas: Vector,
    span: Span | None,
    stopping: Stopping,
    seed: int,
    each: Callable[[Point], None] | None = None,
) -> list[Point]:
    """The points for `alphas`, which fall. Ctrl-C, a callback or `max_time`, which covers them all, ends it early."""
    points: list[Point] = []
    try:
        with np.errstate(all="ignore"):
            deadline = clock() + stopping.max_time
            if parts.automatic and (components := Components.of(problem, parts.prox, alphas, stopping)):
                coming = _lifted(components, parts, alphas, replace(stopping, max_time=deadline - clock()), seed)
            else:
                coming = _points(problem, parts, alphas, span, stopping, seed)
            for point in coming:
                points.append(point)
                if point.status in _LAST:
                    break
                if each:
                    each(point)
    except KeyboardInterrupt:
        if not points:
            raise
    return points


def _lifted(components: Components, parts: Parts, alphas: Vector, stopping: Stopping, seed: int) -> Iterator[Point]:
    """The points of a path on the components, as points of the whole problem. One product takes back several."""
    # Least squares has a diagonal Hessian there, or nearly so, which one cycle solves.
    method, model = Newton("gram") if parts.loss.quadratic else None, components.whole.model
    parts = refined(choose_parts(parts.loss, parts.prox, parts.ridge, method), components.sample)
    small, waiting = prepare(components.sample, parts, model.intercept, False, model.team), []
    for count, latest in enumerate(_points(small, parts, alphas, None, stopping, seed), 1):
        waiting.append(latest)
        if count % _BATCH == 1 or count == alphas.size or latest.status in _LAST:
            lifted = components.lifted([point.to_user(small.coordinates) for point in waiting])
            for point, x in zip(waiting, lifted, strict=True):
                yield point._replace(places=slice(None), values=x, finisher=point.finisher or parts)
            waiting = []


def _points(
    whole: Problem, parts: Parts, alphas: Vector, span: Span | None, stopping: Stopping, seed: int
) -> Iterator[Point]:
    deadline = clock() + stopping.max_time
    if parts.automatic and may_condense(whole.model, alphas.size, stopping.tol):
        model = condensed(whole.model, whole.null, stopping.tol, whole.null_gradient)
        whole = replace(whole, model=model, objective=model.objective)
    strengths = Strengths(whole, parts.prox)
    x, log = span.start if span else whole.null, Log.empty()
    run: Run | None = None
    predictor: Predictor | None = None
    # A step outside the driver could jump to another basin, and is one that a callback would not see.
    may_add_steps = whole.convex and parts.prox.convex and not stopping.callback and stopping.max_iter > 0
    coming = enumerate(alphas.tolist(), 1)
    for done, alpha in coming:
        started, problem = clock(), strengths.at(alpha)
        run, driver = run and run.resume(problem), _driver(problem, stopping, started, deadline, log)
        if run is None:
            own = replace(parts, prox=parts.prox.replace(alpha=alpha))
            run = own.method.start(problem, own, own.method.admit(problem, own, x.copy(), False), seed)
        if not (predictor and predictor.run is run.worker):
            predictor = Predictor.of(run.worker, stopping.tol) if may_add_steps else None
        elif started < deadline:
            predictor.leap(alpha, driver.log)
            driver.history.drain(driver.log, 0.0, clock() - started)
        outcome = driver.drive(run)
        grows = may_add_steps and isinstance(run.worker, WorkingSetRun)
        if grows and _misses_newcomers(outcome, driver.certifier.stepped):
            driver = _driver(problem, stopping, started, deadline, log)
            run.advance(1, driver.log)
            driver.history.drain(driver.log, 0.0, clock() - started)
            outcome = driver.drive(run)
        yield Point.of(alpha, outcome, clock() - started)
        if outcome.status == "diverged":
            run = None
            continue
        x = outcome.x
        if predictor:
            predictor.remember(alpha)
        settled = outcome.status == "converged"
        if predictor and predictor.run is run.worker and settled and (dial := strengths.dial(problem)) is not None:
            # Each point that it gives takes its alpha out of those that are coming.
            strode = predictor.stride(alphas[done:], dial, deadline)
            for (places, values, found, history, seconds), (_, alpha) in zip(strode, coming, strict=False):
                yield Point(alpha, places, values, found, "converged", history, run.finisher, seconds)


def _misses_newcomers(outcome: Outcome, stepped: Vector) -> bool:
    """Whether the last solution passed untouched although a coefficient is due to enter, which a path should show."""
    untouched = outcome.status == "converged" and not outcome.history.iterations
    return untouched and outcome.assessment.stationarity > 1e-26 and bool(stepped[outcome.x == 0].any())


def _driver(problem: Problem, stopping: Stopping, started: float, deadline: float, log: Log) -> Driver:
    return Driver(
        problem, stopping if deadline == math.inf else replace(stopping, max_time=deadline - started), started, log
    )
