"""The geometry of a mirror that is not quadratic.

Extrapolating would leave h's domain, so momentum takes the three-sequence form. With a leading point z:

    v = (1 - theta) x + theta z,    z+ = the Bregman step from z of length t / theta,    x+ = x + theta (z+ - x).

Without momentum theta is 1 and z is x. z is kept in the dual space too, where no weight underflows.
"""

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.contracts import BregmanProx, Mirror, Prox, Search
from proxframe.engine.descent.first_step import step_along
from proxframe.engine.descent.geometry import Geometry, Iterates, Move
from proxframe.engine.descent.metric import Metric
from proxframe.engine.problem import Problem
from proxframe.errors import InputError
from proxframe.fusion import kernel
from proxframe.maths import clip
from proxframe.matrix.vectors import copy

# Rows of `Bregman.leads` and `Bregman.duals` after the two that z and z+ take in turn.
_BEFORE, _AFTER = 2, 3


def mirror_start(mirror: Mirror, bregman: BregmanProx, prox: Prox, size: int, x0: Vector | None) -> Vector:
    """The mirror's own start, or else x0, projected in h's divergence if it breaks a constraint."""
    x = np.array(mirror.start(size) if x0 is None else x0, np.float64)
    if not (inside := mirror.contains(x)).all():
        place = np.argmin(inside)
        raise InputError(f"x0 is outside the domain of {mirror.label}: entry {place} is {x[place]}")
    if not prox.value(x) < np.inf:
        dual = np.empty(size)
        mirror.to_dual(x, dual)
        bregman.prox(mirror, prox, dual, 0.0, x)
    return x


