"""The gradient loop on a copy of only the columns whose coefficients may move.

They are chosen at certificates, which have the whole gradient and follow the iteration count, so runs repeat exactly.
"""

import math

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.descent.geometry import Geometry, Iterates
from proxframe.engine.descent.run import DescentRun
from proxframe.engine.history import Log
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.parts import Parts
from proxframe.engine.pass_costs import pass_cost
from proxframe.engine.problem import Problem
from proxframe.matrix import Matrix, Sparse

_NARROWING_PAYS = 10_000  # nanoseconds a pass
_LARGEST_SHARE = 0.5  # of the matrix that is copied: one copy may be held while the next is made
_SAMPLED_ENTRIES = 4096
_WORK = slice(2, 4)  # the log's passes and evaluations


def can_narrow(problem: Problem) -> bool:
    model = problem.model
    plain = isinstance(model, LinearModel) and model.shape[1] == 1 and not model.sample.matrix.mapped
    return plain and pass_cost(model.sample) > _NARROWING_PAYS


class NarrowingRun(DescentRun):
    """A subclass says which coordinates are wanted, and keeps its geometry in step."""

    narrows = True
    places: Indices | None = None  # of the loop's coordinates, if it has only some
    resting = 0.0  # what the others are
    _certifier: Certifier | None = None  # if it has just judged x

    def __init__(self, problem: Problem, parts: Parts, geometry: Geometry, iterates: Iterates, seed: int) -> None:
        super().__init__(problem, parts, geometry, iterates, seed)
        self.problem, self.part = problem, problem.model  # on the loop's columns

    def wanted(self, certifier: Certifier) -> NDArray:
        """A mask of the coordinates to keep, beside those that the certifier's own step would take from zero."""
        raise NotImplementedError

    def move_geometry(self, places: Indices | None) -> None:
        """From the present `self.places` to these."""
        raise NotImplementedError

    @property
    def x(self) -> Vector:
        return self.widened(super().x, self.resting)

    def widened(self, own: NDArray, rest: float = 0.0) -> NDArray:
        if self.places is None:
            return own
        whole = np.full((*own.shape[:-1], self.problem.null.size), rest)
        whole[..., self.places] = own
        return whole

    def assess(self, certifier: Certifier) -> Assessment:
        self._certifier = certifier
        return super().assess(certifier)

    def advance(self, iterations: int, log: Log) -> bool:
        certifier, self._certifier = self._certifier, None
        if certifier:
            self.adapt(certifier)
        if self.places is None:
            return super().advance(iterations, log)
        model, whole = self.problem.model, self.problem.objective
        try:
            able = super().advance(iterations, log)
        finally:  # the loop has counted from zero, and on its own columns
            share, counts = self.part.sample.matrix.entries / model.sample.matrix.entries, log.rows[: log.count, _WORK]
            counts[:] = counts * (share, 1) + (whole.passes, whole.evaluations)
            model.objective.take_counts(self.part.objective, model.share_of(self.part))
        if not able and math.isfinite(self.loop.search.objective):  # those left out may be what holds it back
            self.narrows, self.loop.failures, able = False, 0, True
            self._move_to(None)
        return able

    def adapt(self, certifier: Certifier) -> None:
        """Choose again if a coordinate that was left out should move, or if half of the others can go."""
        if not self.narrows:
            return
        size, moving = self.problem.penalty.size, certifier.stepped != 0
        wanted = self.wanted(certifier) | moving
        wanted[size:] = True
        overdue = self.places is not None and np.count_nonzero(moving) > np.count_nonzero(moving[self.places])
        if not (overdue or 2 * np.count_nonzero(wanted) < self.loop.iterates.gradient.size):
            return
        if wanted[:size].any() and _share_of_entries(self.problem.model.sample.matrix, wanted[:size]) < _LARGEST_SHARE:
            self._move_to(wanted.nonzero()[0])
        elif overdue:
            self._move_to(None)

    def _move_to(self, places: Indices | None) -> None:
        loop, iterates, geometry, model = self.loop, self.loop.iterates, self.loop.geometry, self.problem.model
        points = self.widened(iterates.points, self.resting)
        self.move_geometry(places)
        iterates.points, self.places = points if places is None else points.take(places, axis=1), places
        buffers = np.zeros((4, iterates.points.shape[1]))
        iterates.gradient, loop.trial_gradient, loop.previous_gradient, loop.gradient_change = buffers
        geometry.size = iterates.gradient.size - model.intercept
        self.part = model if places is None else model.restricted(places[: geometry.size])
        loop.objective, loop.gradient_gamma = self.part.objective, math.nan  # the next step takes its gradient afresh
        if loop.needs_secant or loop.quadratic or self.resting:
            self._evaluate_at(iterates.previous, loop.gradient_change)
            loop.smooth_at_x = self._evaluate_at(iterates.current, loop.previous_gradient)
            np.subtract(loop.previous_gradient, loop.gradient_change, out=loop.gradient_change)

    def _evaluate_at(self, row: int, gradient: Vector) -> float:
        loop, x = self.loop, self.loop.iterates.points[row]
        return loop.objective.gradient(x, row, gradient) + loop.geometry.smooth_terms(x, x, 0.0, gradient)


def _share_of_entries(matrix: Matrix, columns: NDArray) -> float:
    """Roughly, in the columns of a mask."""
    if not isinstance(matrix, Sparse):
        return float(columns.mean())
    sampled = np.linspace(0, matrix.entries - 1, _SAMPLED_ENTRIES).astype(np.int64)
    owners = matrix.positions[sampled] if matrix.by_rows else matrix.starts.searchsorted(sampled, "right") - 1
    return float(columns[owners].mean())
