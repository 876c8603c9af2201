"""The Newton decrement of f + g: how far the quadratic model of f says that the objective can still fall.

A small gradient proves little on nearly collinear data; this measure sees through it. It needs nothing but the
prox. At p = prox(w, t), the slope (w - p) / t is a subgradient of g, so g lies above that tangent. Coordinates
that a separable prox pins, at a kink or a bound, are held there for as long as the model agrees.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Vector
from proxframe.engine.newton_system import NewtonSystem
from proxframe.engine.preconditioner import gram_preconditioner
from proxframe.engine.problem import Problem
from proxframe.engine.vectors import dot

_ROUNDS = 4


class Decrement(NamedTuple):
    decrease: float  # an upper estimate of F(x) - F*; infinite if the solve did not finish
    at_least: float  # what the solve found before it stopped
    move: Vector  # to the model's minimiser
    gradient: Vector  # of the model of f there; its row vector is left in the DIRECTION slot
    free: NDArray


def newton_decrement(
    problem: Problem, x: Vector, gradient: Vector, target: float, scale: float, products: int
) -> Decrement:
    """Decide whether the decrease is below `target`, within a number of Hessian `products`.

    `gradient` is that of f at x, the objective's last; the curvature must be fixed there too.
    """
    penalty, objective, scales = problem.penalty, problem.objective, problem.penalty.scales
    ridge = np.where(np.arange(x.size) < penalty.size, penalty.ridge, 0.0)
    base = np.empty_like(x)
    penalty.step(x, gradient, 1.0, base)
    landing = x - scales * (gradient + ridge * x)
    slopes = (landing - base) / scales
    free, bends = _face(problem, landing, base, scale)
    move, model_gradient = base - x, gradient.copy()
    bend = objective.hessian_product(move, model_gradient, plus_gradient=True) if move.any() else 0.0
    found = penalty.value(x) - penalty.value(base) - dot(gradient, move) - 0.5 * bend
    for _ in range(_ROUNDS):
        chosen = np.flatnonzero(free)
        system = NewtonSystem(problem, chosen, (bends + ridge)[chosen])
        allowance = _damp(system, x, target, scale)
        r = (model_gradient + ridge * (x + move) + slopes + bends * (x + move - base))[chosen]
        solution = system.solve(r, lambda decrease, remainder: remainder < 0.05 * target or decrease > target, products)
        found += solution.decrease
        move[chosen] += solution.move
        objective.hessian_product(move, model_gradient, plus_gradient=True)
        if found > target or solution.remainder > target:
            break
        released = np.empty_like(x)
        penalty.step(base, model_gradient, 1.0, released)
        loose = ~free & (released != base)
        if not loose.any():
            return Decrement(found + solution.remainder + allowance, found, move, model_gradient, free)
        slopes[loose] = ((base - released) / scales - model_gradient - ridge * base)[loose]
        free |= loose
    return Decrement(math.inf, found, move, model_gradient, free)


def _face(problem: Problem, landing: Vector, base: Vector, scale: float) -> tuple[NDArray, Vector]:
    """Which coordinates move with the prox's argument, and the curvature of g along them."""
    penalty, scales = problem.penalty, problem.penalty.scales
    if not penalty.separable:
        return np.ones(base.size, bool), np.zeros(base.size)
    nudge = 1e-6 * np.abs(landing) + 1e-9 * np.sqrt(scale * scales)
    above, below = landing + nudge, landing - nudge
    penalty.shrink(above)
    penalty.shrink(below)
    # The steeper side errs towards less curvature, and so does ignoring what is lost in rounding.
    gain = np.maximum(above - base, base - below) / nudge
    free = gain > 0
    curved = free & (gain < 1 - 1e-8)
    return free, np.where(curved, (1 / np.where(curved, gain, 1.0) - 1) / scales, 0.0)


def _damp(system: NewtonSystem, x: Vector, target: float, scale: float) -> float:
    """Make the system definite and precondition it. Returns how much decrease the damping may hide."""
    problem = system.problem
    curvatures = 1 / problem.penalty.scales[system.free]
    system.preconditioner = gram_preconditioner(problem, system.free, system.extra)
    if not problem.penalty.separable:
        # A tangent alone leaves the model unbounded if H is singular, so look ten times as far as x reaches.
        system.extra = system.extra + curvatures * (0.005 * target / (dot(x, x / problem.penalty.scales) + scale))
        return 0.25 * target
    # Just enough that rounding in an exactly singular direction stays below the target.
    floor = max(1e-29 * scale / target, 1e-24 if system.preconditioner else 1e-14)
    system.extra = system.extra + floor * curvatures
    return 0.0
