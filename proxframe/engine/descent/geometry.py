"""The vector work of a prox-gradient step: what every geometry shares, and the one of quadratic mirrors."""

from typing import Any

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.contracts import Prox, QuadraticMirror, Search
from proxframe.engine.descent.first_step import lipschitz_step, local_step
from proxframe.engine.problem import Problem
from proxframe.fusion import Record, kernel
from proxframe.matrix.vectors import add_scaled, dot, extrapolate

_UNSCALED_RANGE, _MANY = 100.0, 50


class Iterates(Record):
    """Three points, whose rows match the objective's slots, and the momentum of the step between them."""

    points: Table
    gradient: Vector  # of the smooth part, at v = x + gamma (x - previous)
    current: int = 0
    previous: int = 1
    trial: int = 2
    beta: float = 0.0
    gamma: float = 0.0
    theta: float = 1.0
    last_theta: float = 1.0

    @classmethod
    def at(cls, x: Vector) -> "Iterates":
        return cls(points=np.tile(x, (3, 1)), gradient=np.empty_like(x))

    @kernel(inline=True)
    def rotate(self) -> None:
        """The trial becomes the current point."""
        self.previous, self.current, self.trial = self.current, self.trial, self.previous
        self.last_theta = self.theta


class Move(Record):
    """The trial x+, measured from v."""

    linear: float = 0.0  # gradient.(x+ - v)
    distance: float = 0.0  # D_h(x+, v)
    reach: float = 0.0  # D_h(x+, 0), which sets the scale of rounding errors
    alignment: float = 0.0  # (x+ - x - beta d).(x+ - x)
    penalty: float = 0.0  # g(x+)


class Geometry(Record):
    """Turns a gradient and a length into a trial point. If `folded`, a smooth g counts as part of f."""

    three_sequence = False  # momentum moves a leading sequence, in place of extrapolating
    natural_length = False  # every search starts afresh from a length of 1
    leeway = 1.0  # how much more curvature than the geometry's own a trial may meet, and still pass the bound

    prox: Prox
    ridge: float
    size: int  # of the penalised part of x
    scales: Vector  # 1 / the weight of each coordinate that has a quadratic h
    folded: bool
    scratch: Vector
    spare: Vector

    @staticmethod
    def shared_fields(problem: Problem, scales: Vector, folded: bool) -> dict[str, Any]:
        penalty, (scratch, spare) = problem.penalty, np.empty((2, scales.size))
        terms = {"prox": penalty.prox, "ridge": penalty.ridge, "size": penalty.size}
        return terms | {"scales": scales, "folded": folded, "scratch": scratch, "spare": spare}

    def first_length(self, problem: Problem, iterates: Iterates, seed: int | None) -> float:
        """A length to start from: 1/L if there is a `seed` for estimating it, else one from the local curvature."""
        if seed is None:
            return local_step(problem, iterates.current, iterates.gradient, self.scales)
        return lipschitz_step(problem, iterates.current, self.scales, np.random.default_rng(seed))

    def step(self, iterates: Iterates, length: float, move: Move) -> None:
        """Write the trial point and measure it."""
        raise NotImplementedError

    def measure_secant(self, iterates: Iterates, before: Vector, after: Vector, search: Search) -> None:
        """Fill in the secant from x to the accepted trial, whose gradients are `before` and `after`."""
        raise NotImplementedError

    def subgradient_square(self, iterates: Iterates, gradient: Vector, length: float) -> float:
        """|G|^2 for a subgradient G of F at the trial, which a step of `length` reached and which has `gradient`."""
        raise NotImplementedError

    def first_subgradient_square(self, iterates: Iterates, length: float) -> float:
        """The same at the start, which no step reached."""
        return self.subgradient_square(iterates, iterates.gradient, 0.0)

    @kernel
    def accept(self, iterates: Iterates, gradient: Vector) -> None:
        """The trial, which has this gradient if there is no momentum, is about to become the current point."""

    @kernel
    def forget(self, iterates: Iterates) -> None:
        """Drop what was learnt from past steps."""

    @kernel
    def smooth_terms(self, x: Vector, behind: Vector, gamma: float, gradient: Vector) -> float:
        """The ridge and any folded g at x + gamma (x - behind). Adds their gradient, if `gradient` has room."""
        if self.ridge == 0.0 and not self.folded:
            return 0.0
        v, slopes, total = x[: self.size], self.spare[: self.size], 0.0
        if gamma != 0.0:
            v = self.scratch[: self.size]
            extrapolate(x, behind, gamma, v)
        if self.ridge != 0.0:
            total = 0.5 * self.ridge * dot(v, v)
            add_scaled(gradient[: self.size], self.ridge, v)
        if self.folded:
            total += self.prox.value(v)
            if gradient.size:
                self.prox.subgradient(v, slopes)
                add_scaled(gradient[: self.size], 1.0, slopes)
        return total

    @kernel
    def penalty(self, x: Vector, behind: Vector, gamma: float) -> float:
        """g at x + gamma (x - behind), unless it is folded."""
        v = self.scratch[: self.size]
        extrapolate(x, behind, gamma, v)
        return 0.0 if self.folded else self.prox.value(v)

    @kernel
    def linear_at_trial(self, iterates: Iterates, gradient: Vector) -> float:
        """gradient.(x+ - v)"""
        points, gamma, total = iterates.points, iterates.gamma, 0.0
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        for j in range(x.size):
            total += gradient[j] * _differences(trial[j], x[j], behind[j], gamma, gamma)[1]
        return total


