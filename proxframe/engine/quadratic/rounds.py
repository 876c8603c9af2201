"""The method of multipliers on a quadratic model plus any convex g.

A round minimises the model plus an envelope of g by Newton's method. The envelope lies below g, so a round bounds
the model's minimum from below, and the prox point where it ends bounds it from above.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.engine.envelope import Envelope
from proxframe.engine.line_root import line_root
from proxframe.fusion import Team, clock
from proxframe.maths import dot
from proxframe.matrix.normal_equations import NormalEquations

_ROUNDS, _NEWTON_STEPS, _ALL_STEPS = 24, 30, 200
_TIGHTENING, _TIGHTEST = 8.0, 1e12
_ASTRAY = 1e3  # times the penalty at the start


class Quadratic(NamedTuple):
    """slopes.d + |root d|^2 / 2 + d'diag(extra) d / 2, in the move d from `origin`."""

    origin: Vector
    slopes: Vector
    root: Table
    extra: Vector
    team: Team

    def bend(self, move: Vector) -> float:
        image = self.root @ move
        return dot(image, image) + dot(move, self.extra * move)

    def value(self, v: Vector) -> float:
        return dot(self.slopes, v - self.origin) + self.bend(v - self.origin) / 2

    def gradient(self, v: Vector) -> Vector:
        return self.slopes + (self.root @ (v - self.origin)) @ self.root + self.extra * (v - self.origin)


class Round(NamedTuple):
    point: Vector  # inside the domain of g
    value: float  # of the model plus g there
    miss: float  # how far that is above the minimum, at most; infinite if Newton's method did not finish
    bound: float  # on the minimum from below, which also allows for what Newton's method left


class _Line(NamedTuple):
    """The model has this slope and bend at `start`, along `move`."""

    envelope: Envelope
    start: Vector
    move: Vector
    slope: float
    bend: float

    def slope_at(self, length: float) -> float:
        return self.slope + length * self.bend + dot(self.move, self.envelope.touch(self.start + length * self.move)[1])


class Rounds:
    """Newton's method stops at a decrement of `enough`, or at the `deadline`. Its systems gain `steadying`."""

    def __init__(self, model: Quadratic, envelope: Envelope, enough: float, steadying: Vector, deadline: float) -> None:
        self.model, self.envelope, self.enough, self.deadline = model, envelope, enough, deadline
        self.diagonal, self.steps_left = model.extra + steadying, _ALL_STEPS

    def __iter__(self) -> Iterator[Round]:
        model, envelope, v, tightness = self.model, self.envelope, self.model.origin, 1.0
        envelope.start(v, model.slopes)
        base = envelope.penalty_at(v)
        for _ in range(_ROUNDS):
            v, left = self._newton(v)
            point = envelope.touch(v)[0]
            miss, bound = model.bend(point - v) / 2 + left, model.value(v) + envelope.value(v) - left
            at_point, at_v = (model.value(u) + envelope.penalty_at(u) for u in (point, v))
            # An envelope that is loose enough for the large coordinates puts the small ones of its point far out.
            if left == math.inf and at_v < at_point:
                point, at_point = v, at_v
            yield Round(point, at_point, miss, bound)
            astray = left == math.inf and at_point > _ASTRAY * base > 0  # the envelope is far too loose
            tightness *= _TIGHTENING if left < math.inf or astray else 1
            v = model.origin if astray else v
            if tightness > _TIGHTEST or self.steps_left <= 0 or clock() > self.deadline:
                return
            envelope.recentre(v, tightness)

    def _newton(self, v: Vector) -> tuple[Vector, float]:
        """Returns where it ends and its last decrement, which counts only if it came after a full step."""
        model, envelope, enough = self.model, self.envelope, self.enough
        last, reach = math.inf, envelope.reach(v)
        for _ in range(_NEWTON_STEPS):
            self.steps_left -= 1
            smooth, (rows, diagonal) = model.gradient(v), envelope.curvature(v)
            gradient, block = smooth + envelope.touch(v)[1], np.vstack([model.root, rows])
            system = NormalEquations(
                block, np.ones(len(block)), self.diagonal + diagonal, model.team, try_iterating=False
            )
            move = -system.solve(gradient, 1e-8)
            if not 0 < (decrement := -dot(gradient, move)) < math.inf:
                return v, 0.0 if decrement == 0 else math.inf
            share = min(1.0, reach / (envelope.norm(move) + 1e-300))
            move *= share
            length = line_root(_Line(envelope, v, move, dot(smooth, move), model.bend(move)), -share * decrement)
            before, v = v, v + length * move
            if (share < 1 and length == 1) or clock() > self.deadline:
                break
            # A decrement that a full step does not lower is rounding.
            settled = last < math.inf and (decrement <= enough or decrement > last > decrement / 100)
            if settled or (before == v).all():
                return v, decrement
            last = decrement if length > 0.5 or decrement <= enough else math.inf
        return v, math.inf
