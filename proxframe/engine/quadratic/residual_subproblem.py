"""Setting up the residual form of a working set's model."""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.residual_form import ResidualForm, WeighedForm
from proxframe.engine.quadratic.selection import WorkingSet
from proxframe.engine.quadratic.subproblem import CycledSubproblem
from proxframe.fusion import Link

_ACCURACY = 1e-2


class ResidualSubproblem(CycledSubproblem):
    """The intercepts are eliminated, so the cycle has none."""

    def __init__(self, problem: Problem, chosen: WorkingSet) -> None:
        super().__init__(problem, chosen)
        height, count = self.model.sample.matrix.n_rows, chosen.coordinates.size
        kind: Any = ResidualForm
        columns, own = self.part.columns(), {}
        if self.outputs == 1 and not self.model.sample.matrix.mapped:
            units = np.sqrt(problem.bend * self.part.squares[chosen.positions])
            kind, own = WeighedForm, {"weighed": columns.with_values(np.float32), "units": units + (units == 0)}
        self.form = kind(
            columns=columns,
            roots=np.empty((self.outputs, height)),
            rows=chosen.positions,
            outputs=chosen.output_of,
            gains=self.part.gain[chosen.positions],
            means=np.empty(count),
            diagonal=np.empty(count),
            parts=self.model.team.size,
            totals=np.full(self.outputs, math.inf),
            state=np.empty(self.outputs * (height + 1)),
            slopes=np.empty(count),
            **own,
        )
        self._make_minimiser(0, None, extrapolates=True)

    def accuracy(self, covered: bool) -> float:
        return _ACCURACY

    def _update_cost(self) -> float:
        matrix = self.part.sample.matrix
        return 15 + 2 * matrix.entry_cost * matrix.entries / matrix.n_columns

    def _build(self, floor: float) -> None:
        form = self.form
        np.sqrt(np.maximum(curvatures := self.model.row_curvatures(floor), 0.0, out=form.roots), out=form.roots)
        if self.lead:
            form.totals[:] = np.maximum(curvatures.sum(axis=1), self.least_bends[: self.lead])
        self.model.team.run(Link(form.measure), form.parts)
        self.minimiser.refresh()

    def minimise(self, values: Vector, slopes: Vector, accuracy: float, enough: float) -> Vector:
        form, lead = self.form, self.lead
        if not lead:
            return super().minimise(values, slopes, accuracy, enough)
        coupling = form.means - self.part.centre[form.rows] * form.gains
        own = super().minimise(values[lead:], slopes[lead:] - coupling * slopes[form.outputs], accuracy, enough)
        pulled = np.bincount(form.outputs, coupling * (own - values[lead:]), lead)
        return np.concatenate([values[:lead] - slopes[:lead] / form.totals - pulled, own])
