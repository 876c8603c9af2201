"""Mirror maps h. A step is x+ = argmin_u t grad f(x).u + t g(u) + D_h(u, x)."""

from proxframe.arrays import Vector
from proxframe.contracts.plugin import Plugin


class Mirror(Plugin):
    """The geometry in which steps are taken."""

    kind = "mirror"

    # Whether the engine may centre the columns and start from the best intercept. Neither changes the objective.
    preconditions = False


class QuadraticMirror(Mirror):
    """h(x) = sum_j d_j x_j^2 / 2. It works with every prox, through `Prox.scaled_prox`."""

    def metric(self, curvatures: Vector) -> Vector:
        """The weights d, given an estimate of the Hessian's diagonal that the prox has pooled. Plain NumPy."""
        raise NotImplementedError
