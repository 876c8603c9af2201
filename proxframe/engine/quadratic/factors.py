"""Factorised Gram matrices, as preconditioners for H + diag(extra) on every coordinate.

They leave out whatever couples the loss's scores. Outputs that share one share the mean of their curvatures.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.objective import CURVATURES, DIRECTION, NOTHING
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.costs import rows_sampled
from proxframe.fusion import Team
from proxframe.matrix.cholesky import Cholesky

_LEAST = 1e-9  # of a coefficient's curvature in the data: its own counts as no less
_ROUGH = 1e-7  # times the root of its size: about the error in the eigenvalues of a matrix of single precision


class _KeptGram:
    """One table, with a Gram matrix below its diagonal and a factor above."""

    diagonal: Vector

    def __init__(self, size: int) -> None:
        self.size, self.factor = size, Cholesky.with_room(size)

    def fill(self, write: Callable[[Table], None], shift: float = 0.0) -> None:
        write(self.factor.upper)
        self.diagonal = self.factor.upper.diagonal()[: self.size] * (1 + shift)

    def factorise(self, roots: Vector, extra: Vector | float, team: Team) -> None:
        """The matrix times `roots` on both sides, plus diag(extra)."""
        self.factor.read_lower(roots)
        np.fill_diagonal(self.factor.upper, 0.0)
        self.factor.factorise(roots * self.diagonal * roots + extra, team)


class FeatureFactors:
    """Of the intercept and the features, for each output or for all. They are rough until that has failed."""

    precise = False

    def __init__(self, count: int) -> None:
        self.count, self._grams = count, list[_KeptGram]()

    def renewed(self, problem: Problem, extra: Vector, precise: bool) -> Callable[[Vector], Vector]:
        model, apart = problem.model, self.count > 1
        (features, outputs), lead = model.shape, int(model.intercept)
        size, self.precise = features + lead, self.precise or precise
        stale = precise or not (self._grams and model.loss.quadratic)
        grams = self._grams = self._grams or [_KeptGram(size) for _ in range(self.count)]
        weights = RowWeights() if self.precise else RowWeights(sample=rows_sampled(model.loss, features), rough=True)
        for c, gram in enumerate(grams):
            if stale:
                write = functools.partial(model.gram, weights, c if apart else None)
                gram.fill(write, weights.rough * _ROUGH * math.sqrt(size))
            gram.factorise(np.ones(size), np.roll(extra[c::outputs], lead), model.team)

        def apply(v: Vector) -> Vector:
            columns = np.roll(v.reshape(size, outputs), lead, 0).T.copy()
            for c, column in enumerate(columns):
                grams[c * apart].factor.solve(column)
            return np.roll(columns.T, -lead, 0).ravel()

        return _without_shifts(apply, problem, extra) if apart and model.loss.shift_invariant else apply


def _without_shifts(apply: Callable[[Vector], Vector], problem: Problem, extra: Vector) -> Callable[[Vector], Vector]:
    """f is flat where all of a feature's outputs move alike, which factors for each output would take to be stiff."""
    means = problem.coordinates.mean_over_outputs
    bends = means(np.maximum(extra, _LEAST * problem.curvatures))

    def projected(v: Vector) -> Vector:
        out = apply(v - (shared := means(v)))
        return out - means(out) + shared / bends

    return projected


class RowFactor:
    """For wide data. The intercepts stand apart.

    By Woodbury's identity, (Z'S^2 Z + D^-1)^-1 = D - D Z'S (I + S Z D Z'S)^-1 S Z D, which needs a factor only as
    large as the number of rows. The identity cancels digits, so single precision will not do.
    """

    precise = True
    _built: tuple[Vector, _KeptGram] | None = None  # D, and Z D Z'

    def renewed(self, problem: Problem, extra: Vector, precise: bool) -> Callable[[Vector], Vector]:
        model, size, outputs = problem.model, problem.penalty.size, problem.model.shape[1]
        gram, spreads, scale = self._gram(problem, 1 / np.maximum(extra, _LEAST * problem.curvatures)[:size:outputs])
        roots, spreads = np.sqrt(model.slots[CURVATURES].mean(axis=0)), (scale * spreads).repeat(outputs)
        gram.factorise(roots * math.sqrt(scale), 1.0, model.team)
        totals = model.curvature_totals().mean() + extra[size:] if model.intercept else NOTHING

        def apply(v: Vector) -> Vector:
            spread, out = np.zeros(v.size), np.empty(v.size)
            spread[:size] = spreads * v[:size]
            model.objective.multiply(spread, NOTHING)
            for scores in model.slots[DIRECTION]:
                scores *= roots
                gram.factor.solve(scores)
                scores *= roots
            model.objective.multiply(NOTHING, out)
            out[:size], out[size:] = spread[:size] - spreads * out[:size], v[size:] / totals
            return out

        return apply

    def _gram(self, problem: Problem, wanted: Vector) -> tuple[_KeptGram, Vector, float]:
        """With its D, and the multiple of that which is about the `wanted`. Another alpha only changes the multiple."""
        if self._built:
            spreads, gram = self._built
            ratios = wanted / spreads
            if ratios.max() < 1.5 * ratios.min():
                return gram, spreads, ratios.mean()
        else:
            gram = _KeptGram(problem.model.sample.matrix.n_rows)
        gram.fill(functools.partial(problem.model.row_gram, wanted))
        self._built = wanted, gram
        return gram, wanted, 1.0
