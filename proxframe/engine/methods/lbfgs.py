"""The `lbfgs` method."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import QuadraticMirror, Range
from proxframe.engine.certificate import Assessment, Certifier
from proxframe.engine.descent_run import DescentRun
from proxframe.engine.geometry import Iterates
from proxframe.engine.history import Log
from proxframe.engine.parts import Method, Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.quasi_newton import QuasiNewton
from proxframe.registry import catalogue, plugin


@dataclass(frozen=True)
class LBFGS(Method):
    """x+ = x - t H grad F(x), where H is the inverse Hessian that the last `memory` steps suggest. F must be smooth.

    The step rule searches that line, each time from t = 1. The mirror's weights are the first guess at the Hessian.
    """

    name = "lbfgs"
    roles = ("step", "mirror")
    max_iter = 20_000

    memory: Annotated[int, Range(1, 1000, "[]")] = 10

    def objection(self, parts: Parts) -> str | None:
        step, prox = parts.step, parts.prox
        assert step
        assert parts.mirror
        if not parts.loss.smooth:
            return f"{self.label} needs a smooth loss, and {parts.loss.label} is not; use method 'subgradient'"
        if not (prox.smooth and prox.has_subgradient):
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
        return _QuasiNewtonRun(problem, replace(parts, **idle), geometry, Iterates.at(x), seed)


class _QuasiNewtonRun(DescentRun):
    """Its iterations are few and each ends with the gradient at x, so certificates reuse that and are timed."""

    _fresh = False  # the objective's last request was the gradient at x
    _steps, _certificate, _interval = 0, math.inf, 4

    def advance(self, iterations: int, log: Log) -> bool:
        self._fresh = False
        able = self._fresh = super().advance(iterations, log)
        return able

    def check_interval(self, iteration: int) -> int:
        return self._interval

    def assess(self, certifier: Certifier) -> Assessment:
        loop, x = self.loop, self.x
        terms = np.zeros_like(x)
        added = loop.geometry.smooth_terms(x, x, 0.0, terms)
        # Taking g out again must not cancel what the certificate measures.
        if self._fresh and certifier.tol >= 1e-12:
            np.subtract(loop.iterates.gradient, terms, out=certifier.gradient)
            found = certifier.judge(x, loop.smooth_at_v - added, loop.iterates.current)
        else:
            found = certifier.assess(x)
        self._fresh = False
        self._pace(found.certificate, certifier.tol)
        return found

    def _pace(self, certificate: float, tol: float) -> None:
        """Check again a little before the certificate, falling at its recent rate, would reach the tolerance."""
        steps = self.loop.steps
        self._interval = 4 + steps // 8
        if 0 < tol < certificate < self._certificate < math.inf:
            left = (steps - self._steps) * math.log(certificate / tol) / math.log(self._certificate / certificate)
            self._interval = max(1 + steps // 32, int(min(0.7 * left, 4 + steps // 2)))
        self._steps, self._certificate = steps, certificate
