"""How close a point is to the optimum. Every method is judged here, from the data and not from its own moves."""

import math
from typing import Literal, NamedTuple

import numpy as np

from proxframe.arrays import EPSILON, Vector
from proxframe.engine.decrement import Decrement, newton_decrement
from proxframe.engine.newton_system import NewtonSystem
from proxframe.engine.objective import CHECKED, DERIVATIVES, DIRECTION, PROBED
from proxframe.engine.problem import Problem
from proxframe.engine.vectors import dot

Kind = Literal["gap", "stationarity"]

# No certificate is finer than the rounding of the objective.
FINEST = 4 * EPSILON
# Near F = 0, errors are measured against this share of the decrease from the null model.
_SHARE_OF_DECREASE = 1e-6
# The decrement is half the true distance on an exponential tail, so it is counted with a margin.
_DECREMENT_MARGIN = 4.0


class Assessment(NamedTuple):
    objective: float
    certificate: float  # relative to the objective
    kind: Kind
    stationarity: float = math.inf  # the decrease that one diagonal Newton step predicts, relative likewise
    unbounded: bool = False  # the objective falls for ever along a ray


class Certifier:
    """Keeps the best lower bound seen, and spaces out the Newton solves, which cost many passes."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol = problem, tol
        self.lower_bound = -math.inf
        self.frugal = False  # the method's steps cost no more than a thorough certificate, which can wait
        self.dual_gradient: Vector | None = None  # X'u at the dual point u that gave the bound
        self.newton_move: Vector | None = None  # from the last solve, if it found that x could be bettered
        self.hurried = False  # the run is over: spend no more than a few passes
        penalty, loss = problem.penalty, problem.loss
        self.convex = problem.convex and penalty.prox.convex
        self.gradient, self.stepped, self._spare = np.empty((3, problem.null.size))
        self._unbounded = penalty.unbounded() if self.convex else np.zeros(penalty.size)
        n_unbounded = np.count_nonzero(self._unbounded)
        conjugates = loss is not None and loss.has_conjugate and (penalty.prox.has_conjugate or penalty.ridge > 0)
        self.has_gap = self.convex and conjugates and n_unbounded < penalty.size
        self._needs_solve = n_unbounded > 0
        self._may_separate = self._needs_solve and loss is not None and not loss.attains_minimum
        self._previous = math.inf
        self._solve_below, self._solve_after, self._estimate = math.inf, 0.0, 2 * tol

    def scale(self, objective: float) -> float:
        """What errors in the objective are measured against."""
        problem = self.problem
        decrease, rounding = problem.null_value - objective, 1e-22 * abs(problem.origin_value)
        floors = [floor for floor in (_SHARE_OF_DECREASE * decrease, rounding) if floor < math.inf]
        return max(abs(objective), 1e-300, *floors)

    def relative_gap(self, objective: float) -> float:
        """Bounds (F - F*) / |F*| if it is below 1."""
        gap, scale = objective - self.lower_bound, self.scale(objective)
        return max(gap / max(scale - gap, 0.5 * scale), FINEST)

    def assess(self, x: Vector) -> Assessment:
        """f must be smooth; for one that is not, see `assess_with_dual`."""
        return self.judge(x, self.problem.objective.gradient(x, CHECKED, self.gradient), CHECKED)

    def judge(self, x: Vector, value: float, slot: int) -> Assessment:
        """As `assess`, for a method whose last request put f(x) = `value` in `slot` and its gradient in ours."""
        penalty = self.problem.penalty
        objective = value + penalty.value(x)
        if not math.isfinite(objective):
            return Assessment(objective, math.inf, "stationarity")
        scale = self.scale(objective)
        # Where g is not convex, a long step may jump to another basin, which says nothing of stationarity.
        stationarity = penalty.step(x, self.gradient, 1.0 if self.convex else 1e-3, self.stepped) / scale
        if not self.convex:
            fall, self._previous = abs(self._previous - objective) / scale, objective
            return Assessment(objective, max(math.sqrt(stationarity), fall, FINEST), "stationarity", stationarity)
        if not self.frugal or (stationarity <= self.tol and self._gap_may_close(x, slot, objective)):
            self.bound_from_gradient(x, slot)
        estimate = max(math.sqrt(stationarity), self._estimate)
        if not self.hurried and self.relative_gap(objective) > self.tol and self._solve_is_due(stationarity):
            estimate = self._solve(x, slot, objective, stationarity)
        gap = self.relative_gap(objective)
        if gap <= self.tol or (gap < math.inf and not self._trusts(estimate, stationarity)):
            return Assessment(objective, gap, "gap", stationarity)
        return Assessment(objective, max(estimate, FINEST), "stationarity", stationarity, self._separates(x))

    def raise_bound(self, x: Vector, gradient: Vector, slot: int, released: Vector | None = None) -> None:
        """Take the row vector u in `slot` as a dual point. `gradient` is X'u, and zero on the intercept."""
        scale, conjugate = self.problem.penalty.dual(x, gradient, self._unbounded if released is None else released)
        bound = -self.problem.objective.conjugate(slot, scale) - conjugate
        if self.lower_bound < bound < math.inf:
            self.lower_bound, self.dual_gradient = bound, scale * gradient

    def _gap_may_close(self, x: Vector, slot: int, objective: float) -> bool:
        """Balancing the intercepts costs a pass, so first see how large the gap is without it."""
        if x.size == self.problem.penalty.size or self.hurried or not self.has_gap or self._needs_solve:
            return True
        scale, conjugate = self.problem.penalty.dual(x, self.gradient, self._unbounded)
        gap = objective + self.problem.objective.conjugate(DERIVATIVES, scale) + conjugate
        return not gap > 2 * max(self.tol, 1e-9) * self.scale(objective)

    def bound_from_gradient(self, x: Vector, slot: int) -> None:
        """Take the loss's derivatives as a dual point, once a Newton step on the intercepts has balanced them."""
        if not self.has_gap or self._needs_solve:
            return
        problem, size = self.problem, self.problem.penalty.size
        sums = self.gradient[size:]
        imbalance = dot(sums, sums / problem.curvatures[size:]) if sums.size else 0.0
        negligible = 1e-26 * abs(problem.null_value)
        if imbalance <= negligible:
            self.raise_bound(x, self.gradient, DERIVATIVES)
            return
        problem.objective.fix_curvature(slot)
        system = NewtonSystem(problem, np.arange(size, x.size), 1e-14 * problem.curvatures[size:])
        move = np.zeros(x.size)
        move[size:] = system.solve(sums, lambda _, remainder: remainder < 1e14 * negligible, sums.size + 2).move
        problem.objective.hessian_product(move, self._spare, plus_gradient=True)
        sums = self._spare[size:]
        if dot(sums, sums / problem.curvatures[size:]) <= 100 * negligible + 1e-24 * imbalance:
            self.raise_bound(x, self._spare, DIRECTION)

    def _solve_is_due(self, stationarity: float) -> bool:
        # Where only a gap can serve, the solve is a last resort for when rounding keeps that gap open.
        last_resort = self.has_gap and not self._needs_solve and (self.frugal or not self.problem.penalty.separable)
        if not stationarity <= self.tol * (1e-9 if last_resort else 1.0):
            return False
        if self.frugal:
            return True
        return stationarity <= self._solve_below or self.problem.objective.passes >= self._solve_after

    def _solve(self, x: Vector, slot: int, objective: float, stationarity: float) -> float:
        """Estimate the distance by the Newton decrement, and try the model's minimiser as a dual point."""
        problem, scale = self.problem, self.scale(objective)
        problem.objective.fix_curvature(slot)
        target = max(self.tol, FINEST) * scale / _DECREMENT_MARGIN
        found = newton_decrement(problem, x, self.gradient, target, scale, 50 + int(problem.objective.passes))
        if self.has_gap and found.decrease < math.inf:
            released = self._unbounded * found.free[: problem.penalty.size]
            self.raise_bound(x + found.move, found.gradient, DIRECTION, released)
        decrease = found.decrease
        if decrease <= target and self.relative_gap(objective) > self.tol:
            decrease = max(decrease, self._fall_along(x, objective, found))
        self.newton_move = found.move if found.at_least > target else None
        self._solve_below = stationarity * min(0.1, target / max(found.at_least, target))
        self._solve_after = 1.5 * problem.objective.passes
        self._estimate = max(_DECREMENT_MARGIN * found.at_least / scale, 2 * self.tol)
        return _DECREMENT_MARGIN * decrease / scale if decrease < math.inf else self._estimate

    def _fall_along(self, x: Vector, objective: float, found: Decrement) -> float:
        """The real decrease along the Newton move and beyond it, where a few rows' curvature may die away."""
        problem, lowest, length = self.problem, objective, 1.0
        if problem.loss is not None and problem.loss.quadratic:
            return 0.0
        while length < 1e15:
            point = x + length * found.move
            value = problem.objective.value(point, PROBED) + problem.penalty.value(point)
            if not value < lowest:
                break
            lowest, length = value, 8 * length
        return objective - lowest

    def _trusts(self, estimate: float, stationarity: float) -> bool:
        """Whether to go by the decrement although there is a gap: only once rounding holds that gap open."""
        return estimate <= self.tol and stationarity <= 1e-9 * self.tol

    def _separates(self, x: Vector) -> bool:
        """Whether going far along the unpenalised part of x takes every row's loss to zero."""
        if not self._may_separate:
            return False
        problem, far = self.problem, 1e30 * x
        far[: problem.penalty.size] *= self._unbounded
        return problem.objective.value(far, PROBED) == 0 and problem.penalty.value(x + far) <= problem.penalty.value(x)
