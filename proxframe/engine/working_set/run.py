"""The outer loop: choose a working set, take Newton steps on it, and look at every feature again."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import NEARLY_STATIONARY, Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.linear.across import goes_across
from proxframe.engine.parts import Run
from proxframe.engine.pass_costs import pass_cost
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.product_subproblem import ProductSubproblem
from proxframe.engine.quadratic.residual_subproblem import ResidualSubproblem
from proxframe.engine.quadratic.root_subproblem import RootSubproblem
from proxframe.engine.quadratic.subproblem import Subproblem
from proxframe.engine.working_set.forms import Updates
from proxframe.engine.working_set.levelling import levelled
from proxframe.engine.working_set.planner import Outlook, Planner
from proxframe.engine.working_set.screening import proven_zeros
from proxframe.engine.working_set.sprint import Sprint, enough_decrease
from proxframe.engine.working_set.stepper import Stepper
from proxframe.engine.working_set.steps import Position
from proxframe.engine.working_set.watch import Watch
from proxframe.engine.working_set.yielding import passes_to_yield
from proxframe.fusion import Link
from proxframe.matrix import Sparse

# Steps on one set go on until its stationarity has fallen by this factor, or on to a certificate if the set is final.
_SET_ACCURACY = 0.005
_STEPS_PER_SET, _STEPS_PER_SPRINT = 8, 12
_GAP_GOAL = 0.2  # the stationarity over tol^2 at which the gap is likely to be within tol
_SOLVE_GOAL = 1e-4  # where there is no gap: a Newton solve that refutes a point costs many steps
_LOOSEST = 1e-4  # tol, as far as the minimisation of models goes
_FEW = 0.03  # a set is likely to be final if no more than this share of it was missing from the last
_COPYING_PAYS = 80_000  # nanoseconds a pass
_NARROW_COPY = 0.125  # of the columns
_MOST_CUTS = 7  # steps that are cut short, before a loss that is mostly straight counts as too much for them
_SCREENING_PAYS = 200  # entries a column


def copying_pays(sub: Subproblem) -> bool:
    """Whether to step on a copy of the set's columns."""
    sample = sub.model.sample
    if sub.chosen.features is None or pass_cost(sample) <= _COPYING_PAYS or sample.matrix.mapped:
        return False
    if isinstance(sample.matrix, Sparse) or not isinstance(sub, GramSubproblem):  # the copy is made anyway
        return True
    share = sub.chosen.n_features / sample.matrix.n_columns
    if sub.quadratic:  # one step on a set, so a copy saves only where X x is dear and cannot skip the zeros of x
        return share <= _NARROW_COPY and goes_across(sample.matrix, sub.outputs)
    return sub.outputs == 1 or share <= 0.5  # a few coordinates of each of several outputs may touch most columns


