from dataclasses import dataclass

from proxframe.contracts import QuadraticMirror, Vector


@dataclass(frozen=True)
class Diagonal(QuadraticMirror):
    """h(x) = sum d_j x_j^2 / 2, where d estimates the Hessian's diagonal, so that a column's units do not matter.

    d is per coordinate for a separable prox, per block for a block-separable one, and uniform otherwise.
    """

    name = "diagonal"
    preconditions = True

    def metric(self, curvatures: Vector) -> Vector:
        return curvatures
