"""The vector work of a prox-gradient step that every geometry shares."""

from typing import Any

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.contracts import Search
from proxframe.engine.descent.first_step import lipschitz_step, local_step
from proxframe.engine.descent.metric import Metric
from proxframe.engine.problem import Problem
from proxframe.fusion import Record, kernel
from proxframe.maths import dot
from proxframe.matrix.vectors import add_scaled, extrapolate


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
    def at(cls, x: Vector) -> Iterates:
        return cls(points=np.array([x, x, x]), gradient=np.empty_like(x))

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
    lead_penalty: float = 0.0  # g(z+), in the three-sequence form


class Geometry(Record):
    """Turns a gradient and a length into a trial point. If `folded`, a smooth g counts as part of f."""

    three_sequence = False  # momentum moves a leading sequence, in place of extrapolating
    natural_length = False  # every search starts afresh from a length of 1
    leeway = 1.0  # how much more curvature than the geometry's own a trial may meet, and still pass the bound

    prox: Any  # a `LinkedProx`, unless a kernel needs the plugin itself
    ridge: float
    size: int  # of the penalised part of x
    scales: Vector  # 1 / the weight of each coordinate that has a quadratic h
    tilt: Vector  # as in `Metric`
    folded: bool
    scratch: Vector
    spare: Vector

    @staticmethod
    def shared_fields(problem: Problem, metric: Metric, folded: bool) -> dict[str, Any]:
        penalty, (scratch, spare) = problem.penalty, np.empty((2, metric.scales.size))
        terms = {"ridge": penalty.ridge, "size": penalty.size}
        return terms | metric._asdict() | {"folded": folded, "scratch": scratch, "spare": spare}

    @property
    def metric(self) -> Metric:
        return Metric(self.scales, self.tilt)

    def first_length(self, problem: Problem, iterates: Iterates, seed: int | None) -> float:
        """A length to start from: 1/L if there is a `seed` for estimating it, else one from the local curvature."""
        if seed is None:
            return local_step(problem, iterates.current, iterates.gradient, self.metric)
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
    def secant_products(self, s: Vector, r: Vector) -> tuple[float, float, float]:
        """s.s, s.r and r.r in the quadratic metric, for a move s and a change r in the gradient."""
        scales, tilt = self.scales, self.tilt
        ss = sr = rr = lean = pull = stiffness = 0.0
        for j in range(scales.size):
            ss += s[j] * (s[j] / scales[j])
            sr += s[j] * r[j]
            rr += r[j] * (r[j] * scales[j])
        for j in range(tilt.size):
            lean += tilt[j] * s[j]
            pull += tilt[j] * scales[j] * r[j]
            stiffness += tilt[j] * scales[j] * tilt[j]
        return ss + lean * lean, sr, rr - pull * (pull / (1.0 + stiffness))

    @kernel
    def linear_at_trial(self, iterates: Iterates, gradient: Vector) -> float:
        """gradient.(x+ - v)"""
        points, gamma, total = iterates.points, iterates.gamma, 0.0
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        for j in range(x.size):
            total += gradient[j] * differences(trial[j], x[j], behind[j], gamma, gamma)[1]
        return total


@kernel(inline=True, reorders=False)
def differences(trial: float, x: float, behind: float, beta: float, gamma: float) -> tuple[float, float, float]:
    """The trial less x, less v, and less x + beta d. Regrouping these would cancel digits."""
    return trial - x, (trial - x) - gamma * (x - behind), (trial - x) - beta * (x - behind)
