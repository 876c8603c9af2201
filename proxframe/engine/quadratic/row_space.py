"""A preconditioner for wide data, from a Gram matrix of the rows.

By Woodbury's identity, (Z'S^2 Z + D^-1)^-1 = D - D Z'S (I + S Z D Z'S)^-1 S Z D, which needs a factor only as large
as the number of rows. The identity cancels digits, so conjugate gradients finish what it starts.
"""

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.engine.objective import CURVATURES, DIRECTION, NOTHING
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.preconditioner import Preconditioner
from proxframe.matrix.cholesky import Cholesky

_LEAST = 1e-9  # of a coefficient's curvature in the data: its own counts as no less


class RowSpace:
    """For outputs that share their rows' curvatures."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, problem.model
        self.factor = Cholesky.with_room(self.model.sample.matrix.n_rows)
        self._built: tuple[Vector, Table] | None = None

    def preconditioner(self, extra: Vector) -> Preconditioner:
        """For H + diag(extra) on every coordinate, after `Objective.fix_curvature`. The intercepts stand apart."""
        model, factor, size, outputs = self.model, self.factor, self.problem.penalty.size, self.model.shape[1]
        wanted = 1 / np.maximum(extra, _LEAST * self.problem.curvatures)[:size:outputs]
        (spreads, gram), roots = self._gram(wanted), np.sqrt(model.slots[CURVATURES, 0])
        rows, spreads = roots.size, spreads.repeat(outputs)
        factor.size, factor.upper[:rows, :rows] = 0, roots[:, np.newaxis] * gram * roots + np.eye(rows)
        factor.extend(rows)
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

        return Preconditioner(apply, False)

    def _gram(self, wanted: Vector) -> tuple[Vector, Table]:
        """About the `wanted` D, and Z D Z'. Another strength of the same penalty only scales the last."""
        if self._built:
            spreads, gram = self._built
            ratios = wanted / spreads
            if ratios.max() < 1.5 * ratios.min():
                return spreads * ratios.mean(), gram * ratios.mean()
        self._built = wanted, self.model.row_gram(wanted)
        return self._built
