"""A second look before a function is declared minimised.

A certificate measures against the curvature and the objective at the start. With no data to go by, those can be
orders of magnitude off, so a point that passes is judged again by the curvature that it has itself.
"""

import math
from dataclasses import dataclass, replace

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import FINEST, Assessment, Certifier
from proxframe.engine.certificates.decrement import Budget, newton_decrement
from proxframe.engine.function import calibrated
from proxframe.engine.objective import CHECKED
from proxframe.engine.parts import Method, Parts, Run, Wrapper
from proxframe.engine.problem import Problem
from proxframe.maths import dot


@dataclass(frozen=True)
class Rechecked(Method):
    method: Method

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return _RecheckedRun(self.method.start(problem, parts, x, seed), problem, parts)


class _RecheckedRun(Wrapper):
    def __init__(self, run: Run, problem: Problem, parts: Parts) -> None:
        super().__init__(run)
        self.problem, self.parts = problem, parts
        self.certifier: Certifier | None = None
        self._doubt, self._doubted_until = 0.0, 0.0

    def assess(self, certifier: Certifier) -> Assessment:
        if self.certifier:
            self.certifier.hurried = certifier.hurried
        found, x = self.run.assess(self.certifier or certifier), self.answer
        if certifier.hurried or not found.certificate <= certifier.tol:
            return found
        if self.problem.objective.passes < self._doubted_until:
            return found._replace(certificate=self._doubt)
        local = calibrated(self.problem, self.parts, x)
        # The null model is no further above than this curvature would put the start or the origin.
        height = max(dot(local.curvatures * v, v) for v in (x, x - local.null)) / 2
        local = replace(local, null_value=min(local.null_value, found.objective + height))
        self.certifier = fresh = Certifier(local, certifier.tol)
        found = fresh.assess(x)
        if not fresh.convex:
            found = fresh.assess(x)  # the first had no earlier objective to compare with
            if found.certificate <= fresh.tol and local.penalty.prox.convex:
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
