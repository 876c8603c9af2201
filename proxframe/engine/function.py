"""The objective of a function with no data matrix, and the problem around it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.engine import objective as seam
from proxframe.engine.objective import Objective, Request
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Coordinates, Problem, bind_penalty
from proxframe.fusion import Kernel, Link, Record, portable
from proxframe.maths import dot
from proxframe.matrix.vectors import add_scaled, copy, extrapolate, fill

# Hessian products are central differences of gradients, this share of x's size apart.
_NUDGE = 1e-6


class _Server(Record):
    """Here a slot holds the point itself, and a pass is one call of the function."""

    function: Any
    request: Request
    slots: Table
    scratch: Vector
    extent: float  # a length of x, for when x itself is near zero

    @portable
    def answer(self, x: Vector, out: Vector) -> None:
        request, slots = self.request, self.slots
        action, weight, point = request.action, request.weight, slots[request.slot]
        gradient, ahead, other = slots[seam.DERIVATIVES], slots[seam.AHEAD], slots[request.other]
        request.passes = request.value = 0.0
        if x.size:
            copy(x, point)
        if action == seam.CURVATURE:
            copy(point, slots[seam.CURVATURES])
        elif action == seam.HESSIAN_PRODUCT:
            self._multiply_by_hessian(point, out)
            request.value = dot(point, out)
            add_scaled(out, weight, gradient)
        elif action == seam.VALUE:
            request.value = self._call(point, self.scratch)
        else:
            extrapolate(point, other, -weight if action == seam.SLOPE else weight, ahead)
            request.value = request.extra = self._call(ahead if weight != 0.0 else point, gradient)
            copy(gradient, out)
            if action == seam.SLOPE:
                copy(other, self.scratch)
                add_scaled(self.scratch, -1.0, point)
                request.extra = dot(gradient, self.scratch)
            elif weight != 0.0 and x.size:
                request.value = self._call(point, self.scratch)

    @portable
    def _call(self, x: Vector, gradient: Vector) -> float:
        self.request.passes += 1.0
        return self.function.value_and_gradient(x, gradient)

    @portable
    def _multiply_by_hessian(self, direction: Vector, out: Vector) -> None:
        centre, point, square = self.slots[seam.CURVATURES], self.slots[seam.AHEAD], dot(direction, direction)
        fill(out, 0.0)
        if not 0.0 < square < math.inf:
            return
        nudge = _NUDGE * (math.sqrt(dot(centre, centre)) + 1e-3 * self.extent) / math.sqrt(square)
        for side in (nudge, -nudge):
            copy(centre, point)
            add_scaled(point, side, direction)
            self._call(point, self.scratch)
            add_scaled(out, 0.5 / side, self.scratch)


def function_problem(parts: Parts, x0: Any) -> Problem:
    """The problem whose null model is the start that the method makes of x0, a vector or a matrix."""
    function, x = parts.loss, x0.ravel()
    server = _Server(
        function=function,
        request=Request(),
        slots=np.zeros((seam.SLOTS, x.size)),
        scratch=np.empty(x.size),
        extent=math.sqrt(dot(x, x)) or 1.0,
    )
    answer: Any = server.answer
    if isinstance(type(function).value_and_gradient, Kernel):
        answer = Link(answer.kernel.__get__(server))
    coordinates = Coordinates((len(x0), x.size // len(x0)), flat=x0.ndim == 1)
    ones = np.ones(x.size)
    penalty = bind_penalty(parts.prox, parts.ridge, coordinates, ones)
    objective = Objective(request=server.request, answer=answer)
    rough = Problem(objective, penalty, coordinates, ones, x, math.inf, 0.0, function.convex)
    start = parts.method.admit(rough, parts, x, True)
    value = objective.value(start, seam.CHECKED) + penalty.value(start)
    return calibrated(replace(rough, null=start, null_value=value), parts, start)


def calibrated(problem: Problem, parts: Parts, x: Vector) -> Problem:
    """The problem with the curvatures that f has at x."""
    curvatures = parts.loss.curvatures(x)
    if curvatures is None or not curvatures.any():
        curvatures = np.full(x.size, _curvature_at(problem, x, parts.loss.smooth))
    curvatures = np.where(curvatures > 0, curvatures, curvatures.mean())
    penalty = bind_penalty(parts.prox, parts.ridge, problem.coordinates, curvatures)
    return replace(problem, curvatures=curvatures, penalty=penalty)


def _curvature_at(problem: Problem, x: Vector, smooth: bool) -> float:
    """Along the gradient. Where f is straight, that of a parabola which falls as far as f is high."""
    objective, (gradient, product) = problem.objective, np.empty((2, x.size))
    value = objective.gradient(x, seam.CHECKED, gradient)
    objective.fix_curvature(seam.CHECKED)
    direction = gradient / np.abs(gradient).max() if gradient.any() else np.ones(x.size)
    bend = abs(objective.hessian_product(direction, product)) / dot(direction, direction) if smooth else 0.0
    return next(guess for guess in (bend, dot(gradient, gradient) / (abs(value) or 1.0), 1.0) if 0 < guess < math.inf)
