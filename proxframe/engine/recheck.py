"""A second look before a function is declared minimised.

A certificate measures against the curvature and the objective at the start. With no data to go by, those can be
orders of magnitude off, so a point that passes is judged again by the curvature that it has itself. If that
shows the coordinates to be badly scaled, there or in a slow run, the method starts again in the new scales.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import QuadraticMirror
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.certificates.decrement import Budget, newton_decrement
from proxframe.engine.certificates.yardstick import FINEST
from proxframe.engine.objective import CHECKED
from proxframe.engine.parts import Method, Parts, Run, Wrapper
from proxframe.engine.problem import Problem
from proxframe.engine.scales import better_proportions, calibrated
from proxframe.maths import dot

_PATIENCE, _BACKOFF = 100, 4  # calls of f before a run's scales are measured, and the factor until the next time
_MOST_RESTARTS = 6


@dataclass(frozen=True)
class Rechecked(Method):
    method: Method
    whole: bool  # f and g are all of the objective, so that a certifier can judge a point on its own

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return _RecheckedRun(self, problem, parts, x, seed)


class _RecheckedRun(Wrapper):
    def __init__(self, checked: Rechecked, problem: Problem, parts: Parts, x: Vector, seed: int) -> None:
        super().__init__(checked.method.start(problem, parts, x, seed))
        self.checked, self.problem, self.parts, self.seed = checked, problem, parts, seed
        self.certifier: Certifier | None = None
        self._doubt, self._doubted_until = 0.0, 0.0
        self._measures = parts.loss.curvatures(x) is None
        # Other mirrors are taken as they are, and other proxes need one step for all coordinates.
        adapts = parts.mirror is None or (isinstance(parts.mirror, QuadraticMirror) and parts.mirror.preconditions)
        splits = parts.prox.separable or parts.prox.block_separable
        self._restarts_left = _MOST_RESTARTS * (self._measures and adapts and splits)
        self._slow_after = problem.objective.passes + _PATIENCE

    def assess(self, certifier: Certifier) -> Assessment:
        if self.certifier:
            self.certifier.hurried = certifier.hurried
        found, passes = self.run.assess(self.certifier or certifier), self.problem.objective.passes
        passed, slow = found.certificate <= certifier.tol, self._restarts_left > 0 and passes > self._slow_after
        if certifier.hurried or not (passed or slow) or not math.isfinite(found.objective):
            return found
        if passed and passes < self._doubted_until:
            return found._replace(certificate=self._doubt)
        self._slow_after, x, rng = _BACKOFF * passes, self.answer, np.random.default_rng(self.seed)
        proportions = better_proportions(self.problem, x, rng) if self._measures else None
        if proportions is None and not (passed and self.checked.whole):
            return found
        local = calibrated(self.problem, self.parts, x, proportions)
        if self.checked.whole:
            found = self._judged_afresh(local, found.objective, certifier.tol)
            if found.certificate <= certifier.tol:
                return found
        if proportions is not None and self._restarts_left:
            self.problem, self._restarts_left = local, self._restarts_left - 1
            self.run = self.checked.method.start(local, self.parts, x.copy(), self.seed)
            return found._replace(certificate=max(found.certificate, 2 * certifier.tol))
        return found

    def _judged_afresh(self, local: Problem, objective: float, tol: float) -> Assessment:
        # The null model is no further above than this curvature would put the start or the origin.
        x = self.answer
        height = max(dot(local.curvatures * v, v) for v in (x, x - local.null)) / 2
        self.certifier = fresh = Certifier(replace(local, null_value=min(local.null_value, objective + height)), tol)
        found = fresh.assess(x)
        if not fresh.convex:
            found = fresh.assess(x)  # the first had no earlier objective to compare with
            if found.certificate <= tol and local.penalty.prox.convex:
                found = self._doubted(fresh, found)
        return found

    def _doubted(self, certifier: Certifier, found: Assessment) -> Assessment:
        """Near a minimum f is convex, so the Newton decrement sees a long flat valley. It can only object."""
        problem, scale = certifier.problem, certifier.scale(found.objective)
        objective, target = problem.objective, max(certifier.tol, FINEST) * scale
        objective.fix_curvature(CHECKED)
        budget = Budget(10 + int(objective.passes) // 8)
        decrease = newton_decrement(problem, self.answer, certifier.gradient, target, scale, budget).at_least
        if not target < decrease < math.inf:
            return found
        self._doubt, self._doubted_until = decrease / scale, 1.25 * objective.passes
        return found._replace(certificate=self._doubt)
