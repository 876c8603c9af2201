"""Setting up the gradient loop, for the methods that step in a mirror's geometry."""

import math

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import Mixing, QuadraticMirror, Search, Trend
from proxframe.data import Sample
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.descent.bregman import Bregman, mirror_start
from proxframe.engine.descent.geometry import Geometry, Iterates, Move
from proxframe.engine.descent.loop import Descent
from proxframe.engine.descent.metric import Metric, scales_of
from proxframe.engine.descent.mixing import MixedDescent
from proxframe.engine.descent.rules import Rules
from proxframe.engine.descent.scaled import Scaled
from proxframe.engine.history import Log
from proxframe.engine.objective import CHECKED, NOTHING
from proxframe.engine.parts import Method, Parts, Run
from proxframe.engine.pass_costs import steps_per_call
from proxframe.engine.problem import Problem, require_finite_start

_PATIENCE = 1.5  # iterations between certificates may take this many times as long as one's Python


class Mirrored(Method):
    """A method that takes any mirror."""

    def centres(self, parts: Parts, sample: Sample) -> bool:
        assert parts.step
        return super().centres(parts, sample) and not (parts.bregman and parts.step.explicit_length)

    def admit(self, problem: Problem, parts: Parts, point: Vector, given: bool) -> Vector:
        if not (parts.mirror and parts.bregman):
            return super().admit(problem, parts, point, given)
        prox, size = problem.penalty.prox, problem.penalty.size
        x = mirror_start(parts.mirror, parts.bregman, prox, size, point[:size] if given else None)
        return np.concatenate([x, point[size:]])


def geometry_for(problem: Problem, parts: Parts, iterates: Iterates) -> Scaled | Bregman:
    assert parts.step
    if isinstance(parts.mirror, QuadraticMirror):
        folded = parts.step.needs_slope
        return Scaled.of(problem, Metric(scales_of(problem, parts.mirror, folded)), folded)
    assert parts.mirror
    assert parts.bregman
    return Bregman.of(problem, parts.mirror, parts.bregman, iterates)


def evaluate_start(problem: Problem, geometry: Geometry, iterates: Iterates) -> tuple[float, float]:
    """The smooth part and the whole objective at the current point. Fills in its gradient and its slot."""
    x = iterates.points[iterates.current]
    smooth, iterates.gradient = problem.first_gradient(x, iterates.current)
    smooth += geometry.smooth_terms(x, x, 0.0, iterates.gradient)
    value = smooth + geometry.penalty(x, x, 0.0)
    require_finite_start(value)
    return smooth, value


class DescentRun(Run):
    _fresh = True  # the objective's last gradient was at x, and the loop holds it
    _last_check = 0, math.inf  # its iteration and stationarity
    _wait = math.inf  # iterations until a certificate may pass

    def __init__(self, problem: Problem, parts: Parts, geometry: Geometry, iterates: Iterates, seed: int) -> None:
        step, momentum = parts.step, parts.momentum
        assert step
        assert momentum
        assert parts.restart
        smooth, value = evaluate_start(problem, geometry, iterates)
        gradient = iterates.gradient
        first = geometry.first_length(
            problem, iterates, seed if step.needs_lipschitz and not step.explicit_length else None
        )
        if isinstance(geometry, Bregman) and not step.explicit_length:
            geometry.balance(problem, first)
        search = Search(first=first, last=first, objective=value, best=value)
        if step.needs_subgradient:
            search.subgradient_square = geometry.first_subgradient_square(iterates, first)
        # At the edge of h's domain, subgradients and secants look small. A step sized by one would overshoot for good.
        blind = isinstance(geometry, Bregman) and (step.needs_subgradient or step.needs_secant)
        memories, trend = np.zeros((3, momentum.memory_size)), Trend(age=1)
        self.objective, self.needs_lower_bound = problem.objective, step.needs_lower_bound
        self._overhead = steps_per_call(problem.model.sample) if problem.model else 0.0
        self.first_slice = 1 + int(4 * self._overhead)
        own = MixedDescent.own_fields(momentum, gradient.size) if isinstance(momentum, Mixing) else {}
        loop: type[Descent] = MixedDescent if own else Descent
        self.loop = loop(
            objective=problem.objective,
            geometry=geometry,
            rules=Rules.of(step, momentum, parts.restart, search, trend),
            iterates=iterates,
            move=Move(),
            search=search,
            trend=trend,
            momentum_memory=memories[0],
            planned_memory=memories[1],
            forecast_memory=memories[2],
            recent=np.full(10, value),
            trial_gradient=np.empty_like(gradient),
            previous_gradient=gradient.copy(),
            gradient_change=np.zeros_like(gradient),
            quadratic=bool(problem.loss and problem.loss.quadratic)
            and momentum.active
            and not (own or geometry.folded),
            growth=step.growth,
            reaims=step.growth > 1 and not step.holds_point,
            safeguarded=step.safeguarded and (momentum.active or blind),
            judges_decrease=step.provides("judge"),
            needs_secant=step.needs_secant,
            needs_subgradient=step.needs_subgradient,
            needs_slope=step.needs_slope,
            smooth_at_x=smooth,
            smooth_at_v=smooth,
            **own,
        )

    @property
    def x(self) -> Vector:
        return self.loop.iterates.points[self.loop.iterates.current]

    def advance(self, iterations: int, log: Log) -> bool:
        loop, self._fresh = self.loop, False
        able = loop.objective.fuse(loop.advance)(iterations, log)
        whole = loop.objective is self.objective and not isinstance(loop, MixedDescent)
        self._fresh = able and whole and loop.gradient_gamma == loop.trial_gamma == 0
        return able

    def check_interval(self, iteration: int) -> int:
        # A certificate costs one or two iterations, and on small data its Python costs more.
        longest = 8 + iteration // 32 if self.needs_lower_bound else 8 + iteration // 12 + _PATIENCE * self._overhead
        return int(min(longest, max(self._wait, 2 + iteration // 24 + self._overhead / 2)))

    def assess(self, certifier: Certifier) -> Assessment:
        found = certifier.judge(self.x, *self._evaluate(certifier))
        self.loop.search.lower_bound = certifier.lower_bound
        self._predict_wait(found, certifier.tol)
        return found

    def _evaluate(self, certifier: Certifier) -> tuple[float, int]:
        """f at x, and its slot, with its gradient in the certifier's. What the loop has is not taken again."""
        loop, gradient, fresh, self._fresh = self.loop, certifier.gradient, self._fresh, False
        if certifier.hurried:
            return self.objective.gradient(self.x, CHECKED, gradient), CHECKED
        # Taking the penalty out of the gradient again leaves rounding, which only the finest tolerances would see.
        if not (fresh and certifier.tol >= 1e-12):
            return self.objective.gradient(NOTHING, loop.iterates.current, gradient), loop.iterates.current
        gradient.fill(0.0)
        value, geometry = loop.smooth_at_v, loop.geometry
        if geometry.ridge or geometry.folded:
            value -= geometry.smooth_terms(self.x, self.x, 0.0, gradient)
        np.subtract(loop.iterates.gradient, gradient, out=gradient)
        return value, loop.iterates.current

    def _predict_wait(self, found: Assessment, tol: float) -> None:
        """From the pace at which the stationarity falls. A gap falls as its root."""
        (then, before), now = self._last_check, found.stationarity
        self._last_check, self._wait = (self.loop.steps, now), math.inf
        if 0 < now < before < math.inf and 0 < tol < found.certificate:
            fall = 2 * math.log(found.certificate / tol)
            self._wait = 1 + fall * (self.loop.steps - then) / math.log(before / now)
