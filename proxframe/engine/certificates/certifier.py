"""How close a point is to the optimum. Every method is judged here, from the data and not from its own moves."""

import math
from typing import Literal, NamedTuple

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.balance import DualPoint, balance, dual_value, is_balanced
from proxframe.engine.certificates.decrement import (
    Budget,
    best_along,
    corrected,
    exact_decrement,
    move_within_faces,
    newton_decrement,
)
from proxframe.engine.certificates.few_rows import decrement_bound, longest_stride
from proxframe.engine.certificates.rounding import Rounding, typical_share
from proxframe.engine.certificates.solve_schedule import SolveSchedule
from proxframe.engine.certificates.yardstick import FINEST, Yardstick
from proxframe.engine.linear.chords import needs_chords
from proxframe.engine.objective import CHECKED, DERIVATIVES, DIRECTION, PROBED
from proxframe.engine.pass_costs import step_cost
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.costs import root_cost
from proxframe.engine.quadratic.ladder import Ladder
from proxframe.fusion import lazy

Kind = Literal["gap", "stationarity"]

# The decrement is half the true distance on an exponential tail, so it is counted with a margin.
_DECREMENT_MARGIN = 4.0
_EXACT_MARGIN = 8.0  # that solve is the last resort, where several rows may be on such tails
# Separable classes take f to zero, so the test for them waits until it is below this share of the null model's.
_MAY_SEPARATE = 0.3
# Under a loose tol, a Newton method gets this far in fewer passes than a solve from further off would waste.
NEARLY_STATIONARY = 1e-6
_PRECISE = 1e-3  # rounding in long doubles, as a share of the most that there could be in doubles
_NOTICEABLE = 0.03  # the most that there could be, as a share of tol
_UNNOTICED = 0.02  # an error in a lower bound, as a share of tol
_FLAT, _SIGNIFICANT = 1e14, 1e-3  # a real fall in F: over the stationarity, and as a share of tol
_HIDDEN = 5.0  # the decrement over the stationarity, for columns that are mildly correlated


class Assessment(NamedTuple):
    objective: float
    certificate: float  # relative to the objective
    kind: Kind
    stationarity: float = math.inf  # the decrease that one diagonal Newton step predicts, relative likewise
    unbounded: bool = False  # the objective falls for ever along a ray
    rounding: float = 0.0  # the part of the certificate that no iteration can remove
    precise: bool = False  # the objective is from `Rounding.precise_value`


