"""The Moreau envelope of any convex g around a dual estimate: a smooth stand-in for g, read off its prox alone."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import BlockProx
from proxframe.engine.partial_prox import PartialProx
from proxframe.engine.penalty import Penalty
from proxframe.maths import dot
from proxframe.matrix.eigen import symmetric_eigen

_REACH = 1e3
_NOISE = 3e-8  # that rounding leaves in the prox's Jacobian
_VISIBLE = 1e-5


class Curvature(NamedTuple):
    """rows' rows + diag(diagonal)"""

    rows: Table
    diagonal: Vector

    def times(self, v: Vector) -> Vector:
        return self.diagonal * v + (self.rows @ v) @ self.rows


class Envelope:
    """e(v) = min_u g(u) + duals.(v - u) + |v - u|^2 / (2 length), in the metric of the penalty's natural steps.

    Its vectors hold these `places` of the problem's, and the rest count as zero. g couples only entries of one unit,
    which runs from one of the `starts` to the next. Entries outside the units are not penalised.
    """

    def __init__(self, penalty: Penalty, places: Indices, starts: Indices) -> None:
        self.penalty, self.places, self.starts = penalty, places, starts
        self.prox = PartialProx.of(penalty, places, starts)
        self.scales, self.duals, self.length = penalty.scales[places], np.zeros(places.size), 1.0

    @classmethod
    def of_all(cls, penalty: Penalty) -> Envelope:
        """On every coordinate, in an order that keeps each unit together."""
        prox, places = penalty.prox, np.arange(penalty.scales.size)
        starts = np.arange(penalty.size + 1) if prox.separable else np.array([0, penalty.size])
        if isinstance(prox, BlockProx):
            places[: penalty.size], starts = prox.members, prox.starts
        return cls(penalty, places, starts)

    def touch(self, v: Vector) -> tuple[Vector, Vector]:
        """The minimiser u, and the slope of e at v, which is a subgradient of g at u."""
        shifted = v + self.length * self.scales * self.duals
        self.prox.apply(shifted, self.length, point := np.empty(v.size))
        return point, (shifted - point) / (self.length * self.scales)

    def value(self, v: Vector) -> float:
        point, slopes = self.touch(v)
        return self.penalty_at(point) + dot(v - point, self.duals + slopes) / 2

    def travel(self, slopes: Vector) -> float:
        """The squared distance from the duals to these, in the norm in which the method of multipliers moves them."""
        change = slopes - self.duals
        return self.length * dot(change, self.scales * change)

    def penalty_at(self, point: Vector) -> float:
        """g, without the ridge."""
        whole = np.zeros(self.penalty.scales.size)
        whole[self.places] = point
        return self.penalty.prox.value(whole[: self.penalty.size])

    def start(self, v: Vector, gradient: Vector) -> None:
        """Guess the duals from the gradient of f at v. Only a long step shows the slope of a weak penalty."""
        for length in (1.0, 1e8, 1e16, 1e24):
            self.length, self.duals = length, -gradient * (length == 1)
            if self.touch(v)[1].any():
                break
        else:  # inside a constraint, which must not be so stiff that steps creep along its edge
            self.length = min(max(self.norm(v) / (self.norm(self.scales * gradient) + 1e-300), 1.0), 1e24)
        for _ in range(3):
            self.recentre(v, 1.0)

    def recentre(self, v: Vector, tightness: float) -> None:
        """Take the slope at v as the duals, with a length at which they shift v by its size over `tightness`.

        A length that suits the curvature of f instead would lose a weak penalty's slope in the rounding of v.
        """
        self.duals = self.touch(v)[1]
        self.scales = self.penalty.scales[self.places]
        extent, steepness = self.norm(v), self.norm(self.scales * self.duals)
        if extent > 0 and steepness > 0:
            self.length = min(extent / steepness / tightness, 1e40)
        if self.starts.size > 2:
            self._lengthen_faint_blocks(v)
            self.prox.scales[self.places] = self.scales

    def _lengthen_faint_blocks(self, v: Vector) -> None:
        """A block's curvature is about its shift over its size, which must stand out from the Jacobian's noise."""
        starts, sizes = self.starts, np.diff(self.starts)
        shifts, extents = (
            np.maximum.reduceat(np.abs(u[: starts[-1]]), starts[:-1])
            for u in (self.length * self.scales * self.duals, v)
        )
        faint = (sizes > 1) & (shifts > 0) & (shifts < _VISIBLE * extents)
        factors = np.where(faint, _VISIBLE * extents / (shifts + 1e-300), 1.0)
        self.scales[starts[0] : starts[-1]] *= factors.repeat(sizes)

    def reach(self, v: Vector) -> float:
        """The norm of the longest move from v, beyond which the length should be set anew."""
        return _REACH * self.norm(v) or math.inf

    def norm(self, v: Vector) -> float:
        """Of the penalised entries."""
        own = slice(self.starts[0], self.starts[-1])
        return math.sqrt(dot(v[own], v[own] / self.penalty.scales[self.places[own]]))

    def curvature(self, v: Vector) -> Curvature:
        """The Hessian of e, (I - J) / step for the prox's Jacobian J."""
        steps, starts = self.length * self.scales, self.starts
        complement = np.zeros((v.size, np.diff(starts).max()))
        self.prox.complement(v + steps * self.duals, self.length, complement)
        firsts, own = starts[:-1].repeat(np.diff(starts)), np.arange(starts[0], starts[-1])
        diagonal, rows = np.zeros(v.size), [np.empty((0, v.size))]
        diagonal[own], complement[own, own - firsts] = complement[own, own - firsts], 0.0
        for start, stop in itertools.pairwise(starts.tolist() if complement.any() else ()):
            unit = complement[start:stop, : stop - start]
            if (coupled := np.flatnonzero(unit.any(axis=0) | unit.any(axis=1))).size:
                unit, coupled = unit[np.ix_(coupled, coupled)], coupled + start
                # Dropping small eigenvalues leaves an error of the second order along what g leaves free.
                values, vectors = symmetric_eigen((unit + unit.T) / 2 + np.diag(diagonal[coupled]))
                kept, diagonal[coupled] = values > _NOISE, 0.0
                rows.append(np.zeros((np.count_nonzero(kept), v.size)))
                rows[-1][:, coupled] = (vectors[:, kept] * np.sqrt(values[kept] / steps[start])).T
        return Curvature(np.vstack(rows), np.where(diagonal > _NOISE, diagonal, 0.0) / steps)
