"""The proximal method of multipliers for a g that is not separable, on few enough features to factorise."""

import copy
import math
from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.envelope import Curvature, Envelope
from proxframe.engine.line_root import line_root
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.multipliers import Multipliers
from proxframe.engine.saddle.round_function import RowEnvelopes
from proxframe.maths import dot
from proxframe.matrix.convert import is_sparse

_TIGHTEST = 1e9  # beyond this, rounding in x swamps the slopes of the envelope
_VISIBLE_SHIFT = 1e11


class JointMultipliers(Multipliers):
    """The envelope of g keeps each block's coordinates together, so its vectors are in the order of `places`."""

    def __init__(self, problem: Problem, x: Vector) -> None:
        self.envelope = Envelope.of_all(problem.penalty)
        self.places, self.back = self.envelope.places, self.envelope.places.argsort()
        super().__init__(problem, x)

    def assess(self, certifier: Certifier) -> Assessment:
        """Without a gap the slopes are taken on trust, so the prox first confirms that they are g's, at x."""
        if self.coupling.duals.has_gap or self.problem.model.loss.smooth:
            return super().assess(certifier)
        probe, v, pull = copy.copy(self.envelope), self.x[self.places], self.ridges * self.x
        probe.duals = (self.latest.slopes - pull)[self.places]
        probe.length = max(probe.length, probe.norm(v) / (probe.norm(probe.scales * probe.duals) or math.inf))
        point, slopes = probe.touch(v)
        slack = abs(probe.penalty_at(v) - probe.penalty_at(point) - dot(slopes, v - point))
        self.latest = self.latest._replace(slopes=slopes[self.back] + pull)
        found = super().assess(certifier)
        return found._replace(certificate=found.certificate + slack / certifier.scale(found.objective))

    def _make_envelopes(self, **fields: Any) -> Any:
        return RowEnvelopes(**fields)

    def _expand_penalty(self) -> None:
        v = self.envelopes.x[self.places]
        self.points[self.places], self.slopes[self.places] = self.envelope.touch(v)
        rows, self.bends[self.places] = self.envelope.curvature(v)
        self.bent_rows = rows[:, self.back]

    def _weighted_rows(self) -> tuple[Any, Vector]:
        block, weights = super()._weighted_rows()
        weights = np.append(weights, np.ones(len(self.bent_rows)))
        if not is_sparse(block):
            return np.vstack([block, self.bent_rows]), weights
        from scipy import sparse

        return sparse.vstack([block, sparse.csr_array(self.bent_rows)], format="csr"), weights

    def slope_at(self, length: float) -> float:
        x, move = self.envelopes.x[self.places], self.envelopes.move[self.places]
        return self.envelopes.slope_without_penalty(length) + dot(move, self.envelope.touch(x + length * move)[1])

    def _search(self, first_slope: float) -> float:
        """No further than to where rounding would hide the prox's shift, and with it the slope of g."""
        envelope, envelopes = self.envelope, self.envelopes
        shift = envelope.length * envelope.norm(envelope.scales * self.slopes[self.places])
        share = min(1.0, _VISIBLE_SHIFT * shift / (envelope.norm(envelopes.move[self.places]) + 1e-300)) or 1.0
        envelopes.move[:] *= share
        envelopes.score_move[:] *= share
        return line_root(self, share * first_slope)

    def _penalty_progress(self) -> float:
        return self.envelope.travel(self.slopes[self.places])

    def _renew_penalty(self) -> None:
        v = self.envelopes.x[self.places]
        if not self.slopes.any():
            self.envelope.start(v, np.zeros(v.size))
        self.envelope.recentre(v, min(self.tightness, _TIGHTEST / self.easing))
        # Where g holds x at zero, its envelope need be no stiffer than the loss's.
        stiffest = self.envelopes.stiffness * (self.envelopes.metric * self.problem.penalty.scales).max()
        self.envelope.length = max(self.envelope.length, 1 / stiffest)

    def _penalty_bend(self, move: Vector) -> Vector:
        return Curvature(self.bent_rows, self.bends).times(move)
