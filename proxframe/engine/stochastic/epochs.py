"""The outer loop of sgd, svrg and saga: an epoch of steps, then a full gradient to judge and certify it."""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.contracts import QuadraticMirror, Trend
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.objective import DERIVATIVES
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Problem
from proxframe.engine.stochastic.conditioning import Conditioning
from proxframe.engine.stochastic.estimate import Estimate
from proxframe.engine.stochastic.pace import Pace
from proxframe.engine.stochastic.plan import Plan
from proxframe.engine.stochastic.sampling import draw
from proxframe.engine.stochastic.snapshots import Snapshot, SnapshotRun
from proxframe.engine.stochastic.steps import EagerSteps, LazySteps, Steps
from proxframe.fusion import Link
from proxframe.maths import dot

UNFINISHED = 4.0  # an epoch with less `settling` than this was still under way when it ended
_MAX_ATTEMPTS = 60
_MEMORY = 1 / 6  # of an epoch's steps: the mean memory of a momentum whose weight rises towards 1
_LEAST_ROUND = 2**14  # rows drawn at once; at most this many or the number of rows, which bounds the memory


class Epochs(SnapshotRun):
    """With nothing stored about the rows, this is SGD. Subclasses keep what reduces its variance."""

    remembers = biased = False  # see Estimate

    def __init__(self, problem: Problem, parts: Parts, x: Vector, seed: int, plan: Plan) -> None:
        assert parts.step
        super().__init__(problem, x, seed)
        self.parts, self.before = parts, self.now
        self.pace = Pace(parts.step)
        self.adopt(plan)
        self.store()

    @property
    def memory(self) -> float:
        """The number of steps through which momentum carries a gradient, and so a batch's noise."""
        if not self.plan.accelerated:
            return 1.0
        longest, beta = max(1.0, _MEMORY * self.plan.inner), self.steps.beta
        return 1 / (1 - beta) if 0 < beta < 1 - 1 / longest and not self.steps.restarts else longest

    def adopt(self, plan: Plan) -> None:
        """Make the buffers and the loop for this size of batch."""
        self.plan = plan
        self.estimate = Estimate.of(self.problem.model, self.conditioning.rows, plan.batch, self.remembers, self.biased)
        self.steps = _steps(self.problem, self.parts, self.conditioning, self.estimate, plan.lazy)

    def store(self) -> None:
        """Keep each row's derivative at `now`, which the last pass over the data must have been for."""
        self.estimate.stored[:] = self.problem.model.slots[DERIVATIVES]
        self.frame.raw_gradient(self.now.gradient, self.estimate.mean)

    def accepted(self) -> None:
        """`now` has just become the end of an epoch."""

    def settling(self) -> float:
        """Down a straight slope, m steps of length t lower F by |move|^2 / (m t). The last epoch's fall, over that.

        It is large if the epoch had come to rest long before it ended.
        """
        move = self.frame.from_engine(self.now.x - self.before.x)
        fall, reach = self.before.objective - self.now.objective, self.plan.inner * self.memory * self.steps.length
        square = dot(move, move / self.frame.scales)
        return reach * fall / square if square > 0 else math.inf

    def rejected(self) -> None:
        """An epoch from `now` is about to be redone."""

    def slack(self) -> float:
        """How far an epoch may raise F and stand."""
        return self.rounding()

    def order(self, count: int) -> Indices:
        return draw(self.conditioning.probabilities, count, self.rng)

    def assess(self, certifier: Certifier) -> Assessment:
        found = super().assess(certifier)
        self.pace.search.lower_bound = certifier.lower_bound
        return found

    def fit(self) -> None:
        """Under a mirror that does not precondition, the loss's curvature bound serves for the whole run."""
        conditioning, mirror = self.conditioning, self.parts.mirror
        assert isinstance(mirror, QuadraticMirror)
        bound = math.inf if mirror.preconditions else self.parts.loss.curvature_bound
        conditioning.measure_bends(self.now.slot, bound, self.now.objective)
        if mirror.preconditions:
            diagonal = conditioning.fit_columns(self.plan.lazy)
            conditioning.fit_metric(mirror, diagonal, self.now.x, self._smooth_gradient(self.now))
        else:
            self.frame.scales[:] = 1 / mirror.metric(1 / self.problem.penalty.scales)
        conditioning.fit_sampling(self.plan.by_lipschitz)
        if isinstance(self.steps, LazySteps):
            self.steps.centred = np.flatnonzero(self.frame.centre)
        if bound < math.inf:
            self.next_fit = math.inf

    def epoch(self, log: Log) -> bool:
        frame, plan, pace, now = self.frame, self.plan, self.pace, self.now
        pace.prepare(plan, self.conditioning.safe_length(plan.batch, plan.caution * self.memory))
        self._describe()
        pace.propose(now.objective)
        start = frame.from_engine(now.x)
        while 0 < pace.length < math.inf and pace.search.attempt < _MAX_ATTEMPTS:
            self._walk(start)
            trial = self.evaluate(frame.to_engine(self.steps.x), 1 - now.slot)
            if pace.accepts(trial.objective - now.objective, self.slack(), self.steps.x - start, frame.scales):
                log.add(trial.objective, self.steps.length, self.steps.restarts > 0, self.problem.objective)
                self.before, self.now = now, trial
                self.accepted()
                return True
            if self.next_fit < math.inf:  # the curvature may have changed
                self.next_fit = 0
            self.rejected()
        return False

    def _walk(self, start: Vector) -> None:
        plan, n_rows = self.plan, self.n_rows
        whole = plan.batch == n_rows
        self.estimate.probabilities = np.full(n_rows, 1 / n_rows) if whole else self.conditioning.probabilities
        self.steps.begin(start, self.pace.length)
        at_once = 1 if whole else math.ceil(max(n_rows, _LEAST_ROUND) / plan.batch)
        for done in range(0, plan.inner, at_once):
            self.steps.run(np.arange(n_rows) if whole else self.order(min(at_once, plan.inner - done) * plan.batch))
        self.count_visits(plan.inner * plan.batch)

    def _smooth_gradient(self, snapshot: Snapshot) -> Vector:
        """Of f and the ridge, in the frame."""
        gradient, penalty = self.frame.gradient(snapshot.gradient), self.problem.penalty
        gradient[: penalty.size] += penalty.ridge * snapshot.x[: penalty.size]
        return gradient

    def _describe(self) -> None:
        """Tell the step rule what it needs, from full gradients."""
        step, search, scales = self.pace.step, self.pace.search, self.frame.scales
        if step.needs_secant:
            move = self.frame.from_engine(self.now.x - self.before.x)
            change = self._smooth_gradient(self.now) - self._smooth_gradient(self.before)
            search.ss, search.sr, search.rr = dot(move, move / scales), dot(move, change), dot(change, change * scales)
        if step.needs_subgradient:
            slope, prox, size = self._smooth_gradient(self.now), self.problem.penalty.prox, self.frame.size
            x, own = self.now.x[:size], slope[:size]
            if prox.has_subgradient:
                nearest = -own
                prox.subgradient(x, nearest)
                own += nearest
            else:
                stepped = x - self.pace.safe * scales[:size] * own
                prox.scaled_prox(stepped, self.pace.safe, scales)
                own[:] = (x - stepped) / (self.pace.safe * scales[:size])
            search.subgradient_square = dot(slope, slope * scales)


