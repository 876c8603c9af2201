"""Solving one problem for falling alphas, each from the last solution."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from proxframe.api.grid import Span
from proxframe.arrays import Vector
from proxframe.engine.driver import Driver, Stopping
from proxframe.engine.parts import Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.strengths import Strengths
from proxframe.fusion import clock
from proxframe.regularisation_path import Point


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
            for point in _points(problem, parts, alphas, span, stopping, seed):
                points.append(point)
                if point.status in ("interrupted", "max-time"):
                    break
                if each:
                    each(point)
    except KeyboardInterrupt:
        if not points:
            raise
    return points


def _points(
    whole: Problem, parts: Parts, alphas: Vector, span: Span | None, stopping: Stopping, seed: int
) -> Iterator[Point]:
    strengths, deadline = Strengths(whole, parts.prox), clock() + stopping.max_time
    x = span.start if span else whole.null
    run: Run | None = None
    for alpha in alphas.tolist():
        started, problem = clock(), strengths.at(alpha)
        run = run and run.resume(problem)
        if run is None:
            own = replace(parts, prox=parts.prox.replace(alpha=alpha))
            run = own.method.start(problem, own, own.method.admit(problem, own, x.copy(), False), seed)
        limits = stopping if deadline == np.inf else replace(stopping, max_time=deadline - started)
        outcome = Driver(problem, limits, started).drive(run)
        yield Point.of(alpha, outcome, clock() - started)
        if outcome.status == "diverged":
            run = None
        else:
            x = outcome.x
