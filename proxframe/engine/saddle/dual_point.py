"""Certificates from a dual point that a method supplies, as a non-smooth loss needs."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Table, Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.objective import CHECKED, DIRECTION, NOTHING
from proxframe.engine.penalty import FlatGroups
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.design import Design
from proxframe.maths import dot
from proxframe.matrix.normal_equations import NormalEquations

# An entry of X'u this small, beside the sizes of its column and of u, is rounding.
_ROUNDING = 1e-14


def assess_with_dual(certifier: Certifier, x: Vector, u: Table) -> Assessment:
    """The duality gap between x and u, which is outputs by rows and tends to the weighted losses' derivatives."""
    return DualPoints(certifier.problem).assess(certifier, x, u)


class _Singles:
    """As `FlatGroups`, with a group for each of the `released` coordinates."""

    def __init__(self, released: NDArray) -> None:
        self.places = np.flatnonzero(released)

    def sums(self, v: Vector) -> Vector:
        return v[self.places]

    def columns(self, rows: Any) -> Any:
        return rows[:, self.places]


class DualPoints:
    """Makes a method's dual points feasible, so that each bounds the optimum from below."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model, penalty = problem, problem.model, problem.penalty
        convex = problem.convex and penalty.prox.convex
        self.groups = penalty.flat_groups
        self.unbounded = (penalty.unbounded() > 0) & (self.groups is None)
        # `_solve_away` can deal with flat groups, and with the single coordinates that a separable g lets run off.
        usable = penalty.ridge > 0 or (penalty.prox.has_conjugate and (penalty.separable or not self.unbounded.any()))
        self.has_gap = convex and self.model.loss.has_conjugate and (usable or self.groups is not None)

    def transposed(self, u: NDArray, squared: bool = False) -> Vector:
        """X'u, with u left in the DIRECTION slot."""
        self.model.slots[DIRECTION] = u
        out = np.empty(self.model.size)
        self.problem.objective.multiply(NOTHING, out, squared)
        return out

    @functools.cached_property
    def column_sizes(self) -> Vector:
        """The root mean square of each coordinate's column, before centring."""
        model = self.model
        squares = self.transposed(model.sample.labels.weights, squared=True)
        features = squares[: self.problem.penalty.size].reshape(model.shape).T
        features[:] = (features + model.centre * model.gain) * model.gain
        return np.sqrt(np.abs(squares))

    @functools.cached_property
    def design(self) -> Design:
        return Design(self.model)

    @functools.cached_property
    def limits(self) -> Table:
        """The least and the greatest u in the conjugate's domain: the weighted slopes far out on either side."""
        model, ends = self.model, np.empty((2, *self.model.slots[DIRECTION].shape))
        for end, far in zip(ends, (-1e150, 1e150), strict=True):
            model.loss.block_gradient(model.sample.labels, np.full(end.shape, far), end, 0, end.shape[1])
        return ends

    def inside(self, u: Table) -> Table:
        return u if self.model.loss.smooth else np.clip(u, *self.limits)

    def assess(self, certifier: Certifier, x: Vector, u: Table, slopes: Vector | None = None) -> Assessment:
        """`slopes`, if known, is the subgradient of the penalty that -X'u tends to."""
        problem, size = self.problem, self.problem.penalty.size
        value, penalty = problem.objective.value(x, CHECKED), problem.penalty.value(x)
        if precise := certifier.needs_precision(x, value + penalty):
            value = certifier.rounding.precise_value(x, CHECKED)
        objective = value + penalty
        if self.has_gap:
            u, released = self.inside(u), np.zeros(x.size, bool)
            gradient = self.transposed(_balanced(u) if problem.coordinates.intercept else u)
            released[size:] = True
            feasible: Vector | None = gradient
            if self.groups or self.unbounded.any():
                released[:size] = self.unbounded & self._moves(x, gradient)
                allowed = max(certifier.tol, 1e-6) * certifier.scale(objective)
                feasible = self._solve_away(gradient, self.groups or _Singles(released), value, allowed)
            if feasible is not None:
                self._raise_bound(certifier, x, feasible, released, slopes)
        gap = certifier.relative_gap(objective)
        return Assessment(objective, gap, "gap" if gap < math.inf else "stationarity", precise=precise)

    def _raise_bound(
        self, certifier: Certifier, x: Vector, gradient: Vector, released: NDArray, slopes: Vector | None
    ) -> None:
        """Where X'u differs from its target by rounding alone, take the target and charge the difference at x."""
        problem, target = self.problem, gradient.copy()
        if slopes is not None:
            # A weak penalty on a large column has a dual ball that is hardly wider than this rounding.
            target = np.where(self.is_rounding(gradient + slopes), -slopes, gradient)
            target[: problem.penalty.size][self.unbounded] = gradient[: problem.penalty.size][self.unbounded]
        target[released] = 0.0
        scale, conjugate = problem.penalty.dual(x, target, np.zeros(problem.penalty.size))
        bound = scale * (self._pairing() - dot(target, x)) - problem.objective.conjugate(DIRECTION, scale) - conjugate
        certifier.offer(bound)

    def _pairing(self) -> float:
        """x.X'u, for the u in the DIRECTION slot, from the scores of x in the CHECKED slot."""
        slots, offset = self.model.slots, self.model.sample.offset
        return dot(slots[DIRECTION].ravel(), (slots[CHECKED] if offset is None else slots[CHECKED] - offset).ravel())

    def _moves(self, x: Vector, gradient: Vector) -> NDArray:
        """False for each penalised coordinate that the gradient presses against a bound."""
        penalty = self.problem.penalty
        moved = x - np.sign(gradient) * (np.abs(x) + 1.0)
        penalty.shrink(moved)
        return (moved != x)[: penalty.size]

    def is_rounding(self, residual: Vector) -> NDArray:
        """Of X'u, for the u in the DIRECTION slot."""
        return np.abs(residual) <= self._rounding()

    def _rounding(self) -> Vector:
        u, weights = self.model.slots[DIRECTION].copy(), self.model.sample.labels.weights
        sizes = self.column_sizes
        self.model.slots[DIRECTION] = u
        return _ROUNDING * sizes * math.sqrt((u * u / (weights + 1e-300)).sum())

    def _solve_away(self, gradient: Vector, free: FlatGroups | _Singles, value: float, allowed: float) -> Vector | None:
        """Move u until X'u is zero along the `free` directions. Returns X'u, or None if that fails.

        Each row moves in proportion to its room within the conjugate's domain. The solve is tried only once u and
        the scores in the CHECKED slot, where f is `value`, nearly meet Fenchel's equality.
        """
        if self._vanishes(gradient, free):
            return gradient
        model, u = self.model, self.model.slots[DIRECTION].copy()
        slack = value + self.problem.objective.conjugate(DIRECTION, 1.0) - self._pairing()
        if len(u) > 1 or not slack <= allowed:
            return None
        room = np.fmin(np.fmin(u - self.limits[0], self.limits[1] - u), np.abs(u).max())[0]
        rows = np.flatnonzero(room > 1e-9 * room.max())
        block, sizes = free.columns(self.design.rows(rows)), free.sums(self.column_sizes)
        system = NormalEquations(block, room[rows], 1e-20 * room.sum() * sizes**2 + 1e-300, model.team)
        for _ in range(4 if rows.size else 0):
            u[0, rows] -= system.weighted_image(system.solve(free.sums(self.design.uncentred(gradient)), 1e-8))
            u = self.inside(u)
            gradient = self.transposed(u)
            if self._vanishes(gradient, free):
                return gradient
        return None

    def _vanishes(self, gradient: Vector, free: FlatGroups | _Singles) -> bool:
        return bool((np.abs(free.sums(gradient)) <= free.sums(self._rounding())).all())


def _balanced(u: Table) -> Table:
    """Shrink the heavier sign until each output sums to zero. Moving towards 0 stays in the conjugate's domain."""
    positive, negative = np.maximum(u, 0), np.maximum(-u, 0)
    up, down = positive.sum(axis=1, keepdims=True), negative.sum(axis=1, keepdims=True)
    lighter = np.minimum(up, down)
    return positive * (lighter / np.maximum(up, 1e-300)) - negative * (lighter / np.maximum(down, 1e-300))
