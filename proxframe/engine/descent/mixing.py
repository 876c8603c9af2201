"""The guarded slot in the gradient loop for momentum that mixes past points."""

import math
from typing import Any

import numpy as np

from proxframe.arrays import EPSILON, Table, Vector
from proxframe.contracts import Mixing
from proxframe.engine.descent.loop import Descent
from proxframe.engine.descent.scaled import Scaled
from proxframe.fusion import Record, kernel, portable
from proxframe.matrix.vectors import add_scaled, copy, fill


class Past(Record):
    """A ring of points, with the gradient of f and a subgradient of F at each. It holds for any step length."""

    points: Table
    gradients: Table
    residuals: Table
    gram: Table
    system: Table
    weights: Vector
    added: int = 0

    @kernel
    def add(self, x: Vector, gradient: Vector, residual: Vector, scales: Vector) -> None:
        row = self.added % self.weights.size
        self.added += 1
        copy(x, self.points[row])
        copy(gradient, self.gradients[row])
        copy(residual, self.residuals[row])
        for other in range(self.count()):
            self.gram[row, other] = self.gram[other, row] = _scaled_dot(residual, self.residuals[other], scales)

    @kernel(inline=True)
    def count(self) -> int:
        return self.added if self.added < self.weights.size else self.weights.size


@kernel
def _scaled_dot(a: Vector, b: Vector, scales: Vector) -> float:
    total = 0.0
    for j in range(a.size):
        total += a[j] * (b[j] * scales[j])
    return total


class MixedDescent(Descent):
    """With no extrapolation the previous point is not needed, so the mixed one is tried in its slot."""

    geometry: Scaled
    momentum: Mixing
    past: Past
    landing: Vector  # the argument of the last prox, and then the subgradient of F that it reveals
    mixed_gradient: Vector

    @staticmethod
    def own_fields(momentum: Mixing, size: int) -> dict[str, Any]:
        points, gradients, residuals = np.empty((3, momentum.depth, size))
        gram, system = np.empty((2, momentum.depth, momentum.depth))
        weights = np.empty(momentum.depth)
        past = Past(points=points, gradients=gradients, residuals=residuals, gram=gram, system=system, weights=weights)
        return {"momentum": momentum, "past": past, "landing": np.empty(size), "mixed_gradient": np.empty(size)}

    @portable
    def _improve(self) -> None:
        iterates, geometry = self.iterates, self.geometry
        plain_square = self._remember_plain()
        if self.settled or self.past.count() < 2:
            return
        mixed = iterates.points[iterates.previous]
        penalty = self._mix(mixed)
        if not abs(penalty) < math.inf:
            return
        smooth = self.objective.gradient(mixed, iterates.previous, self.mixed_gradient)
        smooth += geometry.smooth_terms(mixed, mixed, 0.0, self.mixed_gradient)
        self._keep_if_better(smooth, penalty, plain_square)

    @kernel
    def _remember_plain(self) -> float:
        iterates, scales, length = self.iterates, self.geometry.scales, self.search.length
        x, trial, landing = iterates.points[iterates.current], iterates.points[iterates.trial], self.landing
        for j in range(x.size):
            landing[j] = x[j] - length * scales[j] * iterates.gradient[j]
        square = self._reveal(trial, self.trial_gradient)
        if self.restarted:
            self.past.added = 0
        self.past.add(trial, self.trial_gradient, landing, scales)
        return square

    @kernel(reorders=False)
    def _reveal(self, x: Vector, gradient: Vector) -> float:
        """Turn `landing`, whose prox is x, into a subgradient of F at x. Returns its squared norm."""
        landing, scales, length = self.landing, self.geometry.scales, self.search.length
        for j in range(x.size):
            landing[j] = gradient[j] + (landing[j] - x[j]) / (length * scales[j])
        return _scaled_dot(landing, landing, scales)

    @kernel
    def _mix(self, out: Vector) -> float:
        """Write the mixed point and return g there, or infinity if there is none."""
        past, landing, scales, length = self.past, self.landing, self.geometry.scales, self.search.length
        weights, origin = past.weights[: past.count()], self.iterates.points[self.iterates.trial]
        for row in range(weights.size):
            copy(past.gram[row, : weights.size], past.system[row, : weights.size])
        self.momentum.coefficients(past.system, weights)
        fill(landing, 0.0)
        for row in range(weights.size):
            weight, x, gradient = weights[row], past.points[row], past.gradients[row]
            if not abs(weight) < math.inf:
                return math.inf
            for j in range(out.size):  # from a nearby origin, since the weights are large and of both signs
                landing[j] += weight * ((x[j] - origin[j]) - length * scales[j] * gradient[j])
        add_scaled(landing, 1.0, origin)
        copy(landing, out)
        self.geometry.shrink(out, length)
        return self.geometry.penalty(out, out, 0.0)

    @kernel
    def _keep_if_better(self, smooth: float, penalty: float, plain_square: float) -> None:
        iterates, gradient = self.iterates, self.mixed_gradient
        mixed, gain = iterates.points[iterates.previous], self.trial_objective - (smooth + penalty)
        square = self._reveal(mixed, gradient)
        tied = abs(gain) <= 8.0 * EPSILON * abs(self.trial_objective)
        if square < plain_square if tied else 0.0 < gain < math.inf:
            self.past.add(mixed, gradient, self.landing, self.geometry.scales)
            iterates.trial, iterates.previous = iterates.previous, iterates.trial
            copy(gradient, self.trial_gradient)
            self.trial_objective, self.trial_smooth_ahead = smooth + penalty, smooth
            self.search.rise -= 0.0 if tied else gain
        else:
            copy(iterates.points[iterates.current], mixed)  # it may not be finite, and 0 times it must be 0
