"""Dual points from the loss's derivatives. Shrinking one cannot make it feasible where there is no penalty."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.tangent import face
from proxframe.engine.objective import DIRECTION
from proxframe.engine.penalty import FlatGroups
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.newton_system import NewtonSystem
from proxframe.engine.quadratic.preconditioner import Preconditioner, gram_preconditioner
from proxframe.maths import dot
from proxframe.matrix.conjugate_gradients import conjugate_gradients

_PRODUCTS = 30
_NEGLIGIBLE, _SOLVED = 1e-26, 1e-14  # a gain, and a bound on what a solve leaves, as shares of the null model's f
_FURTHER = 10.0  # times x


class DualPoint(NamedTuple):
    slot: int  # holds the row vector u
    gradient: Vector  # X'u
    released: Vector  # 1 for each coefficient on which, as on the intercepts, X'u has been solved to zero
    x: Vector  # where what is left on those is charged
    doubt: float = 0.0  # how much that charge may be out


def is_balanced(problem: Problem, value: float, gradient: Vector) -> bool:
    """Whether the loss's derivatives are a dual point as they stand, where f is `value`."""
    penalty, null_value = problem.penalty, abs(problem.null_value)
    if penalty.n_unbounded or penalty.flat_groups:
        return False
    # Where f has all but vanished, so has its curvature, and a faint slope may lead a long way.
    share, sums = min(abs(value) / (null_value + 1e-300), 1.0), gradient[penalty.size :]
    return sums.size == 0 or dot(sums, sums / problem.curvatures[penalty.size :]) <= _NEGLIGIBLE * null_value * share**2


def balance(problem: Problem, x: Vector, gradient: Vector, slot: int, allowed: float) -> DualPoint:
    """Take a Newton step on the intercepts and the unbounded coefficients. `gradient` is the last, of `slot`.

    An error of `allowed` in the bound would not be noticed.
    """
    if groups := problem.penalty.flat_groups:
        return _balance_groups(problem, x, gradient, slot, groups)
    if problem.penalty.n_unbounded:
        return _balance_coefficients(problem, x, gradient, slot)
    size, objective = problem.penalty.size, problem.objective
    objective.fix_curvature(slot)
    move, balanced, totals = np.zeros(x.size), np.empty(x.size), problem.model.curvature_totals()
    damping, enough = 1e-14 * problem.bend, max(allowed, _SOLVED * abs(problem.null_value))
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
