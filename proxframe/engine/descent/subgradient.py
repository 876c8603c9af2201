"""The loop that takes each step as it is proposed, and remembers the best point and an average of the duals."""

import math

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import Search, Step
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.certificates.yardstick import FINEST
from proxframe.engine.descent.bregman import Bregman
from proxframe.engine.descent.geometry import Geometry, Iterates, Move
from proxframe.engine.descent.run import evaluate_start, geometry_for
from proxframe.engine.history import Log
from proxframe.engine.objective import CHECKED, DERIVATIVES, NOTHING, Objective
from proxframe.engine.parts import Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.dual_point import DualPoints
from proxframe.engine.saddle.lower_bound import tighten_bound
from proxframe.fusion import Record, portable
from proxframe.matrix.vectors import add_scaled, copy

_BOUND_AT = 300.0  # iterations, which have cost about as much as a tight bound will


class _Loop(Record):
    objective: Objective
    geometry: Geometry
    step: Step
    iterates: Iterates
    move: Move
    search: Search
    memory: Vector
    needs_subgradient: bool
    trial_gradient: Vector
    best: Vector
    derivatives: Vector  # of the losses at the last gradient; empty if there is no use for a dual point
    dual_sum: Vector  # of the derivatives, each times the length of its step
    total_length: float = 0.0

    @portable
    def advance(self, iterations: int, log: Log) -> bool:
        iterates, search, geometry, gradient = self.iterates, self.search, self.geometry, self.trial_gradient
        while log.count < iterations:
            length = self.step.propose(self.memory, search)
            if not 0.0 < length < math.inf:
                return False
            geometry.step(iterates, length, self.move)
            x = iterates.points[iterates.trial]
            value = self.objective.gradient(x, iterates.trial, gradient) + geometry.smooth_terms(x, x, 0.0, gradient)
            add_scaled(self.dual_sum, length, self.derivatives)
            self.total_length += length
            if self.needs_subgradient:
                search.subgradient_square = geometry.subgradient_square(iterates, gradient, length)
            geometry.accept(iterates, gradient)
            iterates.rotate()
            copy(gradient, iterates.gradient)
            search.objective, search.last = value + self.move.penalty, length
            search.iteration += 1
            if search.objective < search.best:
                search.best = search.objective
                copy(x, self.best)
            log.add(search.objective, length, False, self.objective)
            if not abs(search.objective) < math.inf:
                return False
        return True


class SubgradientRun(Run):
    patience = 5000

    def __init__(self, problem: Problem, parts: Parts, x: Vector) -> None:
        assert parts.step
        iterates = Iterates.at(x)
        geometry = geometry_for(problem, parts, iterates)
        _, value = evaluate_start(problem, geometry, iterates)
        # With no curvature to go by, start as if one step could bring the objective to zero.
        first = _length_to_zero(value, geometry.first_subgradient_square(iterates, 1e-6))
        if isinstance(geometry, Bregman) and not parts.step.explicit_length:
            geometry.balance(problem, first)
        search = Search(first=first, last=first, objective=value, best=value, judged=False)
        search.subgradient_square = geometry.first_subgradient_square(iterates, first)
        self.smooth = parts.loss.smooth
        self.duals = DualPoints(problem) if problem.model and not self.smooth else None
        self.rows = problem.model.slots[DERIVATIVES] if self.duals else NOTHING
        self.loop = _Loop(
            objective=problem.objective,
            geometry=geometry,
            step=parts.step,
            iterates=iterates,
            move=Move(),
            search=search,
            memory=np.zeros(parts.step.memory_size),
            needs_subgradient=parts.step.needs_subgradient,
            trial_gradient=np.empty_like(x),
            best=x.copy(),
            derivatives=self.rows.reshape(-1),
            dual_sum=self.rows.flatten() * (1e-9 * first),
            total_length=1e-9 * first,
        )
        self._averaged_from, self._bound_at = 0, _BOUND_AT

    @property
    def x(self) -> Vector:
        return self.loop.iterates.points[self.loop.iterates.current]

    @property
    def answer(self) -> Vector:
        return self.loop.best

    def advance(self, iterations: int, log: Log) -> bool:
        return self.loop.objective.fuse(self.loop.advance)(iterations, log)

    def check_interval(self, iteration: int) -> int:
        return 16 + iteration // 16

    def assess(self, certifier: Certifier) -> Assessment:
        loop, search = self.loop, self.loop.search
        if self.smooth:
            found = certifier.assess(loop.best)
        elif self.duals:
            if search.iteration >= self._bound_at and certifier.tol > 0 and self.duals.has_gap:
                self._bound_at = math.inf
                tighten_bound(certifier, loop.best)
            found = self.duals.assess(certifier, loop.best, loop.dual_sum.reshape(self.rows.shape) / loop.total_length)
        else:  # with no rows there is no dual point, and only a subgradient of zero proves anything
            stepped = np.empty_like(loop.best)
            certifier.problem.objective.gradient(loop.best, CHECKED, certifier.gradient)
            stationary = certifier.problem.penalty.step(loop.best, certifier.gradient, 1.0, stepped) == 0
            found = Assessment(search.best, FINEST if stationary else math.inf, "stationarity")
        if search.iteration > 2 * self._averaged_from:  # early derivatives, from far away, would spoil the average
            self._averaged_from = search.iteration
            loop.dual_sum *= 1e-9
            loop.total_length *= 1e-9
        search.lower_bound = certifier.lower_bound
        return found


def _length_to_zero(value: float, square: float) -> float:
    return (abs(value) or 1.0) / square if 0 < square < math.inf else 1.0
