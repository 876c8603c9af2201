"""The Newton decrement of f + g: how far the quadratic model of f says that the objective can still fall.

A small gradient proves little on nearly collinear data; this measure sees through it. It needs nothing but the
prox. At p = prox(w, t), the slope (w - p) / t is a subgradient of g, so g lies above that tangent. Coordinates
that the prox pins, at a kink or a bound, are held there for as long as the model agrees.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.engine.certificates.tangent import Tangent, reach
from proxframe.engine.objective import CHECKED, NOTHING, PROBED
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.costs import root_cost
from proxframe.engine.quadratic.ladder import Ladder
from proxframe.engine.quadratic.newton_system import NewtonSystem
from proxframe.engine.quadratic.preconditioner import Preconditioners, diagonal_preconditioner, gram_preconditioner
from proxframe.engine.quadratic.root_subproblem import RootSubproblem
from proxframe.engine.quadratic.selection import Selector
from proxframe.fusion import clock
from proxframe.maths import dot

_ROUNDS = 4
_FAIR_SHARE = 1e-3
_FACES = 20
_HELD = 0.01  # of the target: what the damping may hold back unexamined
_REAL = 1e-4  # of the damping: less curvature than this is rounding
_SOFTEST = 1e-6  # of the null model's curvature
_PRODUCTS_FOR_MOVE = 25


class Decrement(NamedTuple):
    decrease: float  # an upper estimate of F(x) - F*; infinite if the solve did not finish
    at_least: float  # what the solve found before it stopped
    move: Vector  # to the model's minimiser
    gradient: Vector  # of the model of f there; its row vector is left in the DIRECTION slot
    free: NDArray


class Budget(NamedTuple):
    products: int  # with the Hessian
    deadline: float = math.inf
    wants_move: bool = False  # the method will take it, so a solve that has refuted the point goes on a little
    ladder: Ladder | None = None  # the method's preconditioners, which save building another


def newton_decrement(
    problem: Problem,
    x: Vector,
    gradient: Vector,
    target: float,
    scale: float,
    budget: Budget,
) -> Decrement:
    """Decide whether the decrease is below `target`.

    `gradient` is that of f at x, the objective's last; the curvature must be fixed there too.
    """
    penalty, objective, (products, deadline, wants_move, ladder) = problem.penalty, problem.objective, budget
    tangent = Tangent(problem, x, gradient, scale)
    base, free = tangent.base, tangent.free
    damping, allowance = _damping(problem, base, target, scale)
    shifts_freely = _shifts_freely(problem)
    move, model_gradient = base - x, gradient.copy()
    bend = objective.hessian_product(move, model_gradient, plus_gradient=True) if move.any() else 0.0
    found = penalty.value(x) - penalty.value(base) - dot(gradient, move) - 0.5 * bend
    started = objective.passes

    def enough(decrease: float, remainder: float) -> bool:
        # With a preconditioner, a few more products give a move worth taking.
        refuted = found + decrease > target and not (
            wants_move and system.preconditioner and objective.passes < started + _PRODUCTS_FOR_MOVE
        )
        return remainder < 0.05 * target or refuted or clock() > deadline

    for _ in range(_ROUNDS):
        chosen = _moving(problem, tangent, shifts_freely)
        extra = (tangent.bends + damping)[chosen]
        system = NewtonSystem(problem, chosen, extra)
        if ladder and ladder.has_factors and chosen.size == x.size:
            system.preconditioner = ladder.on(problem, extra)
        else:
            system.preconditioner = gram_preconditioner(problem, chosen, extra)
        if not system.preconditioner:
            # Each digit costs products now, and a plain function's come from differences, which have few.
            system.extra = extra + (1e-18 if problem.model else 1e-14) * problem.curvatures[chosen]
            system.preconditioner = diagonal_preconditioner(problem, chosen, system.extra)
        solution = system.solve((model_gradient + tangent.slopes_at(x + move))[chosen], enough, products)
        products -= solution.products
        found += solution.decrease
        move[chosen] += solution.move
        objective.hessian_product(move, model_gradient, plus_gradient=True)
        if not found <= target or (solution.remainder > target and (products == 0 or clock() > deadline)):
            break
        # What is left on the free coordinates shows as much on a pinned one whose column is nearly theirs.
        sizes, left = np.sqrt(problem.curvatures), model_gradient + tangent.slopes_at(x + move) + damping * move
        doubt = sizes * np.abs(left / sizes)[chosen].max(initial=0.0)
        # A solve that fell short goes on from its true residual.
        if solution.remainder <= target and not tangent.release(model_gradient, doubt):
            if penalty.separable and dot(move, damping * move) > _HELD * target:
                found += _undamp(system, move, damping, tangent.bends)
                objective.hessian_product(move, model_gradient, plus_gradient=True)
            decrease = found + solution.remainder + allowance if tangent.is_sound(target) else math.inf
            return Decrement(decrease, found, move, model_gradient, free)
    return Decrement(math.inf, found, move, model_gradient, free)


def _undamp(system: NewtonSystem, move: Vector, damping: Vector, bends: Vector) -> float:
    """Extend `move` along the flat direction that the damping held back, if that curves at all. Returns the gain."""
    pull, (flat, product) = damping * move, np.zeros((2, move.size))
    enough = 1e-3 * dot(move, pull)
    flat[system.free] = system.solve(-pull[system.free], lambda _, left: left < enough, _PRODUCTS_FOR_MOVE).move
    slope, bend = dot(flat, pull), system.problem.objective.hessian_product(flat, product) + dot(flat, bends * flat)
    if not bend > _REAL * dot(flat, damping * flat):
        return 0.0
    move += slope / bend * flat
    return 0.5 * slope * (slope / bend)


def _shifts_freely(problem: Problem) -> bool:
    """Whether adding one number to all of a row's scores leaves its loss as it is."""
    if problem.loss is None or problem.loss.diagonal_hessian or problem.coordinates.shape[1] == 1:
        return False
    shift = np.sqrt(problem.coordinates.mean_over_outputs(1 / problem.curvatures))
    return problem.objective.hessian_product(shift, NOTHING) < 1e-13 * problem.null.size / problem.coordinates.shape[1]


