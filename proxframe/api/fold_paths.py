"""Fitting and scoring the path of each fold, side by side where that is faster."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from proxframe.api.condensed_folds import CondensedFolds
from proxframe.api.folds import Fold, Folds, known_classes
from proxframe.api.follow import follow
from proxframe.api.held_out import Fits, held_out_scores, scores_on
from proxframe.api.runaways import warn_if_run_off
from proxframe.arrays import Indices, Vector
from proxframe.data import Sample
from proxframe.data.sample import subsample
from proxframe.engine.driver import Stopping
from proxframe.engine.linear.model import team_for
from proxframe.engine.objective import NOTHING
from proxframe.engine.parts import Parts
from proxframe.engine.prepare import prepare
from proxframe.engine.problem import Problem
from proxframe.errors import InputError, warn
from proxframe.fusion import available_threads
from proxframe.results.path import Point, count_active

# On less data a fit is mostly Python, and two of them only take turns.
_PARALLEL_ENTRIES = 300_000
# Each fold under way holds a copy of its rows.
_ENTRIES_IN_COPIES = 8_000_000


class FoldJob(NamedTuple):
    """What every fold runs. `problem` holds all the rows, and `alphas` fall."""

    problem: Problem
    parts: Parts
    alphas: Vector
    stopping: Stopping
    seed: int
    scoring: str


class FoldOutcome(NamedTuple):
    scores: Vector  # for each alpha that was reached
    baseline: float  # see `Scores`
    n_active: Indices
    weight: float  # of the test rows
    failed: list[Point]  # those that did not converge, without their coefficients


class _Cancelled(Exception):
    """Ends a fold from within."""


def run_folds(
    job: FoldJob, folds: Folds, threads: int | None, progress: Callable[[str], Any] | None
) -> tuple[list[FoldOutcome], int]:
    """The outcomes in the folds' order, and how many were due. After Ctrl-C, those that were done, if any were."""
    whole = job.problem.model.sample
    stack = CondensedFolds.of(job.problem, job.parts, folds, job.alphas.size, job.stopping.tol)
    count, threads = len(folds), int(threads or available_threads())
    entries = max((stack.pieces[0] if stack else whole).matrix.entries, 1)  # about what each alpha reads
    workers = max(1, min(count, threads, _ENTRIES_IN_COPIES // entries)) if entries >= _PARALLEL_ENTRIES else 1
    rounds = -(-count // workers)
    done: dict[int, FoldOutcome] = {}
    lacking: list[int] = []
    cancelled, fitted = threading.Event(), iter(range(1, count * job.alphas.size + 1))

    def stop_if_cancelled(_: Any) -> None:
        if cancelled.is_set():
            raise _Cancelled

    # Ctrl-C reaches the main thread alone. The refit gets half a share of the time.
    share = job.stopping.max_time / (rounds + 0.5)
    job = job._replace(
        stopping=replace(job.stopping, max_time=share, progress=stop_if_cancelled if workers > 1 else None)
    )

    def each(point: Point) -> None:
        stop_if_cancelled(point)
        if progress:
            progress(f"fit {next(fitted):,} of {count * job.alphas.size:,}, {len(done):,} of {count:,} folds done")

    def fit(number: int) -> None:
        # The folds of a last, short round share out the threads that would be idle.
        beside = min(workers, count - number // workers * workers)
        sample, fold = known_classes(whole, job.parts.loss, folds[number])
        if sample is not whole or not fold.test.size:
            lacking.append(number)
        if fold.test.size:
            own = threads // beside
            fits = _fit_path(job, stack.training(number) if stack else subsample(sample, fold.train), own, each)
            done[number] = _judge(job, sample, fold, fits, stack.pieces[number] if stack else None)

    interrupted = False
    try:
        _for_each_fold(fit, count, workers, cancelled)
    except KeyboardInterrupt:
        if not done:
            raise
        interrupted = True
    if not done:
        raise InputError("no fold has two classes among its training rows and one of them among its test rows")
    if lacking:
        warn(
            f"some class has no training row in {len(lacking):,} of {count:,} folds, first in fold {min(lacking)}; "
            "its test rows are not scored there, and a fold with nothing left to score is skipped"
        )
    return [done[number] for number in sorted(done)], count if interrupted else len(done)


def _for_each_fold(fit: Callable[[int], None], count: int, workers: int, cancelled: threading.Event) -> None:
    """`cancelled` is set once the caller stops waiting, so that the pool need not finish the folds under way."""
    if workers == 1:
        for number in range(count):
            fit(number)
        return
    with ThreadPoolExecutor(workers, "proxframe fold") as pool:
        try:
            list(pool.map(fit, range(count)))
        finally:
            cancelled.set()


def _fit_path(job: FoldJob, training: Sample, threads: int, each: Callable[[Point], None]) -> Fits:
    coordinates, team = job.problem.coordinates, team_for(training, threads)
    with team.working(), np.errstate(all="ignore"):
        problem = prepare(training, job.parts, coordinates.intercept, coordinates.deviations is not None, team)
        points = follow(problem, job.parts, job.alphas, None, job.stopping, job.seed, each)
        # If it has at the largest alpha, no score can be trusted.
        warn_if_run_off(problem, points[0].dense(problem.coordinates))
    if points[-1].status == "interrupted" or (len(points) < job.alphas.size and points[-1].status != "max-time"):
        raise KeyboardInterrupt
    return Fits(points, problem.coordinates)


def _judge(job: FoldJob, sample: Sample, fold: Fold, fits: Fits, condensed: Sample | None) -> FoldOutcome:
    """`condensed` test rows have the same loss as the fold's own."""
    with np.errstate(all="ignore"):
        if condensed and job.scoring == "loss":
            scores = scores_on(condensed, job.parts.loss, fits, job.scoring)
        else:
            scores = held_out_scores(sample, job.parts.loss, fold, fits, job.scoring)
    n_active, weight = count_active(fits.points, fits.coordinates), float(sample.labels.weights[fold.test].sum())
    failed = [point._replace(places=slice(0), values=NOTHING) for point in fits.points if point.status != "converged"]
    return FoldOutcome(*scores, n_active, weight, failed)
