"""The gradient loop on a linear model, under a mirror that lets the engine choose the metric.

Between slices, the metric is refitted to the curvature, and the loop is narrowed to the coordinates that may move.
Both happen at certificates, which have the whole gradient and follow the iteration count, so runs repeat exactly.
"""

import math

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.contracts import Mixing, QuadraticMirror
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.descent.geometry import Iterates
from proxframe.engine.descent.metric import REFIT_GROWTH, can_fit, first_metric, fitted_metric
from proxframe.engine.descent.run import DescentRun
from proxframe.engine.descent.scaled import EVERYWHERE, Scaled
from proxframe.engine.history import Log
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.costs import pass_cost
from proxframe.matrix import Matrix, Sparse

# A coordinate at zero is kept if it would move under a gradient this many times larger.
_REACH = 1.2
_NARROWING_PAYS = 10_000  # nanoseconds a pass
_LARGEST_SHARE = 0.5  # of the matrix that is copied: one copy may be held while the next is made
_SAMPLED_ENTRIES = 4096
_WORK = slice(2, 4)  # the log's passes and evaluations


def adapts(problem: Problem, parts: Parts) -> bool:
    """It takes a step rule that finds its own way in a new metric, and a prox that is cheap to take a few times."""
    step, prox = parts.step, problem.penalty.prox
    assert step
    return (
        can_fit(problem, parts.mirror)
        and prox.convex
        and (prox.separable or prox.block_separable)
        and step.searches
        and not (step.explicit_length or step.needs_slope or step.needs_subgradient)
        and not isinstance(parts.momentum, Mixing)
    )


class AdaptiveRun(DescentRun):
    _certifier: Certifier | None = None  # if it has just judged x
    _refit_at = 1

    def __init__(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> None:
        assert isinstance(parts.mirror, QuadraticMirror)
        self.problem, self.mirror, model, penalty = problem, parts.mirror, problem.model, problem.penalty
        self.metric = first_metric(problem, self.mirror, folded=False)
        self.geometry = Scaled.of(problem, self.metric, folded=False)
        super().__init__(problem, parts, self.geometry, Iterates.at(x), seed)
        self.places: Indices | None = None  # of the loop's coordinates, if it has only some
        self.part = model  # on their columns
        self.narrows = (
            penalty.separable
            and not penalty.prox.smooth
            and pass_cost(model.sample) > _NARROWING_PAYS
            and not model.sample.matrix.mapped
            and penalty.value(np.zeros(x.size)) == 0
        )

    @property
    def x(self) -> Vector:
        return self._widened(super().x)

    def assess(self, certifier: Certifier) -> Assessment:
        self._certifier = certifier
        return super().assess(certifier)

    def advance(self, iterations: int, log: Log) -> bool:
        certifier, self._certifier = self._certifier, None
        if certifier:
            if self.loop.steps >= self._refit_at and not self.problem.model.loss.quadratic:
                self._refit()
            if self.narrows:
                self._choose_places(certifier)
        if self.places is None:
            return super().advance(iterations, log)
        whole = self.problem.objective
        try:
            able = super().advance(iterations, log)
        finally:  # the loop has counted from zero, and on its own columns
            share = self.part.sample.matrix.entries / self.problem.model.sample.matrix.entries
            counts = log.rows[: log.count, _WORK]
            counts[:] = counts * (share, 1) + (whole.passes, whole.evaluations)
            self.problem.model.charge(self.part)
        if not able and math.isfinite(self.loop.search.objective):  # those left out may be what holds it back
            self.narrows, self.loop.failures, able = False, 0, True
            self._move_to(None)
        return able

    def _refit(self) -> None:
        loop, iterates = self.loop, self.loop.iterates
        self._refit_at = REFIT_GROWTH * loop.steps
        if metric := fitted_metric(self.problem, self.mirror, False, iterates.current):
            # The last move stays as long a step as it was.
            move = self._widened(iterates.points[iterates.current] - iterates.points[iterates.previous])
            before, after = self.metric.square(move), metric.square(move)
            if before > 0 and 0 < after / before < math.inf:
                loop.search.last *= after / before
                loop.search.ss *= after / before
                loop.search.rr *= before / after
            self.metric = metric
            self._set_metric()

    def _set_metric(self) -> None:
        scales, tilt = self.metric
        own = slice(None) if self.places is None else self.places
        self.geometry.scales, self.geometry.tilt = scales[own], tilt[own] if tilt.size else tilt

    def _choose_places(self, certifier: Certifier) -> None:
        """Keep the coordinates that are not at rest at zero, and those that may soon leave it."""
        penalty, iterates, places = self.problem.penalty, self.loop.iterates, self.places
        wanted = self._widened(iterates.points[iterates.previous]) != 0
        wanted |= (x := self.x) != 0
        wanted[penalty.size :] = True
        penalty.step(x, _REACH * certifier.gradient, 1.0, probe := np.empty(x.size))
        wanted |= probe != 0
        overdue = places is not None and np.count_nonzero(certifier.stepped) > np.count_nonzero(
            certifier.stepped[places]
        )
        if not (overdue or 2 * np.count_nonzero(wanted) < iterates.gradient.size):
            return
        features = wanted[: penalty.size]
        if features.any() and _share_of_entries(self.problem.model.sample.matrix, features) < _LARGEST_SHARE:
            self._move_to(wanted.nonzero()[0])
        elif overdue:
            self._move_to(None)

    def _move_to(self, places: Indices | None) -> None:
        loop, iterates, geometry, model = self.loop, self.loop.iterates, self.geometry, self.problem.model
        points, own = self._widened(iterates.points), slice(None) if places is None else places
        iterates.points, self.places = np.ascontiguousarray(points[:, own]), places
        iterates.gradient, loop.trial_gradient = np.empty((2, iterates.points.shape[1]))
        loop.previous_gradient, loop.gradient_change = np.zeros((2, iterates.points.shape[1]))
        geometry.size = iterates.gradient.size - model.intercept
        geometry.places = EVERYWHERE if places is None else places[: geometry.size]
        self.part = model if places is None else model.restricted(geometry.places)
        loop.objective = self.part.objective
        self._set_metric()
        loop.gradient_gamma = math.nan  # so the next step takes its gradient afresh
        if loop.needs_secant or loop.quadratic:
            for row, gradient in (
                (iterates.previous, loop.gradient_change),
                (iterates.current, loop.previous_gradient),
            ):
                loop.objective.gradient(x := iterates.points[row], row, gradient)
                geometry.smooth_terms(x, x, 0.0, gradient)
            np.subtract(loop.previous_gradient, loop.gradient_change, out=loop.gradient_change)

    def _widened(self, own: NDArray) -> NDArray:
        if self.places is None:
            return own
        whole = np.zeros((*own.shape[:-1], self.problem.null.size))
        whole[..., self.places] = own
        return whole


def _share_of_entries(matrix: Matrix, columns: NDArray) -> float:
    """Roughly, in the columns of a mask."""
    if not isinstance(matrix, Sparse):
        return float(columns.mean())
    sampled = np.linspace(0, matrix.entries - 1, _SAMPLED_ENTRIES).astype(np.int64)
    owners = matrix.positions[sampled] if matrix.by_rows else matrix.starts.searchsorted(sampled, "right") - 1
    return float(columns[owners].mean())