class WorkingSetRun(Run):
    patience = 4
    first_slice = _STEPS_PER_SPRINT
    yields = False  # it pauses before it works on a set that gives gradient steps an allowance

    def __init__(self, problem: Problem, x: Vector, updates: Updates, exact: bool) -> None:
        self.problem, self.planner, self.point = problem, Planner(problem, updates, exact), x
        value, self.gradient = problem.first_gradient(x, 0)
        self.position, self.watch = Position.of(problem, value), Watch()
        self.sub: Subproblem | None = None
        self._sprint: Sprint | None = None
        self._amid_step = False

    @property
    def x(self) -> Vector:
        return self.point

    def resume(self, problem: Problem) -> Run:
        self.problem, self.watch, self.position.cuts = problem, Watch(), 0
        if self.planner.forms.thorough:
            self.sub = None
        self.planner.retarget(problem)
        if self.sub:
            self.sub.retarget(problem)
        return self

    def gradient_allowance(self) -> float:
        """For how many passes plain gradient steps deserve a try, in the place of steps on the present set."""
        if not isinstance(self.sub, ResidualSubproblem):
            return 0.0
        return passes_to_yield(self.sub, self.point, self.planner.forms.epochs)

    def is_at_kinks(self) -> bool:
        """Whether steps have proved slow under a loss that is straight on most rows, which a model cannot foresee."""
        is_slow = self.planner.forms.thorough or self.position.cuts >= _MOST_CUTS
        return is_slow and self.problem.model.is_mostly_straight(self.position.slot)

    def check_interval(self, iteration: int) -> int:
        return _STEPS_PER_SPRINT

    def assess(self, certifier: Certifier) -> Assessment:
        certifier.serve(self.gradient, self.sub.ladder if isinstance(self.sub, ProductSubproblem) else None)
        self._sprint = None
        if self._amid_step:  # after an interrupt
            return certifier.assess(self.point)
        self.certifier, self.found = certifier, certifier.judge(self.point, self.position.value, self.position.slot)
        return self.found

    def advance(self, iterations: int, log: Log) -> bool:
        self._amid_step, able = True, True
        if self._sprint is None:
            able = self._iterate(log)
        self.wants_check = self._sprint is None or self._sprint.run(iterations, log)
        self._amid_step = False
        return able

    def _iterate(self, log: Log) -> bool:
        """Take one iteration, or make ready for a sprint. Returns whether another could help."""
        if self.problem.coordinates.floating:
            self._level_outputs()
        problem, planner, sub, certifier = self.problem, self.planner, self.sub, self.certifier
        forms, before = planner.forms, self.found.objective
        allowed = certifier.tol * certifier.scale(before)
        if sub and sub.rough and (sub.doubtful or forms.precise):
            self.sub, sub, forms.precise = None, None, True
        if sub and certifier.convex and forms.may_turn_thorough and self.watch.is_slow(sub, self.found, allowed):
            self.sub, forms.thorough, self.position.floor = None, True, 0.0
            return True  # another method may take over before that dear work starts
        if isinstance(sub, GramSubproblem) and forms.may_turn_measured and self.watch.has_earned_measuring(sub):
            self.sub, sub, forms.measured, self.watch = None, None, True, Watch()
        if not self._take_certifiers_move():
            if not certifier.convex:  # its short step shows no jump to another basin, which a cycle would make
                problem.penalty.step(self.point, self.gradient, 1.0, certifier.stepped)
            sub, missing = self._plan(self._screen)
            if self.yields and self.gradient_allowance():
                self.yields = False  # only once, in case nothing takes over
                return True
            if self.position.failures:
                sub.restrain(self.position.failures)
            covered = not missing or sub.chosen.units.size == planner.selector.n_units
            final = covered or missing < _FEW * sub.places.size
            apart = copying_pays(sub)
            if not apart and isinstance(sub, GramSubproblem) and sub.compiled and certifier.convex:
                self._sprint = self._start_sprint(sub, covered)
                return True
            self._solve(sub, apart, final)
        after = self.position.value + problem.penalty.value(self.point)
        log.add(after, self.position.length, False, problem.objective)
        thorough, length = isinstance(sub, RootSubproblem), self.position.length
        return not (thorough and self.watch.is_finished(before - after, 1e-4 * allowed, length))

    def plan_ahead(self) -> None:
        """Once resumed, make room for the units that the new penalty lets in, before any certificate under it."""
        self.problem.penalty.step(self.point, self.gradient, 1.0, self.certifier.stepped)
        if self.sub and self.sub.rough:
            self.sub = None
        self._plan(lambda: None)

    def _plan(self, screen: Callable[[], NDArray | None]) -> tuple[Subproblem, int]:
        """The set's model, new if need be, and how many units that the certifier's step moves were missing from it."""
        planner, sub, certifier = self.planner, self.sub, self.certifier
        missing = planner.missing(sub, certifier.stepped)
        if sub is None or missing or planner.is_stale(sub):
            outlook = Outlook(self.point, self.gradient, certifier.stepped, missing, screen())
            self.sub = None  # the last one may be released before an interrupt
            self.sub = sub = planner.plan(outlook, sub)
        sub.deadline = certifier.deadline
        if isinstance(sub, ProductSubproblem):
            sub.aim(self.found.objective, certifier.tol)
        return sub, missing

    def _level_outputs(self) -> None:
        if (point := levelled(self.problem, self.point)) is not None:
            self.point[:], self.certifier.newton_move = point, None
            self.problem.penalty.step(point, self.gradient, 1.0, self.certifier.stepped)
            self._hold_support()

    def _hold_support(self) -> None:
        """After a move that was not made on the set."""
        if self.planner.missing(self.sub, self.point):
            self.sub = None

    def _screen(self) -> NDArray | None:
        """It takes a gap, which is worth a look only on long columns and once the point is nearly stationary."""
        matrix = self.problem.model.sample.matrix
        short = matrix.entries < _SCREENING_PAYS * matrix.n_columns
        if self.planner.takes_all or short or self.found.stationarity > 1e-3:
            return None
        if not self.problem.coordinates.intercept:  # balancing one would cost a pass
            self.certifier.bound_from_gradient(self.point, self.position.slot, self.position.value)
        return proven_zeros(self.certifier, self.found.objective)

    @property
    def _goal(self) -> float:
        """The stationarity at which a certificate may pass. Unless g is curved, the gap falls only as its root."""
        penalty, tol = self.problem.penalty, self.certifier.tol
        # A quadratic loss is solved outright once the set is right, for less than the certificates on the way.
        tol = min(tol, _LOOSEST) if self.planner.loss.quadratic and self.sub and self.sub.compiled else tol
        if not self.certifier.has_gap:
            return _SOLVE_GOAL * min(tol, NEARLY_STATIONARY)
        return tol if penalty.ridge > 0 or penalty.prox.smooth else _GAP_GOAL * tol * tol

    @property
    def _wanted(self) -> float:
        """How finely to minimise models. Rough work under a loose tol would cost more iterations than it saves."""
        return min(self.certifier.tol, _LOOSEST) ** 2

    def stepper(self, sub: Subproblem, apart: bool) -> Stepper:
        return Stepper(sub, self.position, self.point, self.gradient, apart)

    def _solve(self, sub: Subproblem, apart: bool, final: bool) -> None:
        """One step on the whole, or several on a copy of the set's columns."""
        stepper, scale = self.stepper(sub, apart), self.certifier.scale(self.found.objective)
        start, exact = self.found.stationarity * scale, sub.quadratic and isinstance(sub, GramSubproblem)
        goal = min(self._goal * scale if final else math.inf, _SET_ACCURACY * start)
        most = _STEPS_PER_SET if apart and not exact else 1
        stepper.solve(sub.accuracy(final), enough_decrease(start, self._wanted, scale), goal, 1, most)
        if final and self.certifier.has_gap and stepper.can_level:
            stepper.steps.level_intercept()
        stepper.finish()

    def _start_sprint(self, sub: GramSubproblem, covered: bool) -> Sprint:
        certifier, penalty, found = self.certifier, self.problem.penalty, self.found
        scale = certifier.scale(found.objective)
        return Sprint(
            steps=self.stepper(sub, apart=False).steps,
            penalty=Link(penalty.value),
            prox_step=Link(penalty.step),
            review=self.planner.reviewer(sub),
            stepped=certifier.stepped,
            open_accuracy=sub.accuracy(False),
            covered_accuracy=sub.accuracy(True),
            wanted=self._wanted,
            goal=self._goal,
            least_scale=certifier.scale(0.0),
            scale=scale,
            stationarity=found.stationarity * scale,
            covered=covered,
        )

    def _take_certifiers_move(self) -> bool:
        """The certifier's Newton step goes through the data, so it resolves columns that a Gram matrix cannot."""
        move, self.certifier.newton_move = self.certifier.newton_move, None
        if move is None:
            return False
        problem, gradient, trial = self.problem, np.empty(move.size), 1 - self.position.slot
        for length in (1.0, 0.25, 0.05):
            point = self.point + length * move
            value = problem.objective.gradient(point, trial, gradient)
            if value + problem.penalty.value(point) < self.found.objective - 0.1 * self.certifier.tol * abs(value):
                self.point[:], self.gradient[:], position = point, gradient, self.position
                position.value, position.slot, position.length = value, trial, length
                self._hold_support()
                return True
        return False
