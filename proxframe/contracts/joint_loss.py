"""Losses of all rows at once, in which one row's term depends on the scores of others."""

import math

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.contracts.loss import Labels, Loss
from proxframe.contracts.row_loss import difference_step
from proxframe.fusion import kernel


class JointLoss(Loss):
    """f(z) for the vector z of every row's score. `joint_value` and `joint_gradient` are enough to solve.

    The plugin applies `labels.weights` itself. What it can work out from the labels alone belongs in `bind`.
    """

    required_kernels = ("joint_value", "joint_gradient")
    diagonal_hessian = False
    separable_rows = False

    def joint_value(self, z: Vector, labels: Labels) -> float:
        raise NotImplementedError

    def joint_gradient(self, z: Vector, labels: Labels, out: Vector) -> float:
        """Return f(z) and write its gradient."""
        raise NotImplementedError

    @kernel(allocates=True)
    def joint_hessian_product(self, z: Vector, labels: Labels, v: Vector) -> None:
        """Optional: multiply v, in place, by the Hessian at z. The stand-in takes a central difference."""
        length, behind = difference_step(z, v), np.empty(z.size)
        self.joint_gradient(z - length * v, labels, behind)
        self.joint_gradient(z + length * v, labels, v)
        for i in range(v.size):
            v[i] = (v[i] - behind[i]) / (2.0 * length)

    @kernel
    def joint_curvature(self, z: Vector, labels: Labels, out: Vector) -> None:
        """Optional: write the Hessian's diagonal. The stand-in estimates its sum and shares that out by weight."""
        for i in range(out.size):
            out[i] = _scattered_sign(i)
        self.joint_hessian_product(z, labels, out)
        trace = 0.0
        for i in range(out.size):
            trace += _scattered_sign(i) * out[i]
        for i in range(out.size):
            out[i] = max(trace, 0.0) * labels.weights[i]

    @kernel
    def joint_conjugate(self, u: Vector, labels: Labels) -> float:
        """Optional: sup_z u.z - f(z), infinite outside its domain. It unlocks the duality gap."""
        return math.inf

    @property
    def has_conjugate(self) -> bool:
        return self.provides("joint_conjugate")

    @kernel
    def block_value(self, labels: Labels, z: Table, start: int, stop: int) -> float:
        return self.joint_value(z[0], labels)

    @kernel
    def block_gradient(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> float:
        return self.joint_gradient(z[0], labels, out[0])

    @kernel
    def block_curvature(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> None:
        self.joint_curvature(z[0], labels, out[0])

    @kernel
    def block_hessian_product(self, labels: Labels, z: Table, diagonal: Table, v: Table, start: int, stop: int) -> None:
        self.joint_hessian_product(z[0], labels, v[0])

    @kernel(allocates=True)
    def block_conjugate(self, labels: Labels, u: Table, scale: float, start: int, stop: int) -> float:
        duals = np.empty(u.shape[1])
        for i in range(duals.size):
            duals[i] = scale * u[0, i]
        return self.joint_conjugate(duals, labels)


@kernel(inline=True)
def _scattered_sign(i: int) -> float:
    """+1 or -1, in a fixed order with no short pattern."""
    return 1.0 if math.sin(1.0 * i * i) > 0.0 else -1.0
