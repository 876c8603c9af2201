"""The vector work of a prox-gradient step under a quadratic mirror."""

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.contracts import Prox, QuadraticMirror, Search
from proxframe.engine.problem import Problem
from proxframe.engine.vectors import add_scaled, dot, extrapolate
from proxframe.fusion import Record, kernel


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


class Move(Record):
    """The trial x+, measured from v."""

    linear: float = 0.0  # gradient.(x+ - v)
    distance: float = 0.0  # D_h(x+, v)
    reach: float = 0.0  # D_h(x+, 0), which sets the scale of rounding errors
    alignment: float = 0.0  # (x+ - x - beta d).(x+ - x)
    penalty: float = 0.0  # g(x+)


class Scaled(Record):
    """h(x) = sum x_j^2 / (2 scales_j). If `folded`, a smooth g counts as part of f and no prox is taken."""

    prox: Prox
    ridge: float
    size: int  # of the penalised part of x
    scales: Vector
    folded: bool
    has_subgradient: bool
    scratch: Vector
    spare: Vector

    @classmethod
    def of(cls, problem: Problem, mirror: QuadraticMirror, folded: bool) -> "Scaled":
        penalty = problem.penalty
        curvatures = 1 / penalty.scales
        if folded:
            # Stepping through g explicitly makes its curvature count.
            above, below = np.zeros((2, penalty.size))
            nudge = np.sqrt(penalty.scales[: penalty.size] * (abs(problem.null_value) or 1.0))
            penalty.prox.subgradient(nudge, above)
            penalty.prox.subgradient(-nudge, below)
            curvatures[: penalty.size] += np.maximum(above - below, 0) / (2 * nudge)
        scratch, spare = np.empty((2, curvatures.size))
        return cls(
            prox=penalty.prox,
            ridge=penalty.ridge,
            size=penalty.size,
            scales=1 / mirror.metric(curvatures),
            folded=folded,
            has_subgradient=penalty.prox.has_subgradient,
            scratch=scratch,
            spare=spare,
        )

    @kernel
    def smooth_terms(self, x: Vector, behind: Vector, gamma: float, gradient: Vector) -> float:
        """The ridge and any folded g at x + gamma (x - behind). Adds their gradient, if `gradient` has room."""
        if self.ridge == 0.0 and not self.folded:
            return 0.0
        v, slopes = self.scratch[: self.size], self.spare[: self.size]
        extrapolate(x, behind, gamma, v)
        if gradient.size:
            add_scaled(gradient[: self.size], self.ridge, v)
            if self.folded:
                self.prox.subgradient(v, slopes)
                add_scaled(gradient[: self.size], 1.0, slopes)
        return 0.5 * self.ridge * dot(v, v) + (self.prox.value(v) if self.folded else 0.0)

    @kernel
    def penalty(self, x: Vector, behind: Vector, gamma: float) -> float:
        """g at x + gamma (x - behind), unless it is folded."""
        v = self.scratch[: self.size]
        extrapolate(x, behind, gamma, v)
        return 0.0 if self.folded else self.prox.value(v)

    @kernel
    def step(self, iterates: Iterates, length: float, move: Move) -> None:
        """Write the trial point and measure it."""
        points, gradient, scales = iterates.points, iterates.gradient, self.scales
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        beta, gamma = iterates.beta, iterates.gamma
        _descend(x, behind, beta, gradient, length, scales, trial)
        move.penalty = 0.0
        if not self.folded:
            self.prox.scaled_prox(trial[: self.size], length, scales)
            move.penalty = self.prox.value(trial[: self.size])
        linear = distance = reach = alignment = 0.0
        for j in range(x.size):
            from_x, from_v, from_anchor = _differences(trial[j], x[j], behind[j], beta, gamma)
            weight = 1.0 / scales[j]
            linear += gradient[j] * from_v
            distance += weight * from_v * from_v
            reach += weight * trial[j] * trial[j]
            alignment += weight * from_anchor * from_x
        move.linear, move.distance, move.reach, move.alignment = (
            linear,
            0.5 * distance,
            0.5 * reach,
            alignment,
        )

    @kernel
    def linear_at_trial(self, iterates: Iterates, gradient: Vector) -> float:
        """gradient.(x+ - v)"""
        points, gamma, total = iterates.points, iterates.gamma, 0.0
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        for j in range(x.size):
            total += gradient[j] * _differences(trial[j], x[j], behind[j], gamma, gamma)[1]
        return total

    @kernel
    def measure_secant(self, iterates: Iterates, before: Vector, after: Vector, search: Search) -> None:
        """From x to the accepted trial, whose gradients are `before` and `after`."""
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
        """|G|^2 for a subgradient G of F at the trial, which a step of `length` reached and which has `gradient`."""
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


@kernel(reorders=False)
def _descend(
    x: Vector, behind: Vector, beta: float, gradient: Vector, length: float, scales: Vector, out: Vector
) -> None:
    for j in range(x.size):
        out[j] = x[j] + beta * (x[j] - behind[j]) - length * scales[j] * gradient[j]


@kernel(inline=True, reorders=False)
def _differences(trial: float, x: float, behind: float, beta: float, gamma: float) -> tuple[float, float, float]:
    """The trial less x, less v, and less x + beta d. Regrouping these would cancel digits."""
    return trial - x, (trial - x) - gamma * (x - behind), (trial - x) - beta * (x - behind)
