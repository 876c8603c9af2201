"""The `sdca` method."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.parts import Method, Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.dual_point import assess_with_dual
from proxframe.engine.stochastic.ascent import Ascent
from proxframe.engine.stochastic.plan import objection_to_rows
from proxframe.engine.stochastic.sampling import draw
from proxframe.engine.stochastic.snapshots import SnapshotRun

# The damping holds the condition number to the number of rows, at which an epoch gains a constant factor. Each
# epoch that fails to gain halves that, down to this share, and a streak of this many gains raises it.
_LEAST_CONDITION, _STREAK = 0.1, 8
_TALL = 4  # rows for each feature
_INTERCEPT = 20.0  # its steps, over those along a typical direction of the features
_FAINTEST_DAMPING = 1e-9  # of the strong convexity; it keeps the prox's step finite
_MOST_SYNCS, _FEWEST_ROWS = 32, 1024


@dataclass(frozen=True)
class Sdca(Method):
    """Prox-SDCA: maximise the dual exactly in one row's variable u_i at a time, with x = grad g*(-X'u).

    It needs a strongly convex penalty. Where that is weak, and on the intercept, a proximal term around the best
    x so far damps the steps and leaves the optimum as it is. damping=false keeps it only where g has no curvature.
    """

    name = "sdca"
    max_iter = 20_000

    sampling: Literal["lipschitz", "uniform"] = "lipschitz"
    damping: bool = True

    def objection(self, parts: Parts) -> str | None:
        loss, prox = parts.loss, parts.prox
        if objection := objection_to_rows(self, parts):
            return objection
        if not (loss.convex and loss.has_conjugate and loss.diagonal_hessian):
            return (
                f"{self.label} needs a convex loss of one score at a time with a conjugate, "
                f"and {loss.label} is not one; use method 'svrg' or 'saga'"
            )
        if not (prox.convex and parts.ridge + np.max(prox.strong_convexity) > 0):
            cure = "add a ridge, or use" if prox.convex else "use"
            return f"{self.label} needs a strongly convex penalty, and {prox.label} is not; {cure} method 'auto'"
        return None

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return SdcaRun(self, problem, x, seed)


class SdcaRun(SnapshotRun):
    _streak, _is_damped = 0, True

    def __init__(self, method: Sdca, problem: Problem, x: Vector, seed: int) -> None:
        super().__init__(problem, x, seed)
        model, matrix = problem.model, self.conditioning.matrix
        sample, (features, outputs) = model.sample, model.shape
        self.method, self.damping, self.probabilities = method, np.empty_like(x), sample.labels.weights
        self.anchor = self.now  # the point to which the damping pulls
        self.condition = float(self.n_rows * outputs)
        self.ascent = Ascent.of(self.conditioning)
        # Between syncs x follows a quadratic model of the penalty, which is poor at a kink. A sync costs the features.
        most = 1 if problem.penalty.prox.smooth else _MOST_SYNCS
        self.syncs = max(1, min(most, self.n_rows // _FEWEST_ROWS, matrix.entries // (16 * features)))

    def fit(self) -> None:
        conditioning, frame, ascent, penalty = self.conditioning, self.frame, self.ascent, self.problem.penalty
        # A loss with kinks has slopes of about 1, so over the distance that it must cover it bends by 1 / its value.
        bound = math.inf if ascent.smooth else 1 / (abs(self.anchor.objective) or 1.0)
        conditioning.measure_bends(self.anchor.slot, bound, self.anchor.objective)
        diagonal = conditioning.fit_columns(lazy=False)
        convexity = np.zeros_like(diagonal)
        own = penalty.prox.strong_convexity
        convexity[: frame.size] = penalty.ridge + (own if penalty.separable else np.min(own))
        wanted = _least_damping(diagonal, convexity, self.condition) * diagonal - convexity
        self.damping[:] = np.maximum(wanted * (self.method.damping | (convexity == 0)), _FAINTEST_DAMPING * convexity)
        self.damping[: frame.size] = penalty.prox.pool(self.damping[: frame.size])
        self._is_damped = bool((self.damping > 0.1 * convexity)[: frame.size].any())
        if frame.intercept:  # every row shares it, so steps that are long beside the features' would tie them together
            lengths = (diagonal / (convexity + self.damping))[: frame.size].sum() / frame.outputs
            longest = min(_INTERCEPT * lengths / min(self.n_rows, frame.gain.size), self.condition / 10)
            self.damping[frame.size :] = diagonal[frame.size :] / longest
        frame.scales[:] = 1 / (convexity + self.damping)

        ascent.follow(conditioning)
        chances = (conditioning.weights > 0) * 1.0
        if self.method.sampling == "lipschitz":
            chances += conditioning.bends * ascent.norms
        self.probabilities = chances / chances.sum()

    def epoch(self, log: Log) -> bool:
        frame = self.frame
        anchor = frame.from_engine(self.anchor.x)
        for part in np.array_split(draw(self.probabilities, self.n_rows, self.rng), self.syncs):
            frame.place(self._primal(anchor), self.ascent.coefficients)
            self.ascent.run(part)
        self.count_visits(self.n_rows)
        self.now = self.evaluate(frame.to_engine(self._primal(anchor)), 1 - self.anchor.slot)
        # Following a point that is worse would feed the noise back into the next epoch.
        if self.now.objective - self.rounding() <= self.anchor.objective:
            self.anchor = self.now
        self._adapt_damping(gained=self.anchor is self.now)
        log.add(self.now.objective, math.nan, False, self.problem.objective)
        return True

    def _adapt_damping(self, gained: bool) -> None:
        """Under a loss with kinks, failures say little. Its damping only eases, and on tall data not even that."""
        smooth, self._streak = self.ascent.smooth, self._streak + 1 if gained else 0
        if not gained and smooth and self.condition > _LEAST_CONDITION * self.ascent.duals.size:
            self.condition, self.next_fit = self.condition / 2, 0
        elif self._streak >= _STREAK and self._is_damped and (smooth or self.n_rows < _TALL * self.frame.gain.size):
            self.condition, self.next_fit, self._streak = min(4 * self.condition, 1e30), 0, 0

    def assess(self, certifier: Certifier) -> Assessment:
        if self.ascent.smooth:
            return super().assess(certifier)
        return assess_with_dual(certifier, self.now.x, self.ascent.duals)

    def _primal(self, anchor: Vector) -> Vector:
        """The x that goes with the duals: it minimises u.Xx + g(x) + the ridge + the damping."""
        frame, penalty = self.frame, self.problem.penalty
        steps, x = self.damping.copy(), np.empty_like(anchor)
        steps[: frame.size] += penalty.ridge
        steps = 1 / steps
        frame.collect(self.ascent.sums, x)
        x = (self.damping * anchor - x) * steps
        penalty.prox.scaled_prox(x[: frame.size], 1.0, steps)
        return x


def _least_damping(diagonal: Vector, convexity: Vector, condition: float) -> float:
    """About the least share of the `diagonal` that, where the convexity falls short of it, gives this condition."""
    ratios = convexity / diagonal
    share = 10 / condition  # no one coordinate takes up much of it
    while (1 / np.maximum(ratios, share)).sum() > condition:
        share *= 2
    return share
