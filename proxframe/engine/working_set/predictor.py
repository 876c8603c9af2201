"""Taking a run with working sets along a path, by leaps from one alpha to the next."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.certificates.certifier import Assessment
from proxframe.engine.certificates.plain_gap import PlainGap
from proxframe.engine.history import History, Log
from proxframe.engine.parts import Run
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.subproblem import Subproblem
from proxframe.engine.working_set.leap import Leap, Trail
from proxframe.engine.working_set.run import WorkingSetRun, copying_pays
from proxframe.engine.working_set.stepper import Stepper
from proxframe.engine.working_set.stride import Stride
from proxframe.fusion import Link, clock

_ACCURACY = 1e-6
_SETTLED = 0.05  # stationarity over tol^2 F, below which the gap is likely to be within tol
# One compiled call of a stride: the time that it aims at, its most points, and how fast it may grow.
_SLICE_SECONDS, _SLICE_POINTS, _GROWTH = 0.02, 64, 16


class Landing(NamedTuple):
    """A certified solution, by its non-zeros."""

    places: Indices
    values: Vector
    assessment: Assessment
    history: History
    seconds: float


class _OnSet(NamedTuple):
    stepper: Stepper
    leap: Leap
    stride: Stride | None


class Predictor:
    def __init__(self, run: WorkingSetRun, tol: float) -> None:
        self.run, self.tol, self.quadratic = run, tol, run.planner.loss.quadratic
        self.trail = Trail.of(run.point.size, linear=self.quadratic)
        self._on_set: _OnSet | None = None
        self._missed = math.nan  # see `Stride.missed`
        self._slice = 1

    @classmethod
    def of(cls, run: Run, tol: float) -> Predictor | None:
        """None unless the run has working sets and a better start would save it time."""
        if not isinstance(run, WorkingSetRun):
            return None
        # A factor solves a smooth quadratic from anywhere, and on a cluster any quadratic takes one round.
        outright = run.problem.penalty.prox.has_gradient or run.problem.model.sample.remote
        return None if run.planner.loss.quadratic and outright and not (run.sub and run.sub.compiled) else cls(run, tol)

    def remember(self, alpha: float) -> None:
        """The run has solved for `alpha`."""
        self.trail.remember(alpha, self.run.point, self.run.gradient)

    def leap(self, alpha: float, log: Log) -> None:
        """Move the run, which has been resumed under `alpha`, to the prediction if that is better than its point."""
        run, value, self._missed = self.run, self._missed, math.nan
        if math.isnan(value):  # else the last stride has leapt already
            if run.sub is None or not self.trail.aim(alpha):
                return
            if self.quadratic:  # one step will do, if the set has all that it needs
                run.plan_ahead()
            stepper, leap, _ = self._on(run.sub)
            if (value := stepper.fuse(leap.take)()) < math.inf:
                stepper.finish()
            else:
                self._turn_back()
        if value < math.inf:
            log.add(value, 1.0, False, run.problem.objective)

    def _turn_back(self) -> None:
        """After a leap that was refused. The certificate reads the last derivatives."""
        run = self.run
        run.problem.objective.gradient(run.point, run.position.slot, run.gradient)

    def stride(self, alphas: Vector, dial: Vector, deadline: float) -> Iterator[Landing]:
        """For as many of the coming `alphas` as leaps alone will solve, if they are brief.

        `dial` holds the alpha of the run's prox. The run must be resumed afterwards.
        """
        sub = self.run.sub
        stride = self._on(sub).stride if sub and sub.compiled and not (self.quadratic and sub.rough) else None
        while stride and alphas.size and (started := clock()) < deadline:
            now, alphas = alphas[: self._slice], alphas[self._slice :]
            count = stride.run(now, dial)
            self._missed, seconds = stride.missed, (clock() - started + 1e-9) / max(count, 1)
            if self._missed == math.inf:
                self._turn_back()
            # The slices' lengths do not change the points.
            aim = min(_SLICE_SECONDS, (deadline - started) / 4) / seconds
            self._slice = max(1, int(min(aim, _GROWTH * self._slice, _SLICE_POINTS)))
            yield from _landings(stride, count, seconds)
            if count < now.size:
                return

    def _on(self, sub: Subproblem) -> _OnSet:
        if not (self._on_set and self._on_set.stepper.sub is sub):
            sample = sub.model.sample
            apart = not (sub.chosen.features is None or sample.matrix.mapped or sample.remote)
            stepper = self.run.stepper(sub, copying_pays(sub) if sub.quadratic else apart)
            leap = self._leap_on(stepper)
            self._on_set = _OnSet(stepper, leap, self._stride_on(stepper, leap))
        return self._on_set

    def _leap_on(self, stepper: Stepper) -> Leap:
        sub = stepper.sub
        secants = isinstance(sub, GramSubproblem) and not sub.quadratic
        values, slopes = np.empty((2, sub.places.size))
        return Leap(
            steps=stepper.steps,
            stationarity=stepper.stationarity,
            trail=self.trail,
            places=sub.places,
            values=values,
            slopes=slopes,
            renews=not secants,
            levels=stepper.can_level,
            accuracy=_ACCURACY if secants else sub.accuracy(True),
            enough=min(max(1e-3 * self.tol**2, 1e-15), 1e-10),  # the gap falls as its root
            goal=_SETTLED * self.tol**2,
        )

    def _stride_on(self, stepper: Stepper, leap: Leap) -> Stride | None:
        run, sub, penalty = self.run, stepper.sub, self.run.problem.penalty
        if not (isinstance(sub, GramSubproblem) and sub.compiled) or (gap := PlainGap.of(run.certifier)) is None:
            return None
        return Stride(
            leap=leap,
            take=Link(stepper.fuse(leap.take)),
            whole=stepper.whole,
            gap=gap,
            penalty=Link(penalty.value),
            prox_step=Link(penalty.step),
            review=run.planner.reviewer(sub),
            stepped=np.empty(run.point.size),
            looks_ahead=self.quadratic and sub.chosen.units.size < run.planner.selector.n_units,
            log=Log.empty(_SLICE_POINTS),
            certificates=np.empty(_SLICE_POINTS),
            places=np.empty(room := _SLICE_POINTS * sub.places.size, np.int64),
            values=np.empty(room),
            starts=np.zeros(_SLICE_POINTS + 1, np.int64),
        )


def _landings(stride: Stride, count: int, seconds: float) -> Iterator[Landing]:
    starts = stride.starts[: count + 1].tolist()
    places, values = stride.places[: starts[-1]].copy(), stride.values[: starts[-1]].copy()
    for k, certificate in enumerate(stride.certificates[:count].tolist()):
        own, row = slice(starts[k], starts[k + 1]), stride.log.rows[k]
        found, history = Assessment(row.item(0), certificate, "gap"), History.of_one(row, certificate, seconds)
        yield Landing(places[own], values[own], found, history, seconds)
