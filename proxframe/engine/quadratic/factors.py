"""Preconditioners for H + diag(extra) on every coordinate, for outputs that share their rows' curvatures.

Each keeps a Gram matrix below the diagonal of one table, and its factor above.
"""

import math
from collections.abc import Callable

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.objective import CURVATURES, DIRECTION, NOTHING
from proxframe.engine.problem import Problem
from proxframe.fusion import Team
from proxframe.matrix.cholesky import Cholesky

_LEAST = 1e-9  # of a coefficient's curvature in the data: its own counts as no less
_ROUGH = 1e-7  # times the root of its size: about the error in the eigenvalues of a matrix of single precision


class _Factor:
    precise = True
    passes: float  # about what it costs to apply
    _cholesky: Cholesky | None = None
    _diagonal: Vector

    def _table(self, size: int) -> Cholesky:
        self._cholesky = self._cholesky or Cholesky.with_room(size)
        return self._cholesky

    def _factorise(self, roots: Vector, extra: Vector | float, team: Team) -> Cholesky:
        """Of the Gram matrix times `roots` on both sides, plus diag(extra)."""
        factor, places = self._table(roots.size), np.arange(roots.size)
        factor.read_lower(roots)
        factor.upper[places, places] = roots * self._diagonal * roots + extra
        factor.factorise(roots.size, team)
        return factor


class FeatureFactor(_Factor):
    """From the Gram matrix of the intercept and the features, in single precision until that has failed."""

    precise = False
    passes = 0.5

    def renewed(self, problem: Problem, extra: Vector, precise: bool) -> Callable[[Vector], Vector]:
        model = problem.model
        (features, outputs), lead = model.shape, int(model.intercept)
        size, self.precise = features + lead, self.precise or precise
        if precise or not (self._cholesky and model.loss.quadratic):
            model.gram(RowWeights(rough=not self.precise), 0, table := self._table(size).upper)
            self._diagonal = table.diagonal()[:size] * (1 if self.precise else 1 + _ROUGH * math.sqrt(size))
        factor = self._factorise(np.ones(size), np.roll(extra[::outputs], lead), model.team)

        def apply(v: Vector) -> Vector:
            columns = np.roll(v.reshape(size, outputs), lead, 0).T.copy()
            for column in columns:
                factor.solve(column)
            return np.roll(columns.T, -lead, 0).ravel()

        return apply


class RowFactor(_Factor):
    """For wide data. The intercepts stand apart.

    By Woodbury's identity, (Z'S^2 Z + D^-1)^-1 = D - D Z'S (I + S Z D Z'S)^-1 S Z D, which needs a factor only as
    large as the number of rows. The identity cancels digits, so single precision will not do.
    """

    passes = 2.0
    _spreads: Vector | None = None  # the D in the Gram matrix

    def renewed(self, problem: Problem, extra: Vector, precise: bool) -> Callable[[Vector], Vector]:
        model, size, outputs = problem.model, problem.penalty.size, problem.model.shape[1]
        wanted = 1 / np.maximum(extra, _LEAST * problem.curvatures)[:size:outputs]
        roots, ratios = np.sqrt(model.slots[CURVATURES, 0]), None if self._spreads is None else wanted / self._spreads
        if ratios is None or ratios.max() > 1.5 * ratios.min():  # another strength of the penalty only scales D
            model.row_gram(wanted, table := self._table(roots.size).upper)
            self._spreads, self._diagonal, ratios = wanted, table.diagonal()[: roots.size].copy(), np.ones(1)
        assert self._spreads is not None
        spreads = (self._spreads * ratios.mean()).repeat(outputs)
        factor = self._factorise(roots * math.sqrt(ratios.mean()), 1.0, model.team)
        totals = model.curvature_totals() + extra[size:] if model.intercept else NOTHING

        def apply(v: Vector) -> Vector:
            spread, out = np.zeros(v.size), np.empty(v.size)
            spread[:size] = spreads * v[:size]
            model.objective.multiply(spread, NOTHING)
            for scores in model.slots[DIRECTION]:
                scores *= roots
                factor.solve(scores)
                scores *= roots
            model.objective.multiply(NOTHING, out)
            out[:size], out[size:] = spread[:size] - spreads * out[:size], v[size:] / totals
            return out

        return apply
