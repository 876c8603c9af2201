"""Runs that adapt the gradient loop to a linear model as they go, where the step rule and the mirror leave room."""

import math

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.contracts import Mixing, QuadraticMirror
from proxframe.engine.certificates.certifier import Certifier
from proxframe.engine.descent.bregman import Bregman
from proxframe.engine.descent.geometry import Iterates
from proxframe.engine.descent.metric import REFIT_GROWTH, can_fit, first_metric, fitted_metric
from proxframe.engine.descent.narrowing import NarrowingRun, can_narrow
from proxframe.engine.descent.run import DescentRun, geometry_for
from proxframe.engine.descent.scaled import Scaled
from proxframe.engine.linked_prox import LinkedProx
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Problem

# A coordinate at zero is kept if it would move under a gradient this many times larger.
_REACH = 1.2
_NEGLIGIBLE = 1e-13  # of the mean entry


def descent_run(problem: Problem, parts: Parts, x: Vector, seed: int) -> DescentRun:
    step, prox, iterates = parts.step, problem.penalty.prox, Iterates.at(x)
    assert step
    # The rule must find its own way after a change.
    searches = step.searches and not (step.explicit_length or step.needs_slope or step.needs_subgradient)
    free = searches and not isinstance(parts.momentum, Mixing)
    # And the prox must be cheap to take a few times.
    if free and can_fit(problem, parts.mirror) and prox.convex and (prox.separable or prox.block_separable):
        return _FittedRun(problem, parts, iterates, seed)
    geometry = geometry_for(problem, parts, iterates)
    if free and isinstance(geometry, Bregman) and geometry.bregman.fades and problem.convex and can_narrow(problem):
        return _FadingRun(problem, parts, geometry, iterates, seed)
    return DescentRun(problem, parts, geometry, iterates, seed)


class _FittedRun(NarrowingRun):
    """Refits a quadratic mirror to the curvature, and leaves out the coordinates that the prox holds at zero."""

    _refit_at = 1

    def __init__(self, problem: Problem, parts: Parts, iterates: Iterates, seed: int) -> None:
        assert isinstance(parts.mirror, QuadraticMirror)
        self.mirror, self.metric = parts.mirror, first_metric(problem, parts.mirror, folded=False)
        self.geometry, penalty = Scaled.of(problem, self.metric, folded=False), problem.penalty
        super().__init__(problem, parts, self.geometry, iterates, seed)
        kinked = penalty.separable and not penalty.prox.smooth
        self.narrows = kinked and can_narrow(problem) and penalty.value(np.zeros(problem.null.size)) == 0

    def adapt(self, certifier: Certifier) -> None:
        if self.loop.steps >= self._refit_at and not self.problem.model.loss.quadratic:
            self._refit()
        super().adapt(certifier)

    def _refit(self) -> None:
        iterates, search = self.loop.iterates, self.loop.search
        self._refit_at = REFIT_GROWTH * self.loop.steps
        if metric := fitted_metric(self.problem, self.mirror, False, iterates.current):
            # The last move stays as long a step as it was.
            move = self.widened(iterates.points[iterates.current] - iterates.points[iterates.previous])
            before, after = self.metric.square(move), metric.square(move)
            if before > 0 and 0 < (ratio := after / before) < math.inf:
                search.last, search.ss, search.rr = search.last * ratio, search.ss * ratio, search.rr / ratio
            self.metric = metric
            self.move_geometry(self.places)

    def wanted(self, certifier: Certifier) -> NDArray:
        x, iterates = self.x, self.loop.iterates
        self.problem.penalty.step(x, _REACH * certifier.gradient, 1.0, probe := np.empty(x.size))
        return (probe != 0) | (x != 0) | (self.widened(iterates.points[iterates.previous]) != 0)

    def move_geometry(self, places: Indices | None) -> None:
        geometry, (scales, tilt), own = self.geometry, self.metric, slice(None) if places is None else places
        geometry.scales, geometry.tilt = scales[own], tilt[own] if tilt.size else tilt
        penalised = None if places is None else places[: places.size - self.problem.model.intercept]
        geometry.prox = LinkedProx.of(self.problem.penalty.prox, penalised)


class _FadingRun(NarrowingRun):
    """Leaves out the entries that have faded to rounding. Each keeps its place in the dual space, to come back from."""

    resting = 1e-140  # inside the mirror's domain

    def __init__(self, problem: Problem, parts: Parts, geometry: Bregman, iterates: Iterates, seed: int) -> None:
        super().__init__(problem, parts, geometry, iterates, seed)
        self.geometry, self.scales, self.leads, self.duals = geometry, geometry.scales, geometry.leads, geometry.duals

    def wanted(self, certifier: Certifier) -> NDArray:
        geometry, iterates = self.geometry, self.loop.iterates
        x, z = iterates.points[iterates.current], geometry.leads[geometry.lead]
        largest = np.maximum(np.maximum(x, z), iterates.points[iterates.previous])
        return self.widened(largest) > _NEGLIGIBLE * x[: geometry.size].sum() / self.problem.penalty.size

    def move_geometry(self, places: Indices | None) -> None:
        geometry, old, new = self.geometry, *(slice(None) if each is None else each for each in (self.places, places))
        self.leads[0, old], self.duals[0, old] = geometry.leads[geometry.lead], geometry.duals[geometry.lead]
        geometry.leads, geometry.duals = (np.ascontiguousarray(table[:, new]) for table in (self.leads, self.duals))
        geometry.scales, geometry.lead = self.scales[new], 0
