"""Objectives f that have no data matrix, for `minimize`."""

from typing import Self

from proxframe.arrays import Vector
from proxframe.contracts.plugin import Plugin


class Function(Plugin):
    """f of the whole vector. `value_and_gradient` is enough to solve. A matrix x comes flat, row after row."""

    kind = "function"
    required_kernels = ("value_and_gradient",)

    convex = False
    smooth = True  # the gradient is continuous; otherwise it is any subgradient

    def value_and_gradient(self, x: Vector, gradient: Vector) -> float:
        """Return f(x) and write its gradient. Outside f's domain, return infinity."""
        raise NotImplementedError

    def bind(self, size: int) -> Self:
        """The plugin made ready for x of this size. Raise SpecError if it does not fit."""
        return self

    def curvatures(self, x: Vector) -> Vector | None:
        """Optional: the diagonal of the Hessian near x, roughly, by which a mirror may scale. Plain NumPy."""
        return None
