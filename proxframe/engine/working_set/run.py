"""The outer loop: choose a working set, take Newton steps on it, and look at every feature again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.line_root import line_root
from proxframe.engine.objective import NOTHING, Objective
from proxframe.engine.parts import Run
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.costs import pass_cost
from proxframe.engine.quadratic.root_subproblem import RootSubproblem
from proxframe.engine.quadratic.subproblem import Subproblem
from proxframe.engine.working_set.planner import Planner, Updates
from proxframe.engine.working_set.screening import proven_zeros
from proxframe.engine.working_set.watch import Watch
from proxframe.matrix.vectors import dot

# Steps on one set go on until its stationarity has fallen by this factor, or by its square if the set is final.
_SET_ACCURACY = 0.005
_STEPS_PER_SET = 8
_COPYING_PAYS = 50_000  # nanoseconds a pass
_SCREENING_PAYS = 200  # entries a column


class _Space(NamedTuple):
    """An objective, on the set's columns or on all, and where the set's coordinates are in its vectors."""

    objective: Objective
    places: Indices
    size: int


class _Chord(NamedTuple):
    """f between the points in two slots, plus the chord of g, which rises by `gain`."""

    objective: Objective
    start: int
    end: int
    gain: float

    def slope_at(self, length: float) -> float:
        return self.objective.along(self.start, self.end, length)[1] + self.gain


class WorkingSetRun(Run):
    patience = 4

    def __init__(self, problem: Problem, x: Vector, updates: Updates, exact: bool) -> None:
        self.problem, self.planner = problem, Planner(problem, updates, exact)
        self.point, self.slot = x, 0
        self.value, self.gradient = problem.first_gradient(x, self.slot)
        self.sub: Subproblem | None = None
        self.length, self.watch = 1.0, Watch()
        self.floor = 0.0  # under the loss's second derivative, raised while steps overshoot
        sample = problem.model.sample
        self.copying_pays = (
            not self.planner.loss.quadratic and pass_cost(sample) > _COPYING_PAYS and not sample.matrix.mapped
        )

    @property
    def x(self) -> Vector:
        return self.point

    def resume(self, problem: Problem) -> Run:
        self.problem = self.planner.problem = problem
        self.planner.selector.penalty = problem.penalty
        if self.planner.thorough:
            self.sub, self.planner.thorough = None, False
        self.watch = Watch()
        if self.sub:
            self.sub.retarget(problem)
        return self

    def assess(self, certifier: Certifier) -> Assessment:
        certifier.frugal, certifier.gradient = True, self.gradient
        self.certifier, self.found = certifier, certifier.judge(self.point, self.value, self.slot)
        return self.found

    def advance(self, iterations: int, log: Log) -> bool:
        problem, planner, sub = self.problem, self.planner, self.sub
        before, planner.deadline = self.found.objective, self.certifier.deadline
        allowed, convex = self.certifier.tol * self.certifier.scale(before), self.certifier.convex
        if sub and convex and planner.may_turn_thorough and self.watch.is_slow(sub, self.found, allowed):
            self.sub, sub, planner.thorough, self.floor = None, None, True, 0.0
        if not self._take_certifiers_move():
            if not convex:  # its short step shows no jump to another basin, which a cycle would make
                problem.penalty.step(self.point, self.gradient, 1.0, self.certifier.stepped)
            missing = planner.missing(sub, self.certifier.stepped)
            if sub is None or missing:
                self.sub = sub = planner.plan(self.point, self.gradient, sub, missing, self._screen())
            self._solve_set(sub, covered=not missing or sub.chosen.units.size == planner.selector.n_units)
        log.add(after := self.value + problem.penalty.value(self.point), self.length, False, problem.objective)
        return not (isinstance(sub, RootSubproblem) and self.watch.is_finished(before - after, 1e-4 * allowed))

    def _screen(self) -> NDArray | None:
        """It takes a gap, which is worth a look only on long columns and once the point is nearly stationary."""
        matrix = self.problem.model.sample.matrix
        if self.planner.takes_all:
            return None
        if matrix.entries < _SCREENING_PAYS * matrix.n_columns or self.found.stationarity > 1e-3:
            return None
        if not self.problem.coordinates.intercept:  # balancing one would cost a pass
            self.certifier.bound_from_gradient(self.point, self.slot)
        return proven_zeros(self.certifier, self.found.objective)

    def _solve_set(self, sub: Subproblem, covered: bool) -> None:
        """A quadratic loss needs one step. Another takes several on the set's own columns, where passes are cheap."""
        problem, tol, found = self.problem, self.certifier.tol, self.found
        start = found.stationarity * self.certifier.scale(found.objective)
        # The gap falls as the root of the stationarity.
        enough = (
            start * min(1e-3 * tol**2 / (found.stationarity + 1e-300), 1e-3) + 1e-32 * abs(found.objective) + 1e-300
        )
        whole = _Space(problem.objective, sub.places, self.point.size)
        apart = self.copying_pays and sub.chosen.features is not None
        space = _Space(sub.part.objective, sub.part_places, sub.part.size) if apart else whole
        accuracy, goal = sub.accuracy(covered), max(enough, _SET_ACCURACY ** (1 + covered) * start)
        values, slopes = self.point[sub.places], self.gradient[sub.places]
        for _ in range(_STEPS_PER_SET):
            sub.renew(space.objective, self.slot, self.floor)
            proposal = sub.minimise(values, slopes, accuracy, enough)
            point, gradient, values, slopes = self._step(sub, space, values, slopes, proposal)
            if not apart or sub.stationarity(values, slopes) <= goal:
                break
        if apart:
            problem.model.charge(sub.part)
            point, gradient = np.zeros(whole.size), np.empty(whole.size)
            point[whole.places] = values
            problem.objective.gradient(NOTHING, self.slot, gradient)
        self.point, self.gradient = point, gradient

    def _step(
        self, sub: Subproblem, space: _Space, values: Vector, slopes: Vector, proposal: Vector
    ) -> tuple[Vector, Vector, Vector, Vector]:
        """Go to the proposal, or as far towards it as lowers F enough.

        Returns the point and its gradient in the space, and the same on the set.
        """
        objective, trial = space.objective, 1 - self.slot
        point, gradient = np.zeros(space.size), np.empty(space.size)
        point[space.places] = proposal
        value = objective.gradient(point, trial, gradient)
        move, base = proposal - values, sub.penalty(values)
        gain = sub.penalty(proposal) - base
        predicted, change = min(dot(slopes, move) + gain, 0.0), value - self.value + gain
        noise, length = self.problem.rounding(self.value) + 1e-14 * abs(base), 1.0
        # A jump in g is no slope, so a share of the prediction cannot be asked of it.
        wanted = 0.1 * predicted if self.problem.penalty.prox.convex else 1e-4 * predicted
        if isinstance(sub, RootSubproblem) and predicted < 0 and not change <= wanted + noise:
            # The minimum lies just past the row that spoilt the step, so the next model will know of it.
            length = line_root(_Chord(objective, self.slot, trial, gain), predicted)
            proposal = values + length * move
            change = objective.along(self.slot, trial, length)[0] - self.value + sub.penalty(proposal) - base
        while length and not change <= length * wanted + noise:
            best = -0.5 * length * predicted / (change - length * predicted)  # of the parabola through both ends
            length *= (length > 1e-30) * (0.5 if best > 0.5 else best if best > 0.1 else 0.1)
            proposal = values + length * move if length else values
            change = objective.along(self.slot, trial, length)[0] - self.value + sub.penalty(proposal) - base
        if length < 1:
            point[space.places], move = proposal, proposal - values
            value = objective.gradient(point, trial, gradient)
        self.value, self.slot, self.length = value, trial, length
        new_slopes = gradient[space.places]
        if not sub.quadratic:
            sub.observe(move, new_slopes - slopes, -change, length)
            if length < 0.3:
                self.floor = max(10 * self.floor, self._first_floor(value + base))
            elif length == 1:
                self.floor *= 0.1
        return point, gradient, proposal, new_slopes

    def _first_floor(self, objective: float) -> float:
        """Near a perfect fit, the curvature that matters has fallen with the objective."""
        share = objective / self.problem.null_value if 0 < objective < self.problem.null_value else 1.0
        return self.problem.bend * min(0.1, 10 * share)

    def _take_certifiers_move(self) -> bool:
        """The certifier's Newton step goes through the data, so it resolves columns that a Gram matrix cannot."""
        move, self.certifier.newton_move = self.certifier.newton_move, None
        if move is None:
            return False
        problem, gradient, trial = self.problem, np.empty(move.size), 1 - self.slot
        for length in (1.0, 0.25, 0.05):
            point = self.point + length * move
            value = problem.objective.gradient(point, trial, gradient)
            if value + problem.penalty.value(point) < self.found.objective - 0.1 * self.certifier.tol * abs(value):
                self.point, self.gradient, self.value, self.slot, self.length = point, gradient, value, trial, length
                return True
        return False