def _moving(problem: Problem, tangent: Tangent, shifts_freely: bool) -> Indices:
    """The free coordinates, less one output of each feature whose shift is flat: rounding there would swamp a solve."""
    if not shifts_freely:
        return np.flatnonzero(tangent.free)
    flat = problem.coordinates.mean_over_outputs(~tangent.free + np.abs(tangent.slopes) + tangent.bends) == 0
    return np.flatnonzero(tangent.free & ~(flat & (np.arange(flat.size) % problem.coordinates.shape[1] == 0)))


def exact_decrement(problem: Problem, x: Vector, objective: float, target: float, deadline: float) -> float:
    """The same measure with g itself in place of its tangent, for a problem that is small enough to factorise.

    It sees the curvature of a g that is not separable. It is infinite unless it is about `target` or less.
    """
    if root_cost(problem.model.sample, x.size) == math.inf:
        return math.inf
    selector, (gradient, move) = Selector(problem.penalty, problem.model.shape), np.empty((2, x.size))
    model = RootSubproblem(problem, selector.working_set(np.arange(selector.n_units)))
    model.deadline = deadline
    problem.objective.gradient(x, CHECKED, gradient)
    model.renew(problem.objective, CHECKED, 0.0)
    decrease, move[model.places] = model.decrement(x[model.places], gradient[model.places], target)
    if decrease == math.inf:
        return decrease
    return corrected(decrease, best_along(problem, x, objective, move, target)[1], objective)


def corrected(decrease: float, fall: float, objective: float) -> float:
    """A model's decrease, given the real `fall` along its move.

    Near F = 0 a fall can pass for small and yet be a fair share of F. Rows far out on an exponential tail then
    hold the model back, and all of F may still be lost.
    """
    return max(decrease, fall, abs(objective) if fall > _FAIR_SHARE * abs(objective) else 0.0)


def _damping(problem: Problem, base: Vector, target: float, scale: float) -> tuple[Vector, float]:
    """Curvature that makes the model definite, and how much decrease it may hide."""
    penalty = problem.penalty
    # Just enough that rounding in an exactly singular direction stays below the target.
    floor = max(1e-29 * scale / target, 1e-24) * _softening(problem) * problem.curvatures
    if penalty.separable:
        return floor, 0.0
    # The curvature of such a g is unknown, so look only ten times as far as it lets x go.
    limited = np.append(1 - penalty.unbounded(), np.zeros(base.size - penalty.size))
    return floor + limited * (0.005 * target / reach(problem, base, scale)) / penalty.scales, 0.25 * target


def _softening(problem: Problem) -> float:
    """The loss's curvature, where it was last fixed, over that at the null model."""
    if problem.model is None:
        return 1.0
    return min(max(problem.model.curvature_totals().mean() / problem.bend, _SOFTEST), 1.0)


def move_within_faces(
    problem: Problem, x: Vector, gradient: Vector, target: float, scale: float, deadline: float
) -> Vector:
    """A Newton move for a separable g that stops each coordinate at the first kink or bound, and goes on without it.

    Along a nearly flat direction, the plain move runs so far past these that no part of it is of use.
    """
    tangent, model_gradient = Tangent(problem, x, gradient, scale), np.empty_like(x)
    point, damping = tangent.base.copy(), _damping(problem, x, target, scale)[0]
    shifts_freely = _shifts_freely(problem)
    preconditioners = Preconditioners(problem, np.flatnonzero(tangent.free))
    for _ in range(_FACES):
        chosen = _moving(problem, tangent, shifts_freely)
        extra = (tangent.bends + damping)[chosen]
        if clock() > deadline or not (preconditioner := preconditioners.on(chosen, extra)):
            break
        problem.objective.hessian_product(point - x, model_gradient, plus_gradient=True)
        slopes, move = (model_gradient + tangent.slopes_at(point))[chosen], np.zeros(x.size)
        system = NewtonSystem(problem, chosen, extra, preconditioner)
        move[chosen] = system.solve(slopes, lambda _, remainder: remainder < target, _PRODUCTS_FOR_MOVE).move
        crossed, edges = tangent.crossings(point + move)
        if not crossed.size:
            return point + move - x
        shares = np.nan_to_num((edges - point[crossed]) / move[crossed]).clip(0, 1)
        first = shares.argmin()
        point += shares[first] * move
        point[crossed[first]], tangent.free[crossed[first]] = edges[first], False
    return point - x


def best_along(problem: Problem, x: Vector, objective: float, move: Vector, least: float) -> tuple[Vector, float]:
    """The multiple of `move` that lowers F most, roughly, and by how much. Falls far below `least` are not sought.

    Beyond the full move, a few rows' curvature may die away. Short of it, g may leave its tangent.
    """

    def fall_at(length: float) -> float:
        point = x + length * move
        value = problem.penalty.value(point)
        return objective - value - problem.objective.value(point, PROBED) if value < math.inf else -math.inf

    length, fall = 1.0, fall_at(1.0)
    factor = 4.0 if fall > 0 else 0.25
    while 1e-12 < length < 1e15 and (factor > 1 or not abs(fall) < 1e-3 * least):
        trial = fall_at(factor * length)
        if fall > 0 and not trial > fall:
            break
        length, fall = factor * length, trial
    return length * move, fall if fall > 0 else 0.0
