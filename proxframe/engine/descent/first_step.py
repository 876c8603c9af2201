"""Estimates of 1/L, the step length that the smoothness of f allows in a given metric."""

import math
from itertools import islice

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.descent.metric import Metric
from proxframe.engine.objective import NOTHING
from proxframe.engine.problem import Problem
from proxframe.maths import dot
from proxframe.matrix.power import power_steps, random_direction

# Power iteration approaches L from below.
_INFLATION = 1.05


def _bend(problem: Problem, direction: Vector, out: Vector) -> float:
    """The Hessian product of f and the ridge. A linear model needs no `out` to give the curvature alone."""
    ridge, own = problem.penalty.ridge, direction[: problem.penalty.size]
    bend = problem.objective.hessian_product(direction, out)
    if out.size:
        out[: own.size] += ridge * own
    return bend + ridge * dot(own, own)


def _usable(length: float) -> float:
    return length if 0 < length < math.inf else 1.0


def step_along(problem: Problem, slot: int, direction: Vector, square: float) -> float:
    """1 / (the curvature along a direction whose squared norm is `square`) at the point in `slot`, or 0 if none."""
    problem.objective.fix_curvature(slot)
    bend = _bend(problem, direction, NOTHING if problem.model else np.empty_like(direction))
    return square / bend if bend > 0 and 0 < square / bend < math.inf else 0.0


def local_step(problem: Problem, slot: int, gradient: Vector, metric: Metric) -> float:
    """1 / (the curvature along the gradient), at the point in `slot`. It costs one pass."""
    direction = metric.solve(gradient)
    length = step_along(problem, slot, direction, dot(direction, gradient))
    return _usable(length or float((1 / (metric.scales * problem.curvatures)).min()))


def lipschitz_step(problem: Problem, slot: int, scales: Vector, rng: np.random.Generator) -> float:
    """1/L by power iteration from a random start, under the loss's curvature bound if it has one."""
    bound = problem.loss.curvature_bound if problem.loss else math.inf
    problem.objective.fix_curvature(slot, bound if bound < math.inf else 0.0)

    def product(direction: Vector) -> Vector:
        _bend(problem, direction, out := np.empty(scales.size))
        return out

    largest = 0.0
    for iteration, step in enumerate(islice(power_steps(product, random_direction(scales, rng), scales), 50)):
        previous, largest = largest, step.bend
        if not largest > 0 or (iteration >= 8 and largest < 1.002 * previous):
            break
    return _usable(1 / (_INFLATION * largest) if largest > 0 else 1.0)
