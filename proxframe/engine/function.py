"""The objective of a function with no data matrix, and the problem around it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from proxframe.arrays import EPSILON, Table, Vector
from proxframe.engine import objective as seam
from proxframe.engine.objective import Objective, Request
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Coordinates, Problem, bind_penalty
from proxframe.engine.scales import calibrated
from proxframe.fusion import Kernel, Link, Record, kernel, portable
from proxframe.maths import dot
from proxframe.matrix.vectors import add_scaled, copy, extrapolate, fill, sum_of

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
        """A point with no finite gradient, as on the edge of a logarithm's domain, counts as outside."""
        self.request.passes += 1.0
        value = self.function.value_and_gradient(x, gradient)
        return value if abs(sum_of(gradient)) < math.inf else math.inf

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
        if _is_within(out, 4 * EPSILON / nudge, self.scratch):  # f is straight, and the rounding would pass for a bend
            fill(out, 0.0)


@kernel
def _is_within(v: Vector, share: float, sizes: Vector) -> bool:
    within = True
    for j in range(v.size):
        within &= abs(v[j]) <= share * abs(sizes[j]) < math.inf
    return within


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
