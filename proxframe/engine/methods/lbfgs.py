"""The `lbfgs` method."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

from proxframe.arrays import Vector
from proxframe.contracts import QuadraticMirror, Range, derived
from proxframe.engine.certificates.certifier import NEARLY_STATIONARY, Assessment, Certifier
from proxframe.engine.descent.geometry import Iterates
from proxframe.engine.descent.metric import REFIT_GROWTH, can_fit, fitted_metric
from proxframe.engine.descent.quasi_newton import QuasiNewton
from proxframe.engine.descent.run import DescentRun
from proxframe.engine.handover import Successor
from proxframe.engine.history import Log
from proxframe.engine.parts import Method, Parts, Run
from proxframe.engine.problem import Problem
from proxframe.registry import catalogue, plugin

_SHORT_WAIT, _LONG_RUN = 4, 100
_FIRST_REFIT = 20  # iterations


@dataclass(frozen=True)
class LBFGS(Method):
    """x+ = x - t H grad F(x), where H is the inverse Hessian that the last `memory` steps suggest. F must be smooth.

    The step rule searches that line, each time from t = 1. The mirror's weights are the first guess at the Hessian.
    """

    name = "lbfgs"
    distributes = True
    roles = ("step", "mirror")
    max_iter = 20_000

    memory: Annotated[int, Range(1, 1000, "[]")] = 10
    successor: Successor | None = derived()  # `auto` names one, in case bad conditioning makes the run slow

    def objection(self, parts: Parts) -> str | None:
        step, prox = parts.step, parts.prox
        assert step
        assert parts.mirror
        if not parts.loss.smooth:
            return f"{self.label} needs a smooth loss, and {parts.loss.label} is not; use method 'subgradient'"
        if not prox.has_gradient:
            return f"{self.label} needs a smooth objective, and {prox.label} is not smooth; use method 'gradient'"
        if not isinstance(parts.mirror, QuadraticMirror):
            return f"{self.label} learns its own geometry; drop {parts.mirror.label} or use method 'gradient'"
        if step.needs_secant or step.needs_subgradient or not step.provides("judge"):
            return f"{self.label} needs a line search, and {step.label} is none; drop it or use method 'gradient'"
        return None

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        assert isinstance(parts.mirror, QuadraticMirror)
        idle = {role: plugin(catalogue().defaults[role], role) for role in ("momentum", "restart")}
        geometry = QuasiNewton.of(problem, parts.mirror, self.memory)
        run = _QuasiNewtonRun(problem, replace(parts, **idle), geometry, x, seed)
        return self.successor.after(run, problem, parts) if self.successor else run


class _QuasiNewtonRun(DescentRun):
    """Its iterations are few, so certificates would be much of the cost. They wait until one might pass."""

    _interval = _SHORT_WAIT
    _far = False  # by the last certificate, so that a better metric may repay its passes

    def __init__(self, problem: Problem, parts: Parts, geometry: QuasiNewton, x: Vector, seed: int) -> None:
        super().__init__(problem, parts, geometry, Iterates.at(x), seed)
        self.problem, self.mirror, self.geometry = problem, parts.mirror, geometry
        curved = can_fit(problem, parts.mirror) and not problem.model.loss.quadratic
        self._refit_at = _FIRST_REFIT if curved else math.inf

    def advance(self, iterations: int, log: Log) -> bool:
        if self.loop.steps >= self._refit_at and self._far:
            assert isinstance(self.mirror, QuadraticMirror)
            self._refit_at = REFIT_GROWTH * self.loop.steps
            if metric := fitted_metric(self.problem, self.mirror, True, self.loop.iterates.current):
                self.geometry.adopt(metric)
        self._far = False
        return super().advance(iterations, log)

    def check_interval(self, iteration: int) -> int:
        return self._interval + iteration // 32

    def assess(self, certifier: Certifier) -> Assessment:
        loop, tol, objective = self.loop, certifier.tol, self.loop.search.objective
        # What the last step expected to gain is about the distance that was left before it.
        expected = -loop.search.predicted / 2 / certifier.scale(objective)
        self._far = expected > tol
        if self._fresh and not certifier.hurried and 0 < tol < expected < math.inf and loop.steps < _LONG_RUN:
            self._interval = 1 + int(math.log10(expected / tol) * 1.5)
            return Assessment(objective, expected, "stationarity")
        found = self._certify(certifier)
        self._interval = 1 if found.certificate < 30 * tol else _SHORT_WAIT
        return found

    def _certify(self, certifier: Certifier) -> Assessment:
        x, (value, slot) = self.x, self._evaluate(certifier)
        if certifier.has_gap and certifier.tol >= 1e-12 and self.loop.steps < _LONG_RUN and not certifier.hurried:
            # A gap that is nearly closed costs less to close by steps than by the certifier's Newton solve.
            found = certifier.judge(x, value, slot, may_solve=False)
            early = found.stationarity > min(certifier.tol, NEARLY_STATIONARY)
            if found.certificate < 30 * certifier.tol or early:
                return found
        return certifier.judge(x, value, slot)
