"""The envelopes of g(x) and h(Kx), and factors of their Hessian."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from proxframe.arrays import EPSILON, Vector
from proxframe.contracts import BlockProx, Prox
from proxframe.engine.envelope import Curvature, Envelope
from proxframe.engine.penalty import Penalty
from proxframe.fusion import Team
from proxframe.maths import dot
from proxframe.matrix.convert import is_sparse
from proxframe.matrix.normal_equations import NormalEquations
from proxframe.matrix.products import written_out

_MOST_COLUMNS, _MOST_ENTRIES = 1500, 2e7  # of a dense K; of that or a band
_MOST_JOINT = 2000  # entries of a prox that is not separable


class Touch(NamedTuple):
    point: Vector
    slopes: Vector  # a subgradient of the prox's function there


class Smoothed:
    """An `Envelope` with these natural `steps`, on vectors in their own order."""

    def __init__(self, prox: Prox, steps: Vector, duals: Vector, stiffness: float) -> None:
        self.envelope = Envelope.of_all(Penalty.of(prox, 0.0, steps.size, 1 / steps))
        places, self.active = self.envelope.places, prox.active
        self.places: Any = places if isinstance(prox, BlockProx) else slice(None)
        self.back: Any = places.argsort() if isinstance(prox, BlockProx) else slice(None)
        self.renew(duals, stiffness)

    def renew(self, duals: Vector, stiffness: float) -> None:
        self.envelope.duals, self.envelope.length = duals[self.places], 1 / stiffness

    def touch(self, v: Vector) -> Touch:
        if not self.active:
            return Touch(v, np.zeros(v.size))
        point, slopes = self.envelope.touch(v[self.places])
        return Touch(point[self.back], slopes[self.back])

    def curvature(self, v: Vector, slopes: Vector) -> Curvature:
        """At v, where `touch` has given these slopes."""
        if not self.active:
            return Curvature(np.empty((0, v.size)), np.zeros(v.size))
        if self.envelope.penalty.separable:
            return Curvature(np.empty((0, v.size)), self._bends(v, slopes))
        rows, diagonal = self.envelope.curvature(v[self.places])
        return Curvature(rows[:, self.back], diagonal[self.back])

    def _bends(self, v: Vector, slopes: Vector) -> Vector:
        """By a nudge that shrinks with the prox's shift, so that a bound which is merely near does not count."""
        steps = self.envelope.length * self.envelope.scales
        nudges = np.copysign(1e-6 * np.abs(steps * slopes) + 1e-13 * np.abs(v) + 1e-150, slopes)
        changes = (self.touch(v + nudges).slopes - slopes) * steps
        rounding = 8 * EPSILON * (np.abs(v) + np.abs(steps * slopes))
        return np.where(np.abs(changes) > rounding, np.clip(changes / nudges, 0.0, 1.0), 0.0) / steps

    def travel(self, slopes: Vector) -> float:
        return self.envelope.travel(slopes[self.places])


class Factors:
    """Factorises K' A K + B for the curvatures A of h and B of g: in a band if that is cheaper, or else whole."""

    def __init__(self, operator: Any, inner: Prox, outer: Prox) -> None:
        self.banded: Any = None
        rows, columns = operator.shape
        fits = columns <= _MOST_COLUMNS and rows * columns <= _MOST_ENTRIES
        whole = columns * columns * (columns / 30 + rows / 20) + 5 * rows * columns if fits else math.inf
        self.cost = whole + _jacobian_cost(inner, columns) + _jacobian_cost(outer, rows)  # nanoseconds, roughly
        if hasattr(operator, "matvec") and self.cost < math.inf:
            operator = written_out(operator)
        if inner.separable and outer.separable and not hasattr(operator, "matvec"):
            self._try_band(operator)
        if self.banded is None and self.cost < math.inf:
            self.matrix = operator.toarray() if is_sparse(operator) else operator

    def _try_band(self, matrix: Any) -> None:
        from proxframe.matrix.banded import Banded

        lengths = np.asarray((matrix != 0).sum(axis=1), np.float64).ravel()
        if (pairs := dot(lengths, lengths)) < min(self.cost, _MOST_ENTRIES):
            banded = Banded(matrix)
            entries = banded.order.size * banded.width
            if entries <= _MOST_ENTRIES and (cost := pairs + entries * (20 + banded.width / 5)) < self.cost:
                self.banded, self.cost = banded, cost

    def inverse(self, of_outer: Curvature, of_inner: Curvature) -> Callable[[Vector], Vector]:
        """The diagonal `of_inner` must be positive."""
        if self.banded:
            return self.banded.inverse(of_outer.diagonal, of_inner.diagonal)
        bent = of_outer.diagonal > 0
        block = np.vstack([self.matrix[bent], of_outer.rows @ self.matrix, of_inner.rows])
        weights = np.append(of_outer.diagonal[bent], np.ones(len(of_outer.rows) + len(of_inner.rows)))
        system = NormalEquations(block, weights, of_inner.diagonal, Team.of(1), try_iterating=False)
        return lambda r: system.solve(r, 1e-8)


def _jacobian_cost(prox: Prox, size: int) -> float:
    if prox.separable or size > _MOST_JOINT:
        return 0.0 if prox.separable else math.inf
    widths = np.diff(prox.starts) if isinstance(prox, BlockProx) else np.array([size])
    return 10 * size * size + float((5e4 + widths**3.0 / 2).sum())
