"""Runs a method in slices, and between them certifies, reports progress and decides when to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from proxframe.arrays import Vector
from proxframe.engine.certificate import FINEST, Assessment, Certifier
from proxframe.engine.history import SLICE_LIMIT, History, Log
from proxframe.engine.parts import Run
from proxframe.engine.problem import Problem
from proxframe.fusion import clock

Status = Literal["converged", "max-iter", "max-time", "precision", "stalled", "diverged", "no-minimiser", "interrupted"]

_SLICE_SECONDS = 0.1


@dataclass(frozen=True)
class State:
    """What a callback sees after an iteration, in the original units."""

    iteration: int
    x: NDArray
    intercept: Any
    objective: float
    certificate: float  # the last one taken
    step: float
    passes: float
    seconds: float


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_iter: int
    max_time: float = math.inf
    callback: Callable[[State], Any] | None = None  # after each iteration; True stops the run
    progress: Callable[[State], Any] | None = None  # after each slice, at no cost in speed


class Outcome(NamedTuple):
    x: Vector
    assessment: Assessment
    status: Status
    history: History


class Driver:
    def __init__(self, problem: Problem, stopping: Stopping, started: float) -> None:
        self.problem, self.stopping, self.started = problem, stopping, started
        self.certifier, self.history, self.log = Certifier(problem, stopping.tol), History(), Log.empty()
        self.latest = Assessment(math.inf, math.inf, "stationarity")
        self._assessed_at, self._unreported = -1, False
        self._best: tuple[Assessment, Vector] | None = None
        self._marks, self._progressed_at = (math.inf, math.inf), 0

    def drive(self, run: Run) -> Outcome:
        try:
            status = self._loop(run)
        except KeyboardInterrupt:
            status = "interrupted"
            self._drain(clock())
        if self._assessed_at < self.history.iterations:
            self.certifier.hurried = True
            self.latest = run.assess(self.certifier)
        x = run.answer.copy()
        # An exhausted budget returns the last iterate, so that tol=0 gives the textbook one.
        if (
            status not in ("converged", "max-iter")
            and self._best
            and not self.latest.objective <= self._best[0].objective
        ):
            self.latest, x = self._best
        self.history.certify(self.latest.certificate)
        return Outcome(x, self.latest, status, self.history)

    def _loop(self, run: Run) -> Status:
        stopping, history = self.stopping, self.history
        size, next_check, able = 1, 0, True
        while True:
            spent = history.iterations >= stopping.max_iter
            status = None
            if history.iterations >= next_check or spent or not able:
                status = self._check(run, able)
                next_check = history.iterations + run.check_interval(history.iterations)
            if history.iterations and self._report(run) and not status:
                return "interrupted"
            if status or spent:
                return status or "max-iter"
            before = clock()
            if before - self.started >= stopping.max_time:
                return "max-time"
            count = min(size, next_check - history.iterations, stopping.max_iter - history.iterations)
            able = run.advance(count, self.log)
            self._drain(before)
            if not stopping.callback:
                aim = min(_SLICE_SECONDS, stopping.max_time / 20)
                size = max(1, int(min(SLICE_LIMIT, 16 * count, count * aim / (clock() - before + 1e-9))))

    def _drain(self, before: float) -> None:
        self._unreported = self.log.count > 0
        self.history.drain(self.log, before - self.started, clock() - self.started)

    def _check(self, run: Run, able: bool) -> Status | None:
        iteration, tol = self.history.iterations, self.stopping.tol
        self.latest = found = run.assess(self.certifier)
        self._assessed_at = iteration
        self.history.certify(found.certificate)
        if found.unbounded and tol > 0:
            return "no-minimiser"
        if found.certificate <= tol:
            return "converged"
        if not abs(found.objective) < math.inf:
            return "diverged"
        if self._best is None or found.objective < self._best[0].objective:
            self._best = found, run.answer.copy()
        objective, certificate = self._marks
        least_fall = max(1e-4 * tol, FINEST) * self.certifier.scale(found.objective)
        if found.objective < objective - least_fall or found.certificate < 0.9 * certificate:
            self._marks = min(objective, found.objective), min(certificate, found.certificate)
            self._progressed_at = iteration
        idle = iteration - self._progressed_at > max(run.patience, self._progressed_at)
        if able and (tol == 0 or not (idle or found.certificate <= 4 * FINEST)):
            return None
        return "precision" if found.stationarity < 1e-20 or found.certificate < 1e-11 else "stalled"

    def _report(self, run: Run) -> bool:
        """Returns whether the callback asks to stop."""
        callback, progress = self.stopping.callback, self.stopping.progress
        if not ((callback or progress) and self._unreported):
            return False
        row = self.history.latest()
        x, intercept = self.problem.coordinates.to_user(run.x)
        seconds = clock() - self.started
        state = State(
            self.history.iterations,
            x,
            intercept,
            row["objective"],
            self.latest.certificate,
            row["step"],
            row["passes"],
            seconds,
        )
        if progress:
            progress(state)
        return bool(callback and callback(state))
