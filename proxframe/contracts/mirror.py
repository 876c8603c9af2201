"""Mirror maps h. A step is x+ = argmin_u t grad f(x).u + t g(u) + D_h(u, x)."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Vector
from proxframe.contracts.plugin import Plugin
from proxframe.contracts.prox import Prox
from proxframe.fusion import kernel


class Mirror(Plugin):
    """The geometry in which steps are taken. `value`, `to_dual` and `to_primal` are enough to solve with g = 0.

    Any other g needs a `BregmanProx` for the pair. Kernels see x flat and without the intercept.
    """

    kind = "mirror"
    required_kernels: ClassVar[tuple[str, ...]] = ("value", "to_dual", "to_primal")

    positive = False  # h is defined for x > 0 only, which then constrains the problem
    strongly_convex = True  # in some norm, on bounded sets and on the simplex
    # Whether the engine may centre the columns and start from the best intercept, when the user gave no step
    # length, and may refit a quadratic h to f as the run goes. None of these changes the objective.
    preconditions = True

    def value(self, x: Vector) -> float:
        """h(x)."""
        raise NotImplementedError

    def to_dual(self, x: Vector, out: Vector) -> None:
        """out = grad h(x)."""
        raise NotImplementedError

    def to_primal(self, dual: Vector, out: Vector) -> None:
        """The inverse of `to_dual`. Write infinity where there is none, and the step will be shortened."""
        raise NotImplementedError

    @kernel
    def distance(self, x: Vector, x_dual: Vector, y: Vector, y_dual: Vector) -> float:
        """Optional: D_h(x, y) = h(x) - h(y) - grad h(y).(x - y), accurate even where x is close to y."""
        linear = both_ways = size = 0.0
        for j in range(x.size):
            linear += y_dual[j] * (x[j] - y[j])
            both_ways += (x_dual[j] - y_dual[j]) * (x[j] - y[j])
            size += abs(x_dual[j] * x[j])
        at_x = self.value(x)
        # Once the values cancel, h is as good as quadratic, and the distance is the same both ways.
        return 0.5 * both_ways if both_ways < 1e-9 * (size + abs(at_x)) else at_x - self.value(y) - linear

    def start(self, size: int) -> Vector:
        """The default start, which the engine then projects on any constraint. Plain NumPy."""
        return np.full(size, float(self.positive))

    def contains(self, x: Vector) -> NDArray:
        """Which entries lie in the interior of h's domain. Plain NumPy."""
        return x > 0 if self.positive else np.isfinite(x)


class QuadraticMirror(Mirror):
    """h(x) = sum_j d_j x_j^2 / 2. It needs no kernels, and works with every prox through `Prox.scaled_prox`."""

    required_kernels = ()
    preconditions = False

    def metric(self, curvatures: Vector) -> Vector:
        """The weights d, given an estimate of the Hessian's diagonal that the prox has pooled. Plain NumPy."""
        raise NotImplementedError


class BregmanProx(Plugin):
    """The prox of one g in the geometry of one h. Its name is theirs, joined by a plus: "entropy+simplex".

    It has no parameters: its kernel is handed the mirror and the prox, and reads theirs.
    """

    kind = "bregman"
    required_kernels = ("prox",)

    # Entries that are zero at the optimum fade geometrically, and the kernels of all three plugins take any part of
    # x, as if the rest were zero. The engine may then leave out the columns of those that have become negligible.
    fades = False

    def prox(self, mirror: Mirror, penalty: Prox, dual: Vector, step: float, out: Vector) -> None:
        """out = argmin_u step g(u) + h(u) - dual.u, and then dual = grad h(out). A step of 0 is a projection."""
        raise NotImplementedError

    @classmethod
    def suits(cls, mirror: Mirror, penalty: Prox) -> bool:
        return cls.name == f"{mirror.name}+{penalty.name}"

    def restricted(self, penalty: Prox) -> Prox:
        """g with the closure of h's domain as a constraint: the problem that is solved, certified and reported."""
        return penalty
