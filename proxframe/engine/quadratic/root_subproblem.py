"""The model held as a square root of its Hessian, and minimised by the method of multipliers.

It costs a factorisation for each step, and so is kept for where cycling is slow. In return it needs nothing but the
prox, and neither the scales of the columns nor their correlations slow it down.
"""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.envelope import Envelope
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.objective import CURVATURES
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.gram_subproblem import GramSubproblem
from proxframe.engine.quadratic.rounds import Quadratic, Rounds
from proxframe.engine.quadratic.selection import WorkingSet
from proxframe.maths import dot
from proxframe.matrix.eigen import symmetric_eigen

_UNRESOLVED = 1e-10  # eigenvalues of a Gram matrix with a unit diagonal, in which rounding starts to show
_DAMPING = 1e-23  # of each coordinate's curvature
# Rounding in the slopes would send x far along a singular direction. This holds it to a sliver of x.
_STEADYING = 1e-13


class RootSubproblem(GramSubproblem):
    def __init__(self, problem: Problem, chosen: WorkingSet) -> None:
        super().__init__(problem, chosen, None)
        starts = np.arange(chosen.units.size + 1) if chosen.starts is None else chosen.starts
        self.envelope = Envelope(problem.penalty, self.places, starts + self.lead)
        self.ridges = problem.penalty.ridge * (self.places < problem.penalty.size)

    @property
    def approximation(self) -> Any:
        return self

    def accuracy(self, covered: bool) -> float:
        return 1e-12 if self.quadratic else 1e-4

    def _build(self, floor: float) -> None:
        self._fill(RowWeights(floor))
        self.minimiser.refresh()
        form = self.form
        hessian = form.gram[np.ix_(form.rows, form.rows)] * (form.bases[:, np.newaxis] == form.bases)
        self.sizes = sizes = np.sqrt(np.maximum(hessian.diagonal(), self.least_bends))
        values, vectors = symmetric_eigen(hessian / sizes / sizes[:, np.newaxis])
        self.model.slots[CURVATURES] = self.model.row_curvatures(floor)
        weak = (values < _UNRESOLVED) | (not self.model.loss.separable_rows)
        if weak.any():  # products through the data do not square its rounding
            directions = vectors[:, weak] / sizes[:, np.newaxis]
            values[weak], rotation = symmetric_eigen(self.hessian_products(directions.T) @ directions)
            vectors[:, weak] = vectors[:, weak] @ rotation
        self.root = (vectors * np.sqrt(np.maximum(values, 0.0))).T * sizes

    def _model(self, values: Vector, slopes: Vector) -> Quadratic:
        extra = self.ridges + _DAMPING * self.sizes**2
        return Quadratic(values, slopes + self.ridges * values, self.root, extra, self.model.team)

    def minimise(self, values: Vector, slopes: Vector, accuracy: float, enough: float) -> Vector:
        problem, sizes, base = self.problem, self.sizes, self.envelope.penalty_at(values)
        extent, span = dot(values * sizes, values * sizes), abs(problem.null_value) + abs(problem.origin_value)
        steadying = _STEADYING * math.sqrt(dot(slopes / sizes, slopes / sizes) / (extent + span + 1e-300)) * sizes**2
        best, gain, enough = values, 0.0, max(enough, 1e-21 * abs(base))
        for found in Rounds(self._model(values, slopes), self.envelope, enough, steadying, self.deadline):
            if base - found.value >= gain - 1e-14 * abs(base):
                best, gain = found.point, max(gain, base - found.value)
            # A model that promises far more than there is to gain has no minimum worth finding.
            if found.miss <= max(accuracy * gain, 2 * enough, 1e-30 * extent) or gain > 1e3 * span:
                break
        # Where the rounds find nothing, cycling at least takes the point to where the certificate's solve is tried.
        return super().minimise(values, slopes, accuracy, enough) if best is values else best

    def decrement(self, values: Vector, slopes: Vector, target: float) -> tuple[float, Vector]:
        """A bound of about `target` or less on how far the model can fall, and the move that it takes, if any."""
        base, last_bound = self.envelope.penalty_at(values), -math.inf
        for found in Rounds(self._model(values, slopes), self.envelope, 0.01 * target, 0 * values, self.deadline):
            if abs(base - found.bound) <= target and abs(base - found.value) <= target:
                return max(base - found.bound, 0.0), found.point - values
            if base - found.value > target:
                break
            # The point of a loose envelope can be far out on large columns. A second round then confirms the bound.
            if abs(base - found.bound) <= target and abs(base - last_bound) <= target:
                return max(base - min(found.bound, last_bound), 0.0), np.zeros(values.size)
            last_bound = found.bound
        return math.inf, np.zeros(values.size)
