"""Losses of a whole row of k scores. x is then features by k."""

import math

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.contracts.loss import Labels, Loss, Target, unweigh
from proxframe.fusion import kernel


@kernel(inline=True)
def _gather(table: Table, i: int, out: Vector) -> None:
    for c in range(out.size):
        out[c] = table[c, i]


@kernel
def difference_step(z: Vector, v: Vector) -> float:
    """A length along v at which a central difference of the gradient at z keeps about ten digits."""
    largest, longest = 1.0, 1e-300
    for i in range(z.size):
        largest, longest = max(largest, abs(z[i])), max(longest, abs(v[i]))
    return 1e-6 * largest / longest


class RowLoss(Loss):
    """loss(z, y) for a row's k scores and k targets. `row_value` and `row_gradient` are enough to solve.

    The block kernels are derived a row at a time. A plugin may write them itself, to vectorise across rows.
    """

    required_kernels = ("row_value", "row_gradient")
    target: Target = "classes"
    diagonal_hessian = False

    def row_value(self, z: Vector, y: Vector) -> float:
        raise NotImplementedError

    def row_gradient(self, z: Vector, y: Vector, out: Vector) -> None:
        """Write the gradient with respect to z."""
        raise NotImplementedError

    @kernel(allocates=True)
    def row_hessian_product(self, z: Vector, y: Vector, v: Vector) -> None:
        """Optional: multiply v, in place, by the Hessian at z. The stand-in takes a central difference."""
        length, behind = difference_step(z, v), np.empty(z.size)
        self.row_gradient(z - length * v, y, behind)
        self.row_gradient(z + length * v, y, v)
        for c in range(v.size):
            v[c] = (v[c] - behind[c]) / (2.0 * length)

    @kernel
    def row_conjugate(self, u: Vector, y: Vector) -> float:
        """Optional: sup_z u.z - row_value(z, y), infinite outside its domain. It unlocks the duality gap."""
        return math.inf

    @kernel
    def block_coupling(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> None:
        """Optional, where a row's Hessian is a diagonal less v v': write v times the root of the row's weight."""

    @property
    def has_conjugate(self) -> bool:
        return self.provides("row_conjugate") or self.provides("block_conjugate")

    @kernel(allocates=True)
    def block_value(self, labels: Labels, z: Table, start: int, stop: int) -> float:
        total, scores, targets = 0.0, np.empty(z.shape[0]), np.empty(z.shape[0])
        for i in range(start, stop):
            if labels.weights[i] > 0.0:
                _gather(z, i, scores)
                _gather(labels.targets, i, targets)
                total += labels.weights[i] * self.row_value(scores, targets)
        return total

    @kernel(allocates=True)
    def block_gradient(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> float:
        total, scores, targets, slopes = 0.0, np.empty(z.shape[0]), np.empty(z.shape[0]), np.empty(z.shape[0])
        for i in range(start, stop):
            weight = labels.weights[i]
            if weight > 0.0:
                _gather(z, i, scores)
                _gather(labels.targets, i, targets)
                total += weight * self.row_value(scores, targets)
                self.row_gradient(scores, targets, slopes)
            for c in range(slopes.size):
                out[c, i] = weight * slopes[c] if weight > 0.0 else 0.0
        return total

    @kernel(allocates=True)
    def block_curvature(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> None:
        scores, targets, unit = np.empty(z.shape[0]), np.empty(z.shape[0]), np.empty(z.shape[0])
        for i in range(start, stop):
            _gather(z, i, scores)
            _gather(labels.targets, i, targets)
            for c in range(unit.size):
                for other in range(unit.size):
                    unit[other] = other == c
                self.row_hessian_product(scores, targets, unit)
                out[c, i] = labels.weights[i] * unit[c] if labels.weights[i] > 0.0 and unit[c] > 0.0 else 0.0

    @kernel(allocates=True)
    def block_hessian_product(self, labels: Labels, z: Table, diagonal: Table, v: Table, start: int, stop: int) -> None:
        scores, targets, product = np.empty(z.shape[0]), np.empty(z.shape[0]), np.empty(z.shape[0])
        for i in range(start, stop):
            _gather(z, i, scores)
            _gather(labels.targets, i, targets)
            _gather(v, i, product)
            self.row_hessian_product(scores, targets, product)
            for c in range(product.size):
                v[c, i] = labels.weights[i] * product[c] if labels.weights[i] > 0.0 else 0.0

    @kernel(allocates=True)
    def block_conjugate(self, labels: Labels, u: Table, scale: float, start: int, stop: int) -> float:
        total, duals, targets = 0.0, np.empty(u.shape[0]), np.empty(u.shape[0])
        for i in range(start, stop):
            if labels.weights[i] > 0.0:
                _gather(labels.targets, i, targets)
                for c in range(duals.size):
                    duals[c] = scale * unweigh(u[c, i], labels.weights[i])
                total += labels.weights[i] * self.row_conjugate(duals, targets)
        return total
