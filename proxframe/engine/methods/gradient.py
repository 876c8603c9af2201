"""The `gradient` method."""

import math
from dataclasses import dataclass

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import QuadraticMirror, Search, Trend
from proxframe.engine.certificate import Assessment, Certifier
from proxframe.engine.descent import Descent
from proxframe.engine.first_step import lipschitz_step, local_step
from proxframe.engine.geometry import Iterates, Move, Scaled
from proxframe.engine.history import Log
from proxframe.engine.parts import ROLES, Method, Parts, Run
from proxframe.engine.problem import Problem
from proxframe.errors import InputError


@dataclass(frozen=True)
class Gradient(Method):
    """x+ = prox(x + beta d - t grad f(x + gamma d), t), in the mirror's geometry, where d is the last move.

    The step rule chooses t, the momentum beta and gamma, and the restart when to drop them.
    """

    name = "gradient"
    roles = ROLES
    max_iter = 100_000

    def default(self, role: str, parts: Parts) -> str | None:
        return parts.step.default_momentum if role == "momentum" and parts.step else None

    def objection(self, parts: Parts) -> str | None:
        if not parts.loss.smooth:
            return f"{self.label} needs a smooth loss, and {parts.loss.label} is not; use method 'subgradient'"
        return None

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return GradientRun(problem, parts, x, seed)


class GradientRun(Run):
    def __init__(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> None:
        step, momentum = parts.step, parts.momentum
        assert step
        assert momentum
        assert parts.restart
        assert isinstance(parts.mirror, QuadraticMirror)
        geometry = Scaled.of(problem, parts.mirror, folded=step.needs_slope)
        gradient = np.empty_like(x)
        iterates = Iterates(points=np.tile(x, (3, 1)), gradient=gradient)
        smooth = problem.objective.gradient(x, iterates.current, gradient) + geometry.smooth_terms(x, x, 0.0, gradient)
        value = smooth + geometry.penalty(x, x, 0.0)
        if not math.isfinite(value):
            raise InputError(f"the objective is {value} at the starting point; give an x0 at which it is finite")
        if step.needs_lipschitz and not step.explicit_length:
            first = lipschitz_step(problem, iterates.current, geometry.scales, np.random.default_rng(seed))
        else:
            first = local_step(problem, iterates.current, gradient, geometry.scales)
        search = Search(first=first, last=first, objective=value, best=value)
        if step.needs_subgradient:
            search.subgradient_square = geometry.subgradient_square(iterates, gradient, 0.0)
        memories = np.zeros((3, momentum.memory_size))
        self.needs_lower_bound = step.needs_lower_bound
        self.loop = Descent(
            objective=problem.objective,
            geometry=geometry,
            step=step,
            momentum=momentum,
            restart=parts.restart,
            iterates=iterates,
            move=Move(),
            search=search,
            trend=Trend(age=1),
            step_memory=np.zeros(step.memory_size),
            momentum_memory=memories[0],
            planned_memory=memories[1],
            forecast_memory=memories[2],
            recent=np.full(10, value),
            trial_gradient=np.empty_like(x),
            previous_gradient=gradient.copy(),
            growth=step.growth,
            safeguarded=step.safeguarded and momentum.active,
            judges_decrease=step.provides("judge"),
            needs_secant=step.needs_secant,
            needs_subgradient=step.needs_subgradient,
            needs_slope=step.needs_slope,
            smooth_at_v=smooth,
        )

    @property
    def x(self) -> Vector:
        return self.loop.iterates.points[self.loop.iterates.current]

    def advance(self, iterations: int, log: Log) -> bool:
        return self.loop.objective.fuse(self.loop.advance)(iterations, log)

    def check_interval(self, iteration: int) -> int:
        # A certificate costs about three iterations.
        return 8 + iteration // (32 if self.needs_lower_bound else 12)

    def assess(self, certifier: Certifier) -> Assessment:
        found = certifier.assess(self.x)
        self.loop.search.lower_bound = certifier.lower_bound
        return found
