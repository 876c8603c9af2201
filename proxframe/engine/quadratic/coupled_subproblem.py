"""Setting up the coupled form of a working set's model."""

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.quadratic.coupled_form import CoupledForm, DenseCoupledForm
from proxframe.engine.quadratic.residual_subproblem import ResidualSubproblem
from proxframe.matrix import Dense
from proxframe.matrix.eigen import symmetric_eigen

_DAMPING = 1e-10  # of the intercepts, whose Hessian is singular if the loss is shift-invariant


class CoupledSubproblem(ResidualSubproblem):
    def _make_form(self) -> CoupledForm:
        matrix, count, outputs, lead = self.model.sample.matrix, self.chosen.coordinates.size, self.outputs, self.lead
        fields, height = self._coordinate_fields(), matrix.n_rows  # first, as a cluster refuses to give columns
        state = np.empty((outputs + 1) * height + lead)
        moved, shared, pulled = np.split(state, [outputs * height, (outputs + 1) * height])
        return (DenseCoupledForm if isinstance(matrix, Dense) else CoupledForm)(
            spreads=np.empty((outputs, height)),
            couplings=np.empty((outputs, height)),
            whitening=np.empty((outputs, lead)),
            whitened=np.empty((height, lead)),
            means=np.empty((count, lead)),
            state=state,
            moved=moved.reshape(outputs, height),
            shared=shared,
            pulled=pulled,
            **fields,
        )

    def _weigh_rows(self, floor: float) -> None:
        form, couplings = self.form, self.form.couplings
        self.model.write_couplings(couplings)
        np.multiply(couplings, couplings, out=form.spreads)
        form.spreads += self.model.row_curvatures(floor)
        if self.lead:
            totals = form.spreads.sum(axis=1) + self.least_bends[: self.lead]
            units = 1 / np.sqrt(totals)
            shares, axes = symmetric_eigen(couplings @ couplings.T * np.outer(units, units))
            form.whitening[:] = units[:, np.newaxis] * axes / np.sqrt(np.maximum(1 - shares, 0.0) + _DAMPING)
            np.matmul(couplings.T, form.whitening, out=form.whitened)

    def _pull_on_coordinates(self, slopes: Vector) -> Vector:
        return self.form.means @ (slopes @ self.form.whitening)

    def _intercepts_move(self, slopes: Vector, move: Vector) -> Vector:
        whitening = self.form.whitening
        return -whitening @ (slopes @ whitening + move @ self.form.means)