class Bregman(Geometry):
    """h is the mirror's on the coefficients, and sum b_j^2 / (2 scales_j) on the intercepts."""

    three_sequence = True

    mirror: Mirror
    bregman: BregmanProx
    leads: Table
    duals: Table
    lead: int = 0  # the row of z; z+ has the other

    @classmethod
    def of(cls, problem: Problem, mirror: Mirror, bregman: BregmanProx, iterates: Iterates) -> Bregman:
        leads, duals = np.zeros((2, 4, problem.null.size))
        shared = cls.shared_fields(problem, Metric(np.ones(problem.null.size)), folded=False)
        geometry = cls(**shared, prox=problem.penalty.prox, mirror=mirror, bregman=bregman, leads=leads, duals=duals)
        geometry._place(iterates.points[iterates.current], 0)
        return geometry

    def first_length(self, problem: Problem, iterates: Iterates, seed: int | None) -> float:
        """From the curvature of f, relative to h, along a short step."""
        size, gradient = self.size, iterates.gradient.copy()
        gradient[size:] = 0.0
        length = 1e-3 * (np.abs(self.duals[0, :size]).max() or 1.0) / (np.abs(gradient).max() or 1.0)
        square = self._probe(iterates.points[iterates.current], gradient, length, length)
        first = step_along(problem, iterates.current, self.leads[_AFTER] - self.leads[_BEFORE], square * length**2)
        return first or 1e3 * length

    def first_subgradient_square(self, iterates: Iterates, length: float) -> float:
        return self.subgradient_square(iterates, iterates.gradient, length)

    def balance(self, problem: Problem, first: float) -> None:
        """Scale the intercepts so that a step of length `first` is a natural one for them too."""
        self.scales[self.size :] = 1 / (first * problem.curvatures[self.size :])

    @kernel
    def _place(self, x: Vector, row: int) -> None:
        copy(x, self.leads[row])
        self.mirror.to_dual(x[: self.size], self.duals[row, : self.size])

    @kernel
    def _descend(self, row: int, gradient: Vector, length: float, weight: float, out: int) -> float:
        """Step from one row to another, with `weight` on g. Returns the intercepts' part of the distance."""
        size, scales, distance = self.size, self.scales, 0.0
        before, after = self.duals[row], self.duals[out, :size]
        for j in range(size):
            after[j] = before[j] - length * gradient[j]
        self.bregman.prox(self.mirror, self.prox, after, weight, self.leads[out, :size])
        for j in range(size, gradient.size):
            self.leads[out, j] = self.leads[row, j] - length * scales[j] * gradient[j]
            distance += 0.5 * (length * gradient[j]) ** 2 * scales[j]
        return distance

    @kernel
    def _probe(self, x: Vector, direction: Vector, length: float, weight: float) -> float:
        """The squared dual norm of `direction` near x, as a step of `length` along it shows."""
        self._place(x, _BEFORE)
        total = 2.0 * self._descend(_BEFORE, direction, length, weight, _AFTER)
        leads, duals = self.leads, self.duals
        for j in range(self.size):
            total += (duals[_AFTER, j] - duals[_BEFORE, j]) * (leads[_AFTER, j] - leads[_BEFORE, j])
        return total / (length * length)

    @kernel
    def step(self, iterates: Iterates, length: float, move: Move) -> None:
        theta, size, row, gradient = iterates.theta, self.size, self.lead, iterates.gradient
        distance = self._descend(row, gradient, length / theta, length / theta, 1 - row)
        z, following, dual, moved = self.leads[row], self.leads[1 - row], self.duals[row], self.duals[1 - row]
        x, trial = iterates.points[iterates.current], iterates.points[iterates.trial]
        _blend(x, following, theta, trial)
        alignment = reach = 0.0
        for j in range(size):
            # Where h is not strongly convex, only momentum brings x to the edge of the domain. Measured in the
            # dual space, that drift outweighs any ripple, so the gradient restart leaves it be.
            push = following[j] - z[j] if self.mirror.strongly_convex else moved[j] - dual[j]
            alignment += push * (trial[j] - x[j])
            reach += abs(following[j] * moved[j]) + abs(following[j] * gradient[j]) * length
        for j in range(size, x.size):
            reach += trial[j] * trial[j] / self.scales[j]
        distance += self.mirror.distance(following[:size], moved[:size], z[:size], dual[:size])
        move.linear, move.distance = self.linear_at_trial(iterates, gradient), theta * theta * distance
        move.reach, move.alignment, move.penalty = (
            reach,
            theta * alignment * (theta < 1.0),
            self.prox.value(trial[:size]),
        )
        move.lead_penalty = self.prox.value(following[:size])

    @kernel
    def accept(self, iterates: Iterates, gradient: Vector) -> None:
        self.lead = 1 - self.lead

    @kernel
    def forget(self, iterates: Iterates) -> None:
        if iterates.last_theta < 1.0:
            self._place(iterates.points[iterates.current], self.lead)
            iterates.last_theta = 1.0

    @kernel
    def measure_secant(self, iterates: Iterates, before: Vector, after: Vector, search: Search) -> None:
        x, trial, change = iterates.points[iterates.current], iterates.points[iterates.trial], self.spare
        self._place(trial, _AFTER)
        self._place(x, _BEFORE)
        ss = sr = 0.0
        for j in range(x.size):
            s, change[j] = trial[j] - x[j], after[j] - before[j]
            ss += s * (self.duals[_AFTER, j] - self.duals[_BEFORE, j] if j < self.size else s / self.scales[j])
            sr += s * change[j]
        search.ss, search.sr, search.rr = ss, sr, self._probe(trial, change, 0.01 * search.length, 0.0)

    @kernel
    def subgradient_square(self, iterates: Iterates, gradient: Vector, length: float) -> float:
        return self._probe(iterates.points[iterates.trial], gradient, length, length)


@kernel(reorders=False)
def _blend(x: Vector, z: Vector, theta: float, out: Vector) -> None:
    """out = (1 - theta) x + theta z, kept between the two so that rounding breaks no bound."""
    for j in range(x.size):
        low, high = (x[j], z[j]) if x[j] < z[j] else (z[j], x[j])
        out[j] = clip((1.0 - theta) * x[j] + theta * z[j], low, high)
