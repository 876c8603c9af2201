"""A problem as the methods see it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.contracts import Loss, Prox
from proxframe.engine.objective import Objective
from proxframe.engine.penalty import Penalty
from proxframe.errors import InputError
from proxframe.fusion import lazy, portable


@dataclass(frozen=True)
class Coordinates:
    """How the engine's vector relates to the user's coefficients and intercept.

    The engine's coefficient is x * deviation, and its intercept is b + centre.x.
    """

    shape: tuple[int, int]  # features by outputs
    intercept: bool = False
    centre: Vector | None = None
    deviations: Vector | None = None
    flat: bool = True  # the user's x is a vector, and the intercept a number
    floating: bool = False  # only the intercepts' differences matter, so they are reported with a sum of 0
    free: bool = False  # nothing is penalised, so if the intercepts float, each feature's coefficients do too
    # If empty columns were left out: the user's number for each feature of the engine's, and how many there were.
    used: Indices | None = None
    width: int = 0

    @property
    def user_shape(self) -> tuple[int, int]:
        return self.shape if self.used is None else (self.width, self.shape[1])

    @property
    def user_deviations(self) -> Vector | None:
        if self.deviations is None or self.used is None:
            return self.deviations
        deviations = np.ones(self.width)
        deviations[self.used] = self.deviations
        return deviations

    def user_places(self, places: Indices) -> Indices:
        """Where entries of the engine's vector are in the user's x, taken flat."""
        outputs = self.shape[1]
        return places if self.used is None else self.used[places // outputs] * outputs + places % outputs

    def centre_and_gain(self) -> tuple[Vector, Vector]:
        """The engine's columns are the raw ones less the first of these, times the second."""
        centre = np.zeros(self.shape[0]) if self.centre is None else self.centre
        return centre, np.ones(self.shape[0]) if self.deviations is None else 1 / self.deviations

    def mean_over_outputs(self, v: Vector) -> Vector:
        """Each entry replaced by the mean of its feature's, or of the intercepts."""
        return v.reshape(-1, self.shape[1]).mean(axis=1).repeat(self.shape[1])

    def to_user(self, point: Vector) -> tuple[Any, Any]:
        """x and the intercept."""
        size = math.prod(self.shape)
        x = point[:size].reshape(self.shape)
        x = x.copy() if self.deviations is None else x / self.deviations[:, np.newaxis]
        x = x - x.mean(axis=1, keepdims=True) if self.floating and self.free else x
        intercepts = point[size:] - self._shift(x) if self.intercept else np.zeros(self.shape[1])
        intercepts = intercepts - intercepts.mean() if self.floating else intercepts
        if self.used is not None:
            x, own = np.zeros(self.user_shape), x
            x[self.used] = own
        return (x[:, 0], float(intercepts[0])) if self.flat else (x, intercepts)

    def from_user(self, x: Any, intercepts: Vector) -> Vector:
        x = np.reshape(x, self.user_shape)
        x = x if self.used is None else x[self.used]
        scaled = x if self.deviations is None else x * self.deviations[:, np.newaxis]
        return np.concatenate([scaled.ravel(), intercepts + self._shift(x) if self.intercept else []])

    def _shift(self, x: Any) -> Any:
        return 0.0 if self.centre is None else (self.centre[:, np.newaxis] * x).sum(axis=0)


@dataclass(frozen=True)
class Problem:
    """min f(x) + g(x) + ridge |x|^2 / 2, in the engine's coordinates."""

    objective: Objective
    penalty: Penalty
    coordinates: Coordinates
    curvatures: Vector  # the diagonal of the Hessian of f, roughly; all positive
    null: Vector  # zero coefficients with the best intercept
    null_value: float  # f there
    origin_value: float  # f at zero, which sets the scale of rounding errors
    convex: bool  # whether f is
    loss: Loss | None = None  # for a linear model, with the `model` that holds its data
    model: Any = None
    bend: float = 1.0  # the loss's typical second derivative: `curvatures` over the columns' mean squares
    least_value: float = -math.inf  # of f with every row fitted perfectly, if the loss says
    null_gradient: Vector | None = None  # if it came with the pass that surveyed the columns

    @lazy
    def raw_curvatures(self) -> Vector:
        """Of the stored columns before centring, which is how the scores are summed."""
        if self.coordinates.centre is None or self.model.sample.remote:
            return self.curvatures
        means, raw = self.model.centre * self.model.gain, self.curvatures.copy()
        raw[: self.penalty.size] += (self.bend * means * means).repeat(self.coordinates.shape[1])
        return raw

    def first_gradient(self, x: Vector, slot: int) -> tuple[float, Vector]:
        """f and its gradient at a starting point, which is left in `slot`."""
        gradient = np.empty(x.size)
        if self.null_gradient is None or not (x == self.null).all():
            return self.objective.gradient(x, slot, gradient), gradient
        return self.objective.gradient(x, slot, gradient[:0]), self.null_gradient.copy()

    def rounding(self, value: float) -> float:
        return rounding(value, self.origin_value)

    def with_prox(self, prox: Prox) -> Problem:
        """The same data under another penalty."""
        return replace(self, penalty=bind_penalty(prox, self.penalty.ridge, self.coordinates, self.curvatures))

    def feasible(self, point: Vector) -> Vector:
        """`point`, or its projection if it breaks a constraint."""
        if self.penalty.value(point) < math.inf:
            return point
        projected = np.empty_like(point)
        self.penalty.step(point, np.zeros_like(point), 1e-30, projected)
        return projected


@portable
def rounding(value: float, origin_value: float) -> float:
    """About how much rounding error there is in a value of f."""
    return 1e-14 * math.sqrt(abs(value)) * math.sqrt(abs(value) + abs(origin_value) / 100)


def require_finite_start(objective: float) -> None:
    if not math.isfinite(objective):
        raise InputError("the objective or its gradient is not finite at the starting point; give an x0 where both are")


def bind_penalty(prox: Prox, ridge: float, coordinates: Coordinates, curvatures: Vector) -> Penalty:
    bound = prox.bind(coordinates.shape)
    if coordinates.deviations is not None:
        bound = bound.standardised(np.repeat(coordinates.deviations, coordinates.shape[1]))
    return Penalty.of(bound, ridge, math.prod(coordinates.shape), curvatures)
