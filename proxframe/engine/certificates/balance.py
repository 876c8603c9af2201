"""Dual points from the loss's derivatives. Shrinking one cannot make it feasible where there is no penalty."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.tangent import face
from proxframe.engine.objective import DERIVATIVES, DIRECTION, Objective
from proxframe.engine.penalty import FlatGroups
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.newton_system import NewtonSystem
from proxframe.engine.quadratic.preconditioner import Preconditioner, gram_preconditioner
from proxframe.fusion import portable
from proxframe.maths import dot
from proxframe.matrix.conjugate_gradients import conjugate_gradients
from proxframe.matrix.vectors import add_scaled, fill, weighted_square

_PRODUCTS = 30
_NEGLIGIBLE, _SOLVED = 1e-26, 1e-14  # a gain, and a bound on what a solve leaves, as shares of the null model's f
_DAMPING = 1e-14  # of the typical bend, for the intercepts
_FURTHER = 10.0  # times x


class DualPoint(NamedTuple):
    slot: int  # holds the row vector u
    gradient: Vector  # X'u
    released: Vector  # 1 for each coefficient on which, as on the intercepts, X'u has been solved to zero
    x: Vector  # where what is left on those is charged
    doubt: float = 0.0  # how much that charge may be out


def is_balanced(problem: Problem, value: float, gradient: Vector) -> bool:
    """Whether the loss's derivatives are a dual point as they stand, where f is `value`."""
    penalty, size = problem.penalty, problem.penalty.size
    if penalty.n_unbounded or penalty.flat_groups:
        return False
    return slopes_vanish(gradient[size:], penalty.scales[size:], value, problem.null_value)


@portable
def slopes_vanish(slopes: Vector, scales: Vector, value: float, null_value: float) -> bool:
    """Those of the intercepts, given their natural steps."""
    # Where f has all but vanished, so has its curvature, and a faint slope may lead a long way.
    share = abs(value / null_value) if abs(value) < abs(null_value) else 1.0
    return slopes.size == 0 or weighted_square(slopes, scales) <= _NEGLIGIBLE * abs(null_value) * share * share


@portable
def dual_value(objective: Objective, dual: Any, point: DualPoint, near: int, value: float) -> tuple[float, float]:
    """With the scale that makes the point feasible. `dual` is the penalty's, and f is `value` in slot `near`.

    At f's own derivatives, Fenchel's equality saves going over the rows.
    """
    scale, of_penalty = dual(point.x, point.gradient, point.released)
    if point.slot == DERIVATIVES and scale == 1:
        of_loss = dot(point.x, point.gradient) - value
    else:
        of_loss = objective.conjugate(point.slot, scale, near)
    return -of_loss - of_penalty - point.doubt, scale


@portable
def balance_intercept(
    objective: Objective, point: DualPoint, slot: int, bend: float, move: Vector, balanced: Vector
) -> DualPoint:
    """`balance` for the only intercept, from the loss's derivatives, in these two buffers."""
    damping = _DAMPING * bend
    fill(move, 0.0)
    move[-1] = -point.gradient[-1] / (objective.fix_curvature(slot) + damping)
    objective.hessian_product(move, balanced, True)
    add_scaled(move, 1.0, point.x)
    return DualPoint(DIRECTION, balanced, point.released, move, balanced[-1] * balanced[-1] / damping)


def balance(problem: Problem, x: Vector, gradient: Vector, slot: int, allowed: float) -> DualPoint:
    """Take a Newton step on the intercepts and the unbounded coefficients. `gradient` is the last, of `slot`.

    An error of `allowed` in the bound would not be noticed.
    """
    if groups := problem.penalty.flat_groups:
        return _balance_groups(problem, x, gradient, slot, groups)
    if problem.penalty.n_unbounded:
        return _balance_coefficients(problem, x, gradient, slot)
    size, objective, (move, balanced) = problem.penalty.size, problem.objective, np.zeros((2, x.size))
    if x.size == size + 1 and not problem.model.sample.remote:  # workers send the curvature only on request
        own = DualPoint(DERIVATIVES, gradient, problem.penalty.unbounded(), x)
        return balance_intercept(objective, own, slot, problem.bend, move, balanced)
    objective.fix_curvature(slot)
    totals = problem.model.curvature_totals()
    damping, enough = _DAMPING * problem.bend, max(allowed, _SOLVED * abs(problem.null_value))
    if problem.model.loss.diagonal_hessian:
        move[size:] = gradient[size:] / -(totals + damping)
    else:
        diagonal = Preconditioner(lambda v: v / (totals + damping), False)
        system = NewtonSystem(problem, np.arange(size, x.size), np.full(totals.size, damping), diagonal)
        move[size:] = system.solve(gradient[size:], lambda _, remainder: remainder < enough, totals.size + 2).move
    objective.hessian_product(move, balanced, plus_gradient=True)
    sums = balanced[size:]
    return DualPoint(DIRECTION, balanced, problem.penalty.unbounded(), x + move, dot(sums, sums) / damping)


def _balance_coefficients(problem: Problem, x: Vector, gradient: Vector, slot: int) -> DualPoint:
    penalty, null_value = problem.penalty, abs(problem.null_value)
    landing = x - penalty.scales * gradient
    penalty.shrink(base := landing.copy())
    released = penalty.unbounded() * face(problem, landing, base, null_value)[0][: penalty.size]
    problem.objective.fix_curvature(slot)
    chosen = np.append(np.flatnonzero(released), np.arange(penalty.size, x.size))
    damping = 1e-22 * problem.curvatures[chosen]  # they may be nearly collinear, and it must not hide that
    system = NewtonSystem(problem, chosen, damping, gram_preconditioner(problem, chosen, damping))
    solution = system.solve(gradient[chosen], lambda _, remainder: remainder < _SOLVED * null_value, _PRODUCTS)
    move, balanced = np.zeros((2, x.size))
    move[chosen] = solution.move
    problem.objective.hessian_product(move, balanced, plus_gradient=True)
    move += x
    # The damping leaves some slope, along a direction in which the optimum may be far further off.
    unsolved = _FURTHER * dot(damping * np.abs(solution.move), np.abs(move[chosen]))
    return DualPoint(DIRECTION, balanced, released, move, 2 * solution.remainder + unsolved)


def _balance_groups(problem: Problem, x: Vector, gradient: Vector, slot: int, groups: FlatGroups) -> DualPoint:
    """With each group as one coordinate."""
    objective, balanced, curvatures = problem.objective, np.empty(x.size), groups.sums(problem.curvatures)
    damping = 1e-22 * curvatures

    def product(amounts: Vector) -> tuple[Vector, float]:
        bend = objective.hessian_product(groups.spread(amounts), balanced)
        return groups.sums(balanced) + damping * amounts, bend + dot(amounts, damping * amounts)

    objective.fix_curvature(slot)
    steps = conjugate_gradients(product, -groups.sums(gradient), lambda r: r / curvatures)
    for step in islice(steps, min(curvatures.size + 3, _PRODUCTS)):
        if dot(step.residual, step.residual / damping) < 1e-11 * abs(problem.null_value):
            break
    objective.hessian_product(move := groups.spread(step.solution), balanced, plus_gradient=True)
    left, point = groups.sums(balanced), x + move
    doubt = dot(left, left / damping) + _FURTHER * np.abs(left).sum() * np.abs(point).max()
    return DualPoint(DIRECTION, balanced, np.zeros(problem.penalty.size), point, doubt)