def scales_of(problem: Problem, mirror: QuadraticMirror, folded: bool) -> Vector:
    """1 / the mirror's weights."""
    penalty, size = problem.penalty, problem.penalty.size
    firmness = penalty.ridge + (_curvature_of_penalty(problem) if folded else penalty.prox.strong_convexity)
    curvatures = problem.curvatures.copy()
    stiffness = curvatures[:size] + (firmness if folded else penalty.ridge)
    if np.count_nonzero(stiffness < _UNSCALED_RANGE * firmness) < max(size / 2, _MANY):
        curvatures[:size] = penalty.prox.pool(stiffness)
        return 1 / mirror.metric(curvatures)
    # Along the many directions in which f is nearly flat, the Hessian is the penalty's. Scaling would spread that
    # cluster of eigenvalues, so it is kept for the coordinates that f curves far more.
    curvatures[:size] = penalty.prox.pool(np.maximum(firmness, stiffness / _UNSCALED_RANGE))
    curvatures[size:] /= (stiffness / curvatures[:size]).max()
    return 1 / mirror.metric(curvatures)


def _curvature_of_penalty(problem: Problem) -> float | Vector:
    """Of a smooth g, around zero."""
    penalty = problem.penalty
    if np.any(penalty.prox.strong_convexity):
        return penalty.prox.strong_convexity
    nudge = np.sqrt(penalty.scales[: penalty.size] * (abs(problem.null_value) or 1.0))
    above, below = np.zeros((2, penalty.size))
    penalty.prox.subgradient(nudge, above)
    penalty.prox.subgradient(-nudge, below)
    return np.maximum(above - below, 0) / (2 * nudge)


class Scaled(Geometry):
    """h(x) = sum x_j^2 / (2 scales_j)."""

    has_subgradient: bool

    @classmethod
    def of(cls, problem: Problem, mirror: QuadraticMirror, folded: bool) -> "Scaled":
        shared = cls.shared_fields(problem, scales_of(problem, mirror, folded), folded)
        return cls(**shared, has_subgradient=problem.penalty.prox.has_subgradient)

    @kernel
    def step(self, iterates: Iterates, length: float, move: Move) -> None:
        points, gradient, scales = iterates.points, iterates.gradient, self.scales
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        beta, gamma = iterates.beta, iterates.gamma
        self._descend(iterates, length)
        move.penalty = self.shrink(trial, length)
        linear = distance = reach = alignment = 0.0
        for j in range(x.size):
            from_x, from_v, from_anchor = _differences(trial[j], x[j], behind[j], beta, gamma)
            weight = 1.0 / scales[j]
            linear += gradient[j] * from_v
            distance += weight * from_v * from_v
            reach += weight * trial[j] * trial[j]
            alignment += weight * from_anchor * from_x
        move.linear, move.distance, move.reach, move.alignment = linear, 0.5 * distance, 0.5 * reach, alignment

    @kernel(reorders=False)
    def _descend(self, iterates: Iterates, length: float) -> None:
        points, gradient, scales, beta = iterates.points, iterates.gradient, self.scales, iterates.beta
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        for j in range(x.size):
            trial[j] = x[j] + beta * (x[j] - behind[j]) - length * scales[j] * gradient[j]

    @kernel
    def shrink(self, x: Vector, length: float) -> float:
        """Take the prox in place and return g there, unless g is folded."""
        if self.folded:
            return 0.0
        self.prox.scaled_prox(x[: self.size], length, self.scales)
        return self.prox.value(x[: self.size])

    @kernel
    def measure_secant(self, iterates: Iterates, before: Vector, after: Vector, search: Search) -> None:
        x, trial, scales = iterates.points[iterates.current], iterates.points[iterates.trial], self.scales
        ss = sr = rr = 0.0
        for j in range(x.size):
            s, r = trial[j] - x[j], after[j] - before[j]
            ss += s * (s / scales[j])
            sr += s * r
            rr += r * (r * scales[j])
        search.ss, search.sr, search.rr = ss, sr, rr

    @kernel
    def subgradient_square(self, iterates: Iterates, gradient: Vector, length: float) -> float:
        points, scales, slopes = iterates.points, self.scales, self.spare
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        used, beta, size = iterates.gradient, iterates.beta, 0 if self.folded else self.size
        if self.has_subgradient and size:
            for j in range(size):
                slopes[j] = -gradient[j]
            self.prox.subgradient(trial[:size], slopes[:size])
        else:
            for j in range(size):
                from_anchor = _differences(trial[j], x[j], behind[j], beta, beta)[2]
                slopes[j] = -from_anchor / (length * scales[j]) - used[j] if length > 0.0 else 0.0
        total = 0.0
        for j in range(x.size):
            entry = gradient[j] + (slopes[j] if j < size else 0.0)
            total += entry * (entry * scales[j])
        return total


@kernel(inline=True, reorders=False)
def _differences(trial: float, x: float, behind: float, beta: float, gamma: float) -> tuple[float, float, float]:
    """The trial less x, less v, and less x + beta d. Regrouping these would cancel digits."""
    return trial - x, (trial - x) - gamma * (x - behind), (trial - x) - beta * (x - behind)
