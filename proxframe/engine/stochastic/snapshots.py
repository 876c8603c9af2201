"""A run whose iterations are epochs, each ending in one pass over the data that also serves the certificate."""

import math
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.parts import Run
from proxframe.engine.problem import Problem, require_finite_start
from proxframe.engine.stochastic.conditioning import Conditioning

_FIT_GROWTH = 2.5


class Snapshot(NamedTuple):
    """A point in the engine's coordinates, and what one pass over the data says of it."""

    x: Vector
    slot: int
    smooth: float  # f
    objective: float  # F
    gradient: Vector  # of f


class SnapshotRun(Run):
    patience = 200

    def __init__(self, problem: Problem, x: Vector, seed: int) -> None:
        self.problem = problem
        self.rng, probing = np.random.default_rng(seed).spawn(2)
        self.conditioning = Conditioning(problem, probing)
        self.frame, self.n_rows = self.conditioning.frame, self.conditioning.matrix.n_rows
        self.now = self.evaluate(x, 0)
        require_finite_start(self.now.objective)
        self._stationarity = math.inf  # at the last check
        self.epochs, self.next_fit = 0, 0.0
        self._rows_visited, self._just_evaluated = 0, True

    def fit(self) -> None:
        """Adapt the frame and the sampling to the curvature at `now`. It is called at ever longer intervals."""
        raise NotImplementedError

    def epoch(self, log: Log) -> bool:
        """Move `now`, by way of `evaluate`, and log it. Returns False if it cannot."""
        raise NotImplementedError

    @property
    def x(self) -> Vector:
        return self.now.x

    def advance(self, iterations: int, log: Log) -> bool:
        for _ in range(iterations):
            self._just_evaluated = False
            if self.epochs >= self.next_fit:
                self.next_fit = _FIT_GROWTH * self.epochs + 1
                self.fit()
            if not (self.epoch(log) and math.isfinite(self.now.objective)):
                return False
            self.epochs += 1
            self._just_evaluated = True
        return True

    def assess(self, certifier: Certifier) -> Assessment:
        if not self._just_evaluated:
            return certifier.assess(self.now.x)
        self._just_evaluated = False
        certifier.gradient[:] = self.now.gradient
        # Until the point is nearly stationary, no pass is worth spending on a tighter gap.
        near = self._stationarity <= certifier.tol
        found = certifier.judge(self.now.x, self.now.smooth, self.now.slot, may_solve=near)
        self._stationarity = found.stationarity
        return found

    def evaluate(self, x: Vector, slot: int) -> Snapshot:
        gradient = np.empty_like(x)
        smooth = self.problem.objective.gradient(x, slot, gradient)
        return Snapshot(x, slot, smooth, smooth + self.problem.penalty.value(x), gradient)

    def rounding(self) -> float:
        """A smaller rise in F is no rise."""
        return self.problem.rounding(self.now.objective) + 1e-13 * abs(self.now.objective)

    def count_visits(self, rows: int) -> None:
        objective = self.problem.objective
        evaluations, self._rows_visited = divmod(self._rows_visited + rows, self.n_rows)
        objective.passes += rows / self.n_rows
        objective.evaluations += evaluations
