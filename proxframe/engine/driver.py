"""Runs a method in slices, and between them certifies, reports progress and decides when to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.certificates.yardstick import FINEST
from proxframe.engine.history import SLICE_LIMIT, History, Log
from proxframe.engine.parts import Parts, Run
from proxframe.engine.problem import Problem
from proxframe.fusion import clock

Status = Literal["converged", "max-iter", "max-time", "precision", "stalled", "diverged", "no-minimiser", "interrupted"]

_ENDINGS = {
    "max-iter": "it used up its iterations; raise max_iter",
    "max-time": "it ran out of time; raise max_time",
    "precision": "it reached the limit of floating-point precision; raise tol",
    "stalled": "it stopped making progress; try another step rule or method",
    "diverged": "the objective blew up; use a shorter step or a line search",
    "no-minimiser": "the classes are separable, so no finite optimum exists; add a penalty, such as ridge",
    "interrupted": "it was interrupted",
}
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
    finisher: Parts | None


class _Checked(NamedTuple):
    assessment: Assessment
    x: Vector
    iteration: int


def ending(status: Status, assessment: Assessment) -> str:
    """The status in words."""
    if status == "converged":
        return status
    return f"not converged ({status}, {assessment.kind} {assessment.certificate:.2g}): {_ENDINGS[status]}"


class Driver:
    def __init__(self, problem: Problem, stopping: Stopping, started: float, log: Log | None = None) -> None:
        """It can take over the `log` of a driver that has finished."""
        self.problem, self.stopping, self.started = problem, stopping, started
        self.certifier = Certifier(problem, stopping.tol, started + stopping.max_time)
        self.history, self.log = History(), log or Log.empty()
        self.latest = self._best = _Checked(Assessment(math.inf, math.inf, "stationarity"), problem.null, -1)
        self._unreported = False
        self._marks, self._progressed_at = (math.inf, math.inf), 0

    def drive(self, run: Run) -> Outcome:
        try:
            status = self._loop(run)
        except KeyboardInterrupt:
            status = "interrupted"
            self._drain(clock())
        if self.latest.iteration < self.history.iterations:
            self.certifier.hurried = True
            self._assess(run)
        # An exhausted budget returns the last iterate, so that tol=0 gives the textbook one.
        last = status in ("converged", "max-iter", "no-minimiser") or self._best.iteration < 0
        found, x, _ = self.latest if last else self._best
        self.history.certify(found.certificate)
        return Outcome(x, found, status, self.history, run.finisher)

    def _loop(self, run: Run) -> Status:
        stopping, history = self.stopping, self.history
        size, next_check, able = 1 if stopping.callback else run.first_slice, 0, True
        while True:
            spent = history.iterations >= stopping.max_iter
            status = None
            if history.iterations >= next_check or run.wants_check or spent or not able:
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

    def _assess(self, run: Run) -> Assessment:
        found, best = run.assess(self.certifier), self._best.assessment
        found = self.certifier.with_rounding(run.answer, found)
        # The point is copied, as an interrupt may leave the run in the middle of a step.
        self.latest = _Checked(found, run.answer.copy(), self.history.iterations)
        # Objectives that differ by rounding alone are told apart by their certificates.
        margin = 4 * FINEST * abs(found.objective) * (1 if found.certificate < best.certificate else -1)
        if math.isfinite(found.objective) and (found.objective <= best.objective + margin or not run.lowest_is_best):
            self._best = self.latest
        return found

    def _check(self, run: Run, able: bool) -> Status | None:
        found, tol = self._assess(run), self.stopping.tol
        self.history.certify(found.certificate)
        if found.unbounded and tol > 0:
            return "no-minimiser"
        if found.certificate <= tol:
            return "converged"
        if not math.isfinite(found.objective):
            return "diverged"
        finest = 4 * FINEST + (1.1 * found.rounding if found.rounding > tol else 0.0)
        if able and (tol == 0 or (found.certificate > finest and self._progresses(found, run.patience))):
            return None
        final = self.certifier.with_rounding(self.latest.x, self.certifier.last_look(self.latest.x, found))
        if final.certificate <= tol:
            self.latest = self.latest._replace(assessment=final)
            return "converged"
        if self.certifier.frugal and self.certifier.newton_move is not None:  # the solve has shown a way on
            return None
        blurred = self.certifier.is_lost_in_rounding(self._best.x, self._best.assessment)
        return "precision" if blurred or found.stationarity < 1e-20 or final.certificate < 1e-11 else "stalled"

    def _progresses(self, found: Assessment, patience: int) -> bool:
        """Whether the objective or the certificate has fallen within `patience` iterations, or half of them all."""
        iteration, (objective, certificate) = self.history.iterations, self._marks
        least_fall = max(1e-4 * self.stopping.tol, FINEST) * self.certifier.scale(found.objective)
        if found.objective < objective - least_fall or found.certificate < 0.9 * certificate:
            self._marks = min(objective, found.objective), min(certificate, found.certificate)
            self._progressed_at = iteration
        return iteration - self._progressed_at <= max(patience, self._progressed_at)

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
            self.latest.assessment.certificate,
            row["step"],
            row["passes"],
            seconds,
        )
        if progress:
            progress(state)
        return bool(callback and callback(state))
