"""The geometry of L-BFGS: a metric learnt from the last few moves and gradient changes."""

import math

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.contracts import QuadraticMirror, Search
from proxframe.engine.descent.geometry import Geometry, Iterates, Move
from proxframe.engine.descent.metric import Metric, first_metric
from proxframe.engine.linked_prox import LinkedProx
from proxframe.engine.problem import Problem
from proxframe.fusion import kernel
from proxframe.maths import dot
from proxframe.matrix.vectors import add_scaled, copy


class QuasiNewton(Geometry):
    """x+ = x - t H gradient. H is `spread` / the metric, corrected to map each stored change r to its move s."""

    natural_length = True
    leeway = 1.8  # or half of the unit steps would fail the bound, however good the metric

    moves: Table  # rings, with one row to spare for a pair that may be refused
    changes: Table
    products: Vector  # s.r
    shares: Vector
    ascent: Vector  # H gradient
    # The textbook spread is s.r / r.r, which the stiffest directions decide. The pairs soon cover those, so its
    # geometric mean with s.s / s.r suits the rest better. Once old pairs are dropped, it goes half as far.
    bold: bool
    spread: float = 1.0
    count: int = 0
    newest: int = 0
    stale: bool = True  # `ascent`, and the two numbers below, belong to an earlier point
    steepness: float = 0.0  # gradient.ascent
    reach: float = 0.0

    @classmethod
    def of(cls, problem: Problem, mirror: QuadraticMirror, depth: int) -> QuasiNewton:
        metric, size = first_metric(problem, mirror, folded=True), problem.null.size
        (moves, changes), (products, shares) = np.empty((2, depth + 1, size)), np.empty((2, depth + 1))
        shared = cls.shared_fields(problem, metric, folded=True)
        return cls(
            **shared,
            prox=LinkedProx.of(problem.penalty.prox),
            bold=mirror.preconditions,
            moves=moves,
            changes=changes,
            products=products,
            shares=shares,
            ascent=np.empty(size),
        )

    def first_length(self, problem: Problem, iterates: Iterates, seed: int | None) -> float:
        self.spread = super().first_length(problem, iterates, None)
        return 1.0

    def adopt(self, metric: Metric) -> None:
        """Go on in another metric, with the spread that the newest pair gives in it."""
        if self.count:
            s, r = self.moves[self.newest], self.changes[self.newest]
            (self.scales, self.tilt), self.stale = metric, True
            self.spread = math.sqrt(metric.square(s) / dot(r, metric.solve(r)))

    @kernel
    def _solve(self, x: Vector, gradient: Vector) -> None:
        """The two-loop recursion. Each sweep over the vectors also takes the product that the next one needs."""
        q, moves, changes, products, shares = self.ascent, self.moves, self.changes, self.products, self.shares
        rows, row, scales, spread = products.size, self.newest, self.scales, self.spread
        copy(gradient, q)
        product = dot(moves[row], q) if self.count else 0.0
        for age in range(self.count):
            older = (row + rows - 1) % rows
            shares[row] = product / products[row]
            product = _add_and_dot(
                q, -shares[row], changes[row], moves[older] if age + 1 < self.count else changes[row]
            )
            row = older
        row = (row + 1) % rows
        tilt, pull, stiffness = self.tilt, 0.0, 1.0
        for j in range(tilt.size):
            pull += tilt[j] * scales[j] * q[j]
            stiffness += tilt[j] * scales[j] * tilt[j]
        add_scaled(q[: tilt.size], -pull / stiffness, tilt)
        product, reach, first = 0.0, 0.0, changes[row] if self.count else gradient
        for j in range(q.size):
            q[j] *= spread * scales[j]
            product += q[j] * first[j]
            reach += x[j] * x[j] / scales[j]
        for age in range(self.count):
            newer = (row + 1) % rows
            weight = shares[row] - product / products[row]
            product = _add_and_dot(q, weight, moves[row], changes[newer] if age + 1 < self.count else gradient)
            row = newer
        self.steepness, self.reach, self.stale = product, 0.5 * reach / spread, False

    @kernel
    def step(self, iterates: Iterates, length: float, move: Move) -> None:
        x, trial, ascent = iterates.points[iterates.current], iterates.points[iterates.trial], self.ascent
        if self.stale:
            self._solve(x, iterates.gradient)
        for j in range(x.size):
            trial[j] = x[j] - length * ascent[j]
        move.linear, move.distance = -length * self.steepness, 0.5 * length * length * self.steepness
        move.reach, move.alignment = self.reach, 2.0 * move.distance

    @kernel
    def accept(self, iterates: Iterates, gradient: Vector) -> None:
        x, trial, before = iterates.points[iterates.current], iterates.points[iterates.trial], iterates.gradient
        row = (self.newest + 1) % self.products.size
        s, r = self.moves[row], self.changes[row]
        for j in range(x.size):
            s[j], r[j] = trial[j] - x[j], gradient[j] - before[j]
        ss, sr, rr = self.secant_products(s, r)
        self.stale = True
        if sr > 1e-12 * self.spread * rr and rr > 0.0:
            self.products[row], self.newest = sr, row
            self.spread, has_room = sr / rr, self.count + 1 < self.products.size
            if self.bold:
                self.spread = math.sqrt(ss / rr) if has_room else math.sqrt(self.spread) * math.sqrt(math.sqrt(ss / rr))
            self.count += has_room
        else:  # f is straight or concave this way, so the old metric only holds the steps back
            self.count = 0
            self.spread *= 2.0 if sr < 0.0 else 1.0

    @kernel
    def forget(self, iterates: Iterates) -> None:
        self.count, self.stale = 0, True

    # `lbfgs` refuses the step rules that ask for these.
    @kernel
    def measure_secant(self, iterates: Iterates, before: Vector, after: Vector, search: Search) -> None:
        pass

    @kernel
    def subgradient_square(self, iterates: Iterates, gradient: Vector, length: float) -> float:
        return 0.0


@kernel
def _add_and_dot(q: Vector, weight: float, v: Vector, other: Vector) -> float:
    """q += weight * v, and then q.other."""
    total = 0.0
    for j in range(q.size):
        q[j] += weight * v[j]
        total += q[j] * other[j]
    return total