def _steps(problem: Problem, parts: Parts, conditioning: Conditioning, estimate: Estimate, lazy: bool) -> Steps:
    frame, momentum, restart = conditioning.frame, parts.momentum, parts.restart
    assert momentum
    assert restart
    shared: dict[str, Any] = {
        "frame": frame,
        "prox": problem.penalty.prox,
        "ridge": problem.penalty.ridge,
        "take": Link(estimate.take),
        "coefficients": estimate.coefficients,
        "mean": estimate.mean,
        "correction": estimate.correction,
        "batch": estimate.size,
        "x": np.empty(frame.scales.size),
    }
    if lazy:
        due, missed = np.empty((2, frame.gain.size + 1), np.int64)
        return LazySteps(
            rows=estimate.rows,
            centred=np.flatnonzero(frame.centre),
            moved_at=np.zeros(frame.gain.size, np.int64),
            totals=np.zeros(frame.outputs),
            due=due,
            missed=missed,
            **shared,
        )
    gradient, ahead, anchor, previous = np.empty((4, frame.scales.size))
    return EagerSteps(
        momentum=momentum,
        restart=restart,
        accelerated=momentum.active,
        watched=restart.active,
        trend=Trend(),
        memory=np.zeros(momentum.memory_size),
        gradient=gradient,
        ahead=ahead,
        anchor=anchor,
        previous=previous,
        **shared,
    )
