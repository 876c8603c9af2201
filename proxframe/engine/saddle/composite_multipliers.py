"""The proximal method of multipliers for f(x) + g(x) + h(Kx), which takes over from slow first-order steps.

A round minimises f plus envelopes of g and h by Newton's method. The envelopes grow ever stiffer, but their part of the
Hessian is factorised, so conjugate gradients need only as many products as the conditioning of f asks for.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.envelope import Curvature
from proxframe.engine.handover import Handover
from proxframe.engine.history import Log
from proxframe.engine.line_root import line_root
from proxframe.engine.parts import Run
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.couplings import Composite, Iterate
from proxframe.engine.saddle.splitting import Splitting
from proxframe.engine.saddle.stiff_terms import Factors, Smoothed
from proxframe.maths import dot
from proxframe.matrix.conjugate_gradients import conjugate_gradients

# First-order steps go on for this many, and for the time of this many factors, or while they are this near to tol.
_FIRST_STEPS, _FIRST_FACTORS, _NEARLY_DONE = 100, 20, 30.0
# Stiffnesses are relative to the first-order steps' lengths, and so is the tether to the round's start.
_FIRST_STIFFNESS, _STIFFEST, _TETHER = 10.0, 1e14, 1e-4
# It gives up after this many steps; far fewer if a prox is not separable, since its Jacobian is then rough and dear.
_ALL_STEPS, _JOINT_STEPS = 5000, 200
_MOST_SETBACKS = 5  # rounds at the greatest stiffness, and steps that f cuts to next to nothing
_SETTLED = 0.02  # a round ends at a decrement of this share of how far it has gone
_PRODUCTS, _ACCURACY = 60, 1e-4  # for conjugate gradients


def with_newton_in_reserve(first: Splitting, coupling: Composite) -> Run:
    """If Newton steps do not finish, the `first` run goes on after all, from the better of their points."""
    problem, (rows, columns) = first.problem, coupling.operator.shape
    factors = functools.cache(lambda: Factors(coupling.operator, problem.penalty.prox, coupling.outer))
    step_cost = 1e5 + 40 * (rows + columns) + getattr(coupling.operator, "size", 0)
    to_beat = math.inf

    def is_slow(certificate: float, tol: float) -> bool:
        nonlocal to_beat
        to_beat, spare = certificate, first.steps_taken - _FIRST_STEPS
        return (
            spare >= 0 and certificate > _NEARLY_DONE * tol > 0 and spare * step_cost >= _FIRST_FACTORS * factors().cost
        )

    def newton(*_: object) -> Run:
        run = CompositeMultipliers(first, coupling, factors())

        def go_back(*_: object) -> Run:
            if run.best.certificate < to_beat:
                first.jump_to(run.best.at.x, run.best.subgradient, run.best.at.u)
            return first

        return Handover(run, problem, lambda *_: run.is_spent, go_back)

    return Handover(first, problem, is_slow, newton)


class _Estimate(NamedTuple):
    at: Iterate
    subgradient: Vector  # of g
    certificate: float = math.inf


class _Line(NamedTuple):
    """From the run's point along `move`, on which the smooth terms are taken for a parabola."""

    run: CompositeMultipliers
    move: Vector
    image_move: Vector
    slope: float
    bend: float

    def slope_at(self, length: float) -> float:
        run, move, image_move = self.run, self.move, self.image_move
        of_inner = dot(move, run.inner.touch(run.point + length * move).slopes)
        of_outer = dot(image_move, run.outer.touch(run.image + length * image_move).slopes)
        return self.slope + length * self.bend + of_inner + of_outer


