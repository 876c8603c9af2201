"""A loss with a kink under a penalty that is concave in each |x_j|, by Zou and Li's local linear approximation.

Such a penalty lies below its tangent, a weighted l1 norm. Each iteration solves that convex problem, which lowers F,
and a point is stationary once it solves the problem of its own tangent.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import Array, SeparableProx
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.driver import Driver, Outcome, Stopping
from proxframe.engine.history import Log
from proxframe.engine.objective import CHECKED
from proxframe.engine.parts import Run
from proxframe.engine.penalty import Penalty
from proxframe.engine.problem import Problem
from proxframe.fusion import clock, kernel, lazy
from proxframe.maths import soft_threshold

_STEEP = 1e4  # times a column's size: a slope that holds its coefficient at zero
_FINEST_ROUND, _LOOSEST_ROUND, _ROUND_ITERATIONS = 1e-12, 1e-6, 200_000


@dataclass(frozen=True)
class Tangent(SeparableProx):
    """g(x) = sum_j slopes_j |x_j|"""

    slopes: Array

    @kernel(inline=True)
    def value_at(self, x: float, j: int) -> float:
        return self.slopes[j] * abs(x)

    @kernel(inline=True)
    def prox_at(self, x: float, step: float, j: int) -> float:
        return soft_threshold(x, step * self.slopes[j])


class Reweighting(Run):
    patience = 3

    def __init__(self, problem: Problem, x: Vector, convex_run: Callable[[Problem, Vector], Run]) -> None:
        self.problem, self.point, self.convex_run = problem, x, convex_run
        self.objective, self.certificate, self._is_first = self._value(problem, x), math.inf, True
        self.column_sizes = np.sqrt(problem.curvatures[: problem.penalty.size] / problem.bend)

    @property
    def x(self) -> Vector:
        return self.point

    def assess(self, certifier: Certifier) -> Assessment:
        self.certifier = certifier
        return Assessment(self.objective, self.certificate, "stationarity")

    def advance(self, iterations: int, log: Log) -> bool:
        problem, slopes = self.problem, self._slopes()
        # Where g leaves zero with an infinite slope, zero is stationary whatever the data. A chord gives a start.
        by_chords = self._is_first and not np.isfinite(slopes).all()
        slopes = np.where(np.isinf(slopes), self._chords(), slopes) if by_chords else slopes
        slopes = np.minimum(slopes, _STEEP * self.column_sizes)
        penalty = Penalty.of(Tangent(slopes), problem.penalty.ridge, slopes.size, problem.curvatures)
        convex = replace(problem, penalty=penalty)
        before, outcome = self._value(convex, self.point), self._solve(convex)
        found, reached = outcome.assessment, self._value(problem, outcome.x)
        left = before - found.objective + found.certificate * self.certifier.scale(found.objective)
        self.certificate = math.inf if by_chords else max(left, 0.0) / self.certifier.scale(self.objective)
        if moves := self.certificate > self.certifier.tol and reached < self.objective:
            self.point, self.objective = outcome.x, reached
        if moves := self._prune() or moves:
            self.certificate = math.inf
        self._is_first = False
        log.add(self.objective, 1.0, False, problem.objective)
        return moves or by_chords

    def _prune(self) -> bool:
        """Drop each coefficient that costs more than it gains, which a flat tangent cannot show. Says if any went."""
        problem, before, size = self.problem, self.objective, self.problem.penalty.size
        support = self.point[:size].nonzero()[0]
        for j in support[np.abs(self.point[support] * self.column_sizes[support]).argsort()].tolist():
            trial = self.point.copy()
            trial[j] = 0.0
            if problem.coordinates.intercept and problem.coordinates.centre is None:  # it takes the column's mean
                trial[size:] += self.point[j] * self._means[j]
            if (value := self._value(problem, trial)) < self.objective - problem.rounding(self.objective):
                self.point, self.objective = trial, value
            if clock() > self.certifier.deadline:
                break
        return self.objective < before

    @lazy
    def _means(self) -> Vector:
        model = self.problem.model
        return model.moments_under(model.sample.labels.weights)[0]

    def _slopes(self) -> Vector:
        """From the right, at each |x_j|."""
        penalty = self.problem.penalty
        penalty.prox.subgradient(np.abs(self.point[: penalty.size]), slopes := np.full(penalty.size, math.inf))
        return slopes

    def _chords(self) -> Vector:
        """Up to where one coefficient alone would account for the null model's loss."""
        prox: Any = self.problem.penalty.prox
        ends = (abs(self.problem.null_value) or 1.0) / self.column_sizes
        return np.array([prox.value_at(end, j) for j, end in enumerate(ends.tolist())]) / ends

    def _solve(self, convex: Problem) -> Outcome:
        now, certifier = clock(), self.certifier
        tol = min(max(certifier.tol, _FINEST_ROUND), _LOOSEST_ROUND) / 4
        driver = Driver(convex, Stopping(tol, _ROUND_ITERATIONS, certifier.deadline - now), now)
        outcome = driver.drive(self.convex_run(convex, self.point.copy()))
        if outcome.status == "interrupted":
            raise KeyboardInterrupt
        return outcome

    @staticmethod
    def _value(problem: Problem, x: Vector) -> float:
        return problem.objective.value(x, CHECKED) + problem.penalty.value(x)
