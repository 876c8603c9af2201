"""Smooth objectives f that have no data matrix, for `minimize`."""

from proxframe.arrays import Vector
from proxframe.contracts.plugin import Plugin


class Function(Plugin):
    """f of the whole vector."""

    kind = "function"
    required_kernels = ("value_and_gradient",)

    convex = False

    def value_and_gradient(self, x: Vector, gradient: Vector) -> float:
        """Return f(x) and write its gradient."""
        raise NotImplementedError
