"""Setting up the residual form of a working set's model."""

import math

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.cycle import UNBUILT
from proxframe.engine.quadratic.residual_form import ResidualForm
from proxframe.engine.quadratic.selection import WorkingSet
from proxframe.engine.quadratic.subproblem import Subproblem

_OPEN_ACCURACY, _COVERED_ACCURACY = 1e-2, 1e-2


class ResidualSubproblem(Subproblem):
    """The intercepts are eliminated, so the cycle has none."""

    def __init__(self, problem: Problem, chosen: WorkingSet) -> None:
        super().__init__(problem, chosen)
        height, count = self.model.sample.matrix.n_rows, chosen.coordinates.size
        self.form = ResidualForm(
            columns=self.part.columns(),
            weights=UNBUILT,
            rows=chosen.positions,
            outputs=chosen.output_of,
            gains=self.part.gain[chosen.positions],
            means=np.empty(count),
            totals=np.full(self.outputs, math.inf),
            state=np.empty(self.outputs * (height + 1)),
            slopes=np.empty(count),
        )
        self.cycle = self._make_cycle(0)

    def accuracy(self, covered: bool) -> float:
        return _COVERED_ACCURACY if covered else _OPEN_ACCURACY

    def _build(self, floor: float) -> None:
        form = self.form
        form.weights = self.model.row_curvatures(floor)
        form.uniform = self.quadratic and form.weights.min() == form.weights.max()
        if self.lead:
            form.totals[:] = np.maximum(form.weights.sum(axis=1), self.least_bends[: self.lead])
        form.measure(diagonal := np.empty(form.means.size))
        self._set_bends(diagonal)

    def _block_bends(self, diagonal: Vector, starts: Indices) -> Vector:
        """The largest trace within one output."""
        block = np.arange(starts.size - 1).repeat(starts[1:] - starts[:-1])
        traces = np.bincount(block * self.outputs + self.form.outputs, diagonal, (starts.size - 1) * self.outputs)
        return traces.reshape(-1, self.outputs).max(axis=1)

    def minimise(self, values: Vector, slopes: Vector, accuracy: float, enough: float) -> Vector:
        form, lead = self.form, self.lead
        form.state.fill(0.0)
        if not lead:
            form.slopes[:] = slopes
            return self._descend(values, accuracy, enough)
        coupling = (form.means - self.part.centre[form.rows]) * form.gains
        form.slopes[:] = slopes[lead:] - coupling * slopes[form.outputs]
        own = self._descend(values[lead:], accuracy, enough)
        pulled = np.bincount(form.outputs, coupling * (own - values[lead:]), lead)
        return np.concatenate([values[:lead] - slopes[:lead] / form.totals - pulled, own])
