"""The curvatures of a function's coordinates. It has no columns to read them from, so they are measured."""

import math
from dataclasses import replace

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.objective import CHECKED
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Problem, bind_penalty
from proxframe.maths import dot

_ROUNDS, _PROBES = 8, 8
# Factors from the median: one that the probes' noise does not reach, and one that is near enough.
_UNEVEN, _EVEN = 8.0, 3.0
_WIDEST = 1e12  # in one round


def calibrated(problem: Problem, parts: Parts, x: Vector, proportions: Vector | None = None) -> Problem:
    """The problem with the curvatures that f has at x. Unless f gives them, they keep their `proportions`."""
    curvatures = parts.loss.curvatures(x)
    if curvatures is None or not curvatures.any():
        curvatures = problem.curvatures if proportions is None else proportions
        curvatures = curvatures / curvatures.max()
        curvatures *= _multiple_at(problem, x, curvatures, parts.loss.smooth)
    curvatures = np.where(curvatures > 0, curvatures, curvatures.mean())
    penalty = bind_penalty(parts.prox, parts.ridge, problem.coordinates, curvatures)
    return replace(problem, curvatures=curvatures, penalty=penalty)


def _multiple_at(problem: Problem, x: Vector, metric: Vector, smooth: bool) -> float:
    """Of the metric, along the gradient. Where f is straight, that of a parabola which falls as far as f is high."""
    objective, (gradient, product) = problem.objective, np.empty((2, x.size))
    value = objective.gradient(x, CHECKED, gradient)
    objective.fix_curvature(CHECKED)
    ascent = gradient / metric
    direction = ascent / np.abs(ascent).max() if gradient.any() else metric**-0.5
    bend = abs(objective.hessian_product(direction, product)) / dot(direction, metric * direction) if smooth else 0.0
    return next(guess for guess in (bend, dot(gradient, ascent) / (abs(value) or 1.0), 1.0) if 0 < guess < math.inf)


def better_proportions(problem: Problem, x: Vector, rng: np.random.Generator) -> Vector | None:
    """Between the curvatures at x, or None if the problem's own are not far out.

    Each round divides the Hessian's rows and columns by the roots of their norms (Ruiz), found by random products.
    """
    objective, proportions, product = problem.objective, problem.curvatures, np.empty(x.size)
    objective.value(x, CHECKED)
    objective.fix_curvature(CHECKED)
    for allowed in [_UNEVEN] + [_EVEN] * (_ROUNDS - 1):
        roots, squares = proportions**-0.5, np.zeros(x.size)
        for _ in range(_PROBES):
            objective.hessian_product(np.copysign(roots, rng.random(x.size) - 0.5), product)
            squares += (roots * product) ** 2
        if not (known := (squares > 0) & (squares < math.inf)).any():
            break
        factors = np.sqrt(np.where(known, squares / np.median(squares[known]), 1.0)).clip(1 / _WIDEST, _WIDEST)
        if 1 / allowed < factors.min() and factors.max() < allowed:
            break
        proportions = proportions * factors
    return None if proportions is problem.curvatures else proportions
