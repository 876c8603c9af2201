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
from proxframe.matrix import Sparse

_ACCURACY = 1e-2


class ResidualSubproblem(CycledSubproblem):
    """The intercepts are eliminated, so the cycle has none. The form's columns are not centred."""

    def __init__(self, problem: Problem, chosen: WorkingSet) -> None:
        super().__init__(problem, chosen)
        self.form = self._make_form()
        self._make_minimiser(0)
        if self.outputs > 1 and chosen.starts is None and isinstance(self.model.sample.matrix, Sparse):
            self.minimiser.go_by_outputs(chosen.output_of, self.outputs)  # an output's rows then stay in cache

    def _coordinate_fields(self) -> dict[str, Any]:
        chosen, (diagonal, slopes) = self.chosen, np.empty((2, self.chosen.coordinates.size))
        fields = {"columns": self.part.columns(), "rows": chosen.positions, "outputs": chosen.output_of}
        own = {"gains": self.part.gain[chosen.positions], "diagonal": diagonal, "slopes": slopes}
        return fields | own | {"parts": self.model.team.size}

    def _make_form(self) -> Any:
        matrix, fields = self.model.sample.matrix, self._coordinate_fields()
        kind: Any = ResidualForm
        if self.outputs == 1 and not matrix.mapped:
            units, kind = np.sqrt(self.problem.bend * self.part.squares[self.chosen.positions]), WeighedForm
            fields.update(weighed=fields["columns"].with_values(np.float32), units=units + (units == 0))
        return kind(
            roots=np.empty((self.outputs, matrix.n_rows)),
            means=np.empty(self.chosen.coordinates.size),
            totals=np.full(self.outputs, math.inf),
            state=np.empty(self.outputs * (matrix.n_rows + 1)),
            **fields,
        )

    def accuracy(self, covered: bool) -> float:
        return _ACCURACY

    def _update_cost(self) -> float:
        matrix = self.part.sample.matrix
        return 15 + 2 * matrix.entry_cost * matrix.entries / matrix.n_columns

    def _build(self, floor: float) -> None:
        self._weigh_rows(floor)
        self.model.team.run(Link(self.form.measure), self.form.parts)
        self.minimiser.refresh()

    def _weigh_rows(self, floor: float) -> None:
        form = self.form
        np.sqrt(np.maximum(curvatures := self.model.row_curvatures(floor), 0.0, out=form.roots), out=form.roots)
        if self.lead:
            form.totals[:] = np.maximum(curvatures.sum(axis=1), self.least_bends[: self.lead])
        elif self.model.has_level:  # the loss is flat along a shift, which its diagonal curvatures would not show
            form.totals[:] = curvatures.sum(axis=1) + 1e-300

    def minimise(self, values: Vector, slopes: Vector, accuracy: float, enough: float) -> Vector:
        form, lead = self.form, self.lead
        if not lead:
            return super().minimise(values, slopes, accuracy, enough)
        centres, first = self.part.centre[form.rows] * form.gains, slopes[:lead]
        freed = slopes[lead:] + (centres * first[form.outputs] - self._pull_on_coordinates(first))
        own = super().minimise(values[lead:], freed, accuracy, enough)
        move = own - values[lead:]
        shifts = np.bincount(form.outputs, centres * move, lead) + self._intercepts_move(first, move)
        return np.concatenate([values[:lead] + shifts, own])

    def _pull_on_coordinates(self, slopes: Vector) -> Vector:
        """What the coordinates' slopes lose once the intercepts, which have these `slopes`, are at their best."""
        return self.form.means * slopes[self.form.outputs]

    def _intercepts_move(self, slopes: Vector, move: Vector) -> Vector:
        """To their best, after this `move` of the coordinates."""
        form = self.form
        return -slopes / form.totals - np.bincount(form.outputs, form.means * move, self.lead)