class Certifier:
    """Judges a convex problem by the duality gap, and by a Newton solve where there is none or it stays open."""

    frugal = False  # see `serve`
    hurried = False  # set once the run is over: no Newton solve
    lower_bound = -math.inf  # the best so far
    dual_gradient: Vector | None = None  # X'u at the dual point u that gave it, for a frugal method's screening
    newton_move: Vector | None = None  # to a clearly better point, if the last solve found one
    _few_rows_failed = _offered = False
    _ladder: Ladder | None = None
    _fall = 0.0  # in F along the last solve's move, relative to it
    _previous = math.inf  # the last objective, where the problem is not convex

    def __init__(self, problem: Problem, tol: float, deadline: float = math.inf) -> None:
        self.problem, self.tol, self.deadline = problem, tol, deadline
        penalty, loss, self.yardstick = problem.penalty, problem.loss, Yardstick.of(problem, tol)
        self.scale = self.yardstick.scale
        self.convex = problem.convex and penalty.prox.convex
        self.gradient, self.stepped = np.empty(problem.null.size), np.empty(problem.null.size)
        self._unbounded = penalty.unbounded() if self.convex else np.zeros(penalty.size)
        self._n_unbounded = penalty.n_unbounded if self.convex else 0
        bounds = (penalty.prox.has_conjugate or penalty.ridge > 0) and self._n_unbounded < penalty.size
        dual = loss is not None and (loss.has_conjugate or needs_chords(loss))
        self.has_gap = self.convex and dual and bool(bounds or penalty.flat_groups)
        self._schedule = SolveSchedule(problem, tol, self.has_gap)

    def serve(self, gradient: Vector | None, ladder: Ladder | None = None) -> None:
        """A method whose steps are few and exact lends its own gradient, and gets no gap before one might pass.

        It lends its `ladder` too, if it has one. Any other method passes None, if it takes over from such a one.
        """
        self.frugal, self.gradient = gradient is not None, self.gradient.copy() if gradient is None else gradient
        self._ladder = ladder

    def relative_gap(self, objective: float) -> float:
        """As `Yardstick.gap`, from the best lower bound."""
        gap = self.yardstick.gap(objective, self.lower_bound)
        if gap == math.inf and self.lower_bound > objective:
            # A point that had blown up left a bound that was all rounding, or a plugin's conjugate is wrong.
            self.lower_bound, self.dual_gradient = -math.inf, None
        return gap

    def assess(self, x: Vector) -> Assessment:
        """f must be smooth; for one that is not, see `assess_with_dual`."""
        return self.judge(x, self.problem.objective.gradient(x, CHECKED, self.gradient), CHECKED)

    def judge(self, x: Vector, value: float, slot: int, may_solve: bool = True) -> Assessment:
        """As `assess`, for a method whose last request put f(x) = `value` in `slot` and its gradient in ours.

        A method that expects to close the gap for less than a Newton solve costs passes `may_solve=False`.
        """
        problem, tol = self.problem, self.tol
        objective = value + problem.penalty.value(x)
        if not math.isfinite(objective):
            return Assessment(objective, math.inf, "stationarity")
        scale = self.scale(objective)
        # Where g is not convex, a long step may jump to another basin, which says nothing of stationarity.
        stationarity = problem.penalty.step(x, self.gradient, 1.0 if self.convex else 1e-3, self.stepped) / scale
        if not self.convex:
            fall, self._previous = abs(self._previous - objective) / scale, objective
            return Assessment(objective, max(math.sqrt(stationarity), fall, FINEST), "stationarity", stationarity)
        if self._n_unbounded and self._separates(x, value):
            return Assessment(objective, math.inf, "stationarity", stationarity, unbounded=True)
        # Balancing a dual point costs a pass, so it waits until the gap without it is nearly closed.
        patient = not self.hurried and (self.frugal or self._n_unbounded > 0)
        due = self.has_gap and not (patient and stationarity > tol)
        rough = self._unbalanced_gap(x, slot, value, objective) if (due and patient) or not may_solve else 0.0
        if not may_solve and 2 * tol < rough < math.inf:
            return Assessment(objective, rough, "stationarity", stationarity)
        if due and not (patient and rough > 2 * max(tol, 1e-9)):
            self.bound_from_gradient(x, slot, value)
        found = Assessment(objective, self.relative_gap(objective), "gap", stationarity)
        if found.certificate <= tol:
            return found
        schedule = self._schedule
        schedule.observe(problem.objective.passes, stationarity)
        early = self.frugal and stationarity > NEARLY_STATIONARY
        due = may_solve and not (self.hurried or early) and schedule.is_due(found.certificate, self.frugal)
        if not due or (estimate := self._solve(x, slot, found)) == math.inf:
            estimate = max(math.sqrt(stationarity), schedule.least_distance, 2 * tol)  # a guess, which cannot pass
        # Where there is a gap, the decrement is trusted only once nothing but rounding can be holding it open.
        return self._verdict(found, estimate, trusted=stationarity <= 1e-9 * tol)

    def last_look(self, x: Vector, found: Assessment) -> Assessment:
        """For a run that can go no further from x, which `judge` has `found` wanting: solve, whatever the cost."""
        if not (self.convex and self.problem.model is not None):
            return found
        self._bound_by_perfect_fit()
        if (gap := self.relative_gap(found.objective)) <= self.tol:
            return found._replace(certificate=gap, kind="gap")
        if not found.stationarity <= self.tol:
            return found
        self.problem.objective.gradient(x, CHECKED, self.gradient)
        estimate = self._solve(x, CHECKED, found, last=True)
        # The exact solve cannot tell whether to leave a bound along a direction that is all but flat.
        flat = self._fall > max(_FLAT * found.stationarity, _SIGNIFICANT * self.tol)
        if estimate > self.tol > 0 and not (flat and self.problem.penalty.separable):
            estimate = min(estimate, self._solve_exactly(x, found.objective))
        return min(found, self._verdict(found, estimate, trusted=True), key=lambda each: each.certificate)

    def with_rounding(self, x: Vector, found: Assessment) -> Assessment:
        """Add the rounding of f to the certificate, or a long run would pass by luck."""
        model = self.problem.model
        if model is None or not found.certificate < 1:
            return found
        if model.loss.smooth and found.kind != "gap":  # a Newton decrement does not rest on values of f
            if found.certificate <= self.tol and self.needs_precision(x, found.objective):
                found = found._replace(objective=self.rounding.precise_value(x, PROBED) + self.problem.penalty.value(x))
            return found
        share = typical_share(model.sample.matrix.n_rows) if model.loss.smooth else 1.0
        rounding = (_PRECISE if found.precise else share) * self._blur(x, found.objective)
        return found._replace(certificate=found.certificate + rounding, rounding=rounding)

    def needs_precision(self, x: Vector, objective: float) -> bool:
        """Whether f is better taken by `Rounding.precise_value`."""
        return self._blur(x, objective) > _NOTICEABLE * max(self.tol, 1e-9) and self.rounding.can_be_avoided

    def is_lost_in_rounding(self, x: Vector, found: Assessment) -> bool:
        """Whether rounding the scores alone may move f by about the error allowed."""
        return self.problem.model is not None and 10 * self._blur(x, found.objective) > self.tol > 0

    @lazy
    def rounding(self) -> Rounding:
        return Rounding(self.problem)

    def _blur(self, x: Vector, objective: float) -> float:
        return self.rounding.blur(x, objective, self.scale(objective))

    def _verdict(self, found: Assessment, estimate: float, trusted: bool) -> Assessment:
        gap = self.relative_gap(found.objective)
        if gap <= self.tol or (gap < math.inf and not (trusted and estimate <= self.tol)):
            return Assessment(found.objective, gap, "gap", found.stationarity)
        return Assessment(found.objective, max(estimate, FINEST), "stationarity", found.stationarity)

    def _unbalanced_gap(self, x: Vector, slot: int, value: float, objective: float) -> float:
        """About the relative gap, without the pass that balancing the intercepts costs. 0 if there is none to save."""
        intercepts_only = self.has_gap and self.problem.coordinates.intercept and not self._n_unbounded
        if not intercepts_only or is_balanced(self.problem, value, self.gradient):
            return 0.0
        bound, _ = self._dual_value(DualPoint(DERIVATIVES, self.gradient, self._unbounded, x), slot, value)
        return (objective - bound) / self.scale(objective)

    def bound_from_gradient(self, x: Vector, slot: int, value: float) -> None:
        """Take the loss's derivatives as a dual point, once they are balanced on the unpenalised coordinates."""
        if self.has_gap:
            point = DualPoint(DERIVATIVES, self.gradient, self._unbounded, x)
            if not is_balanced(self.problem, value, self.gradient):
                point = balance(self.problem, x, self.gradient, slot, _UNNOTICED * self.tol * abs(value))
            self._raise_bound(point, slot, value)

    def _bound_by_perfect_fit(self) -> None:
        """Zero is a dual point too, if g is least at x = 0. Near a perfect fit, rounding may spoil every other."""
        problem, origin = self.problem, np.zeros(self.problem.null.size)
        problem.penalty.shrink(origin)
        if problem.model.loss.has_conjugate and not origin.any():
            problem.objective.gradient(origin, PROBED, origin[:0])  # for finite numbers to multiply by zero
            self.offer(problem.penalty.value(origin) - problem.objective.conjugate(DERIVATIVES, 0.0))

    def offer(self, bound: float) -> bool:
        """Keep a lower bound if it is the best so far. Returns whether it is."""
        if better := self.lower_bound < bound < math.inf:
            self.lower_bound, self.dual_gradient = bound, None
        return better

    def _raise_bound(self, point: DualPoint, near: int, value: float = math.nan) -> None:
        bound, scale = self._dual_value(point, near, value)
        if self.offer(bound) and self.frugal:
            self.dual_gradient = scale * point.gradient

    def _dual_value(self, point: DualPoint, near: int, value: float) -> tuple[float, float]:
        return dual_value(self.problem.objective, self.problem.penalty.dual, point, near, value)

    def _solve(self, x: Vector, slot: int, found: Assessment, last: bool = False) -> float:
        """Estimate the distance by the Newton decrement, and try the model's minimiser as a dual point."""
        problem, objective, scale = self.problem, found.objective, self.scale(found.objective)
        target = max(self.tol, FINEST) * scale / _DECREMENT_MARGIN
        if (bound := self._bound_from_few_rows(x, slot, found, target)) <= target:
            return _DECREMENT_MARGIN * bound / scale
        problem.objective.fix_curvature(slot)
        products, started = self._schedule.budget(last), problem.objective.passes
        budget = Budget(products, self.deadline, self.frugal, self._ladder)
        model = newton_decrement(problem, x, self.gradient, target, scale, budget)
        decrease, at_least = model.decrease, model.at_least
        if self.has_gap and decrease < math.inf and not problem.penalty.flat_groups:
            released = self._unbounded * model.free[: problem.penalty.size]
            doubt = 2 * (decrease - at_least) if released.any() else 0.0
            self._raise_bound(DualPoint(DIRECTION, model.gradient, released, x + model.move, doubt), slot)
        if decrease < math.inf and self._overshoots_slopes():
            decrease = math.inf
        self.newton_move, fall = None, 0.0
        # The model is checked against F itself, and a method that can take the move is handed the best part of it.
        quadratic = problem.loss is not None and problem.loss.quadratic
        seeks = self.frugal or last
        if self.relative_gap(objective) > self.tol and (seeks if decrease > target else not quadratic):
            move, fall = best_along(problem, x, objective, model.move, target)
            if seeks and problem.penalty.separable and at_least > target and fall < 0.1 * at_least:
                careful = move_within_faces(problem, x, self.gradient, target, scale, self.deadline)
                move, fall = max((move, fall), best_along(problem, x, objective, careful, target), key=lambda m: m[1])
            decrease, at_least = corrected(decrease, fall, objective), max(at_least, fall)
            # A solve that was cut short can give one small move after another. The method gets every other turn.
            self._offered = fall > (100 if self._offered and not last else 0.5) * target
            self.newton_move = move if self._offered else None
        self._fall = fall / scale
        if decrease > target > fall and self._exact_solve_is_due(found.stationarity):
            decrease = min(decrease, self._solve_exactly(x, objective) * scale / _DECREMENT_MARGIN)
            at_least = min(at_least, 300 * target)  # the tangent's figure was no guide
        # A frugal method has few passes to space solves by. It gets another at once unless the model was far out,
        # or the solve used up its products and settled nothing.
        fruitless = decrease == math.inf and at_least <= target
        again = self.frugal and not fruitless and (at_least <= 100 * target or fall > 1e-4 * at_least)
        outrun = fruitless and not self.frugal and problem.objective.passes >= started + products
        self._schedule.solved(problem.objective.passes, _DECREMENT_MARGIN * at_least / scale, again, outrun)
        return _DECREMENT_MARGIN * decrease / scale

    def _overshoots_slopes(self) -> bool:
        """Whether the last Newton model gives some row a slope that the loss never has, and so ends too soon."""
        loss = self.problem.loss
        if loss is None or loss.quadratic or not (loss.has_conjugate and loss.attains_minimum):
            return False
        # A count of zero has an exponential tail, as a class has, and there the model's slope is zero but for rounding.
        if loss.target == "non-negative" and loss.curvature_bound == math.inf:
            return False
        return self.problem.objective.conjugate(DIRECTION, 1.0) == math.inf

    def _bound_from_few_rows(self, x: Vector, slot: int, found: Assessment, target: float) -> float:
        """It is tried where the stationarity says that it should pass, and not again once it has been far out."""
        problem, scale = self.problem, self.scale(found.objective)
        if self.has_gap or self._few_rows_failed:
            return math.inf
        stride = int(min(longest_stride(problem), target / (_HIDDEN * found.stationarity * scale + 1e-300)))
        if stride < 2:
            return math.inf
        problem.objective.fix_curvature(slot)
        bound, move = decrement_bound(problem, x, self.gradient, target, scale, stride)
        self._few_rows_failed = bound > 100 * target
        if bound <= target and not problem.model.loss.quadratic:
            return corrected(bound, best_along(problem, x, found.objective, move, target)[1], found.objective)
        return bound

    def _solve_exactly(self, x: Vector, objective: float) -> float:
        scale = self.scale(objective) / _EXACT_MARGIN
        return exact_decrement(self.problem, x, objective, self.tol * scale, self.deadline) / scale

    def _exact_solve_is_due(self, stationarity: float) -> bool:
        """The tangent of a g that is not separable may never prove anything. It waits until the run has cost more."""
        problem = self.problem
        if self.has_gap or problem.penalty.separable or problem.model is None or stationarity > 1e-3 * self.tol:
            return False
        sample = problem.model.sample
        return self.frugal or problem.objective.passes * step_cost(sample) > root_cost(sample, problem.null.size)

    def _separates(self, x: Vector, value: float) -> bool:
        """Whether going far along the unpenalised part of x takes every row's loss to zero."""
        problem = self.problem
        if problem.loss is None or problem.loss.attains_minimum or value > _MAY_SEPARATE * problem.null_value:
            return False
        far = 1e30 * x
        far[: problem.penalty.size] *= self._unbounded
        return problem.objective.value(far, PROBED) == 0 and problem.penalty.value(x + far) <= problem.penalty.value(x)