class CompositeMultipliers(Run):
    """Kx is kept up by adding each step's image. Taken anew, its rounding would be magnified by the stiffness."""

    patience, lowest_is_best = Splitting.patience, False
    latest: _Estimate  # from the last round

    def __init__(self, first: Splitting, coupling: Composite, factors: Factors) -> None:
        self.problem: Problem = first.problem
        self.coupling, self.factors, self.stiffness = coupling, factors, _FIRST_STIFFNESS
        self.point, self.image, self.metric = first.x.copy(), coupling.forward(first.x), 1 / first.steps
        duals = coupling.row_metric * first.next_dual
        self.inner = Smoothed(self.problem.penalty.prox, first.steps, first.subgradient, self.stiffness)
        self.outer = Smoothed(coupling.outer, coupling.row_steps / first.dual_length, duals, self.stiffness)
        self.value, self.gradient = self._smooth_part(self.point)
        self.typical = self._typical_curvatures(first.rng)
        self.steps_taken = self.setbacks = 0
        self.most_steps = _ALL_STEPS if self.problem.penalty.separable and coupling.outer.separable else _JOINT_STEPS
        self._begin_round()
        self._take_estimate()
        self.best = self.latest

    @property
    def x(self) -> Vector:
        return self.latest.at.x

    @property
    def is_spent(self) -> bool:
        return self.setbacks >= _MOST_SETBACKS or self.steps_taken >= self.most_steps

    def check_interval(self, iteration: int) -> int:
        return _ALL_STEPS  # it asks for a check after each round

    def assess(self, certifier: Certifier) -> Assessment:
        found = self.coupling.assess(certifier, self.latest.at, self.steps_taken > 0)
        # A far start loosens the certifier's scale, and a few more rounds cost little.
        scale = certifier.scale(found.objective)
        found = found._replace(certificate=found.certificate * scale / max(abs(found.objective), 1e-8 * scale))
        if found.certificate < self.best.certificate:
            self.best = self.latest._replace(certificate=found.certificate)
        return found

    def advance(self, iterations: int, log: Log) -> bool:
        self.wants_check = False
        while log.count < iterations and not self.wants_check:
            try:
                self.wants_check = self._step()
            except np.linalg.LinAlgError:
                self.setbacks += _MOST_SETBACKS
            self.steps_taken += 1
            self.wants_check |= self.is_spent
            if self.wants_check:
                self._end_round()
            log.add(self.objective, 1 / self.stiffness, False, self.problem.objective)
        return True

    def _smooth_part(self, x: Vector) -> tuple[float, Vector]:
        """f and the ridge."""
        ridge, gradient = self.problem.penalty.ridge, np.empty(x.size)
        value = self.coupling.smooth_part(x, gradient)
        return value + 0.5 * ridge * dot(x, x), gradient + ridge * x

    def _times_hessian(self, direction: Vector) -> Vector:
        """Of the smooth terms and the tether."""
        self.problem.objective.hessian_product(direction, product := np.empty(direction.size))
        return product + (self.problem.penalty.ridge + self.tether) * direction

    def _typical_curvatures(self, rng: np.random.Generator) -> Vector:
        """The problem's are those along a gradient, which a few stiff directions may dominate."""
        objective, curvatures = self.problem.objective, self.problem.curvatures
        objective.fix_curvature(0)
        probe = rng.normal(size=curvatures.size) / np.sqrt(curvatures)
        share = objective.hessian_product(probe, np.empty(probe.size)) / probe.size
        return curvatures * (share if 0 < share < math.inf else 0.0) + self.problem.penalty.ridge

    def _begin_round(self) -> None:
        self.anchor, self.began, self.tether = self.point, self.steps_taken, _TETHER / self.stiffness * self.metric
        self._touch()

    def _touch(self) -> None:
        self.on_point, self.on_image = self.inner.touch(self.point), self.outer.touch(self.image)

    def _take_estimate(self) -> None:
        """Where the envelopes touch, g's constraints hold and the slopes are true subgradients."""
        x, slopes = self.on_point
        value, gradient = self._smooth_part(x)
        self.latest = _Estimate(Iterate(x, gradient + slopes, *self.on_image), slopes)
        self.objective = value + self.problem.penalty.prox.value(x) + self.coupling.value(self.on_image.point)

    def _end_round(self) -> None:
        """The easier it was, the stiffer is the next."""
        self._take_estimate()
        steps = self.steps_taken - self.began
        growth = 4 if steps <= 2 else 2 if steps <= 4 else 1.3 if steps <= 12 else 1
        self.stiffness = min(self.stiffness * growth, _STIFFEST)
        self.setbacks += self.stiffness == _STIFFEST
        self.inner.renew(self.on_point.slopes, self.stiffness)
        self.outer.renew(self.on_image.slopes, self.stiffness)
        self._begin_round()

    def _step(self) -> bool:
        """Returns whether the round is over."""
        pull = self.gradient + self.tether * (self.point - self.anchor)
        gradient = pull + self.on_point.slopes + self.coupling.backward(self.on_image.slopes)
        move = self._newton_move(gradient)
        if not 0 < (decrement := -dot(gradient, move)) < math.inf:
            return True
        bend = max(dot(move, self._times_hessian(move)), 0.0)
        line = _Line(self, move, self.coupling.forward(move), dot(pull, move), bend)
        length = self._go_along(line, decrement)
        away = self.point - self.anchor
        travel = self.inner.travel(self.on_point.slopes) + self.outer.travel(self.on_image.slopes)
        settled = length > 0.9 and decrement <= _SETTLED * (travel + dot(away, self.tether * away))
        return settled or length == 0 or decrement < 1e-26 * abs(self.objective)

    def _go_along(self, line: _Line, decrement: float) -> float:
        """To the line's minimum, or less far if f is well above its parabola there. Returns the length."""
        length = best = line_root(line, -decrement)
        while length > 1e-20:
            value, gradient = self._smooth_part(point := self.point + length * line.move)
            expected = self.value + length * (dot(self.gradient, line.move) + 0.5 * length * line.bend)
            if value <= expected + 0.25 * length * decrement + 100 * self.problem.rounding(expected):
                self.point, self.image = point, self.image + length * line.image_move
                self.value, self.gradient = value, gradient
                self._touch()
                self.setbacks += length < 1e-3 * best  # as at the edge of f's domain, which g alone was to guard
                return length
            length /= 2
        self.setbacks += 1
        return 0.0

    def _newton_move(self, gradient: Vector) -> Vector:
        coupling, of_inner = self.coupling, self.inner.curvature(self.point, self.on_point.slopes)
        of_outer = self.outer.curvature(self.image, self.on_image.slopes)
        definite = Curvature(of_inner.rows, of_inner.diagonal + self.typical + self.tether)
        inverse = self.factors.inverse(of_outer, definite)
        self.problem.objective.value(self.point, 0)
        self.problem.objective.fix_curvature(0)

        def product(d: Vector) -> tuple[Vector, float]:
            image = self._times_hessian(d) + of_inner.times(d) + coupling.backward(of_outer.times(coupling.forward(d)))
            return image, dot(d, image)

        for done, (move, residual, decrease) in enumerate(conjugate_gradients(product, -gradient, inverse)):
            if done == _PRODUCTS or (done and dot(residual, inverse(residual)) <= _ACCURACY * decrease):
                return move
        return move if move.any() else inverse(-gradient)  # f is straight or concave that way
