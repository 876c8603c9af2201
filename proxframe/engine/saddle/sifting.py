"""Dual coordinate ascent on the rows near a kink, for a non-smooth loss under a quadratic penalty: a linear SVM, say.

At the optimum most rows lie on a straight piece of the loss, where their duals rest at its slope. Each iteration
picks the other rows from the scores of one pass, and sweeps them in random order, dropping those that come to rest.
"""

import math
from collections.abc import Callable

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.objective import DIRECTION
from proxframe.engine.parts import Run
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.dual_point import DualPoints
from proxframe.engine.stochastic.ascent import Ascent
from proxframe.engine.stochastic.conditioning import Conditioning
from proxframe.engine.stochastic.estimate import LOOKAHEAD
from proxframe.engine.stochastic.sampling import shuffle
from proxframe.fusion import kernel
from proxframe.matrix.vectors import dot

_GAIN = 0.03  # an iteration aims to cut the gap to this share
_MARGIN = 3.0  # a row rests if no kink is within this many typical misses of its score
_PASSES, _FEWEST_VISITS = 10, 20_000  # an iteration's budget
_INTERCEPT_SHARE = 0.03  # of a row's squared length
_PATIENCE = 10  # iterations in which the gap must halve


class Sieve(Ascent):
    active: Indices
    count: int = 0  # of the active rows
    margin: float = 0.0
    pull: float = 0.0  # the intercept's scale, or 0 without one
    intercept: float = 0.0  # the frame's, if the duals summed to zero
    lever: float = 0.0  # what a unit of that sum costs in the gap

    @kernel
    def select(self, scores: Vector) -> float:
        """Make the rows that do not rest active. Returns the gap."""
        gap = squares = 0.0
        for i in range(scores.size):
            miss = self._miss(i, scores[i])
            gap, squares = gap + self.labels.weights[i] * miss, squares + self.labels.weights[i] * miss * miss
        self.margin, count = _MARGIN * squares / gap if gap > 0.0 else 0.0, 0
        for i in range(scores.size):
            self.active[count] = i
            count += not self._rests(i, scores[i])
        self.count = count
        return gap + self.lever * abs(self.sums[-1])

    @kernel
    def sweep(self, target: float, budget: int, seed: int) -> int:
        """Until the active rows' part of the gap is at most `target`, or the `budget` is spent. Returns the visits."""
        active, weights, visits, gap = self.active, self.labels.weights, 0, math.inf
        self.bias, self.drift = self.coefficients[-1], 0.0
        while gap > target and visits < budget and self.count > 0:
            count, kept, gap, squares = self.count, 0, 0.0, 0.0
            shuffle(active[:count], seed + visits)
            for place in range(count):
                if place + LOOKAHEAD < count:
                    self.rows.fetch(active[place + LOOKAHEAD])
                i = active[place]
                z = self.score(i, 0, 1)
                if not self._rests(i, z):
                    miss = self._miss(i, z)
                    gap, squares = gap + weights[i] * miss, squares + weights[i] * miss * miss
                    self.step(i, 0, 1, z)
                    active[kept], kept = i, kept + 1
            self.count, visits = kept, visits + count
            self.margin = _MARGIN * squares / gap if gap > 0.0 else 0.0
            # The intercept is the multiplier of the constraint that the duals sum to zero.
            self.intercept -= self.pull * self.sums[-1]
            self.bias -= self.pull * self.sums[-1]
            gap += self.lever * abs(self.sums[-1])
        return visits

    @kernel(inline=True, reorders=False)
    def _rests(self, i: int, z: float) -> bool:
        y, weight, dual = self.labels.targets[0, i], self.labels.weights[i], self.duals[0, i]
        below, above = self.loss.derivative(z - self.margin, y), self.loss.derivative(z + self.margin, y)
        return (weight * below == dual) & (weight * above == dual)

    @kernel(inline=True, reorders=False)
    def _miss(self, i: int, z: float) -> float:
        """The slack in Fenchel's inequality. As the slopes are about 1, it is also about the way to the kink."""
        y, weight = self.labels.targets[0, i], self.labels.weights[i]
        slope = self.duals[0, i] / weight * (1.0 - 1e-15)  # rounding must not take it out of the conjugate's domain
        slack = self.loss.value(z, y) + self.loss.conjugate(slope, y) - slope * z
        return slack if (weight > 0.0) & (slack > 0.0) else 0.0


def can_sift(problem: Problem) -> bool:
    loss, penalty = problem.model.loss, problem.penalty
    quadratic = penalty.separable and penalty.prox.smooth and penalty.ridge + np.min(penalty.prox.strong_convexity) > 0
    return bool(quadratic and not loss.smooth and loss.has_conjugate and problem.model.shape[1] == 1)


class Sifting(Run):
    """Where the gap closes slowly, as on badly scaled columns, the run that `successor(x)` starts takes over."""

    def __init__(
        self, problem: Problem, x: Vector, rng: np.random.Generator, successor: Callable[[Vector], Run]
    ) -> None:
        self.problem, self.rng, self.successor, self._x = problem, rng, successor, x
        self.duals = DualPoints(problem)
        self.heir: Run | None = None
        conditioning, penalty = Conditioning(problem, rng), problem.penalty
        self.frame = frame = conditioning.frame
        self.n_rows, size = conditioning.matrix.n_rows, frame.size
        self.sieve = sieve = Sieve.of(conditioning, active=np.empty(self.n_rows, np.int64))
        frame.scales[:size] = 1 / (penalty.ridge + penalty.prox.strong_convexity)
        if frame.intercept:
            lengths = conditioning.fit_columns(lazy=False)[:size] * frame.scales[:size]
            sieve.pull = frame.scales[-1] = _INTERCEPT_SHARE * float(lengths.sum())
            sieve.intercept, sieve.lever = problem.null[-1], abs(problem.null_value)
        sieve.follow(conditioning)
        self.point = frame.from_engine(problem.null)
        self.gaps: list[float] = []
        self.allowed = 0.0  # the gap at which the run has converged
        self._survey(problem.null)

    @property
    def x(self) -> Vector:
        return self.heir.x if self.heir else self._x

    def advance(self, iterations: int, log: Log) -> bool:
        for done in range(iterations):
            if not self.heir and self._is_slow():
                self.heir = self.successor(self._x)
                self.patience = self.heir.patience
            if self.heir:
                return self.heir.advance(iterations - done, log)
            self._sweep()
            log.add(self._survey(self._x), math.nan, False, self.problem.objective)
        return True

    def assess(self, certifier: Certifier) -> Assessment:
        if self.heir:
            return self.heir.assess(certifier)
        found = self.duals.assess(certifier, self._x, self.sieve.duals)
        self.allowed = certifier.tol * certifier.scale(found.objective)
        return found

    def check_interval(self, iteration: int) -> int:
        if self.heir or not self.gaps[-1] > self.allowed > 0:
            return 1
        return max(1, min(3, int(math.log(self.allowed / self.gaps[-1], _GAIN))))

    def _is_slow(self) -> bool:
        return len(self.gaps) > _PATIENCE and not min(self.gaps[-_PATIENCE:]) < 0.5 * min(self.gaps[:-_PATIENCE])

    def _sweep(self) -> None:
        frame, sieve, point = self.frame, self.sieve, self.point
        frame.place(point, sieve.coefficients)
        budget = max(_PASSES * self.n_rows, _FEWEST_VISITS)
        before = sieve.duals.copy()
        visits = sieve.sweep(_GAIN * self.gaps[-1], budget, int(self.rng.integers(2**62)))
        self.problem.objective.passes += visits / self.n_rows
        if visits >= budget:
            self._leap(sieve.duals - before)
        frame.collect(sieve.sums, point)
        point *= -frame.scales
        point[frame.size :] += sieve.intercept
        self._x = frame.to_engine(point)

    def _leap(self, drift: Table) -> None:
        """Nearly equal rows trade their duals in tiny steps. Go on that way, ever further, while the dual gains."""
        sieve, start = self.sieve, self.sieve.duals.copy()
        least = math.inf
        for length in (0.0, *4.0 ** np.arange(12)):
            u = self.duals.inside(start + length * drift)
            gradient = self.duals.transposed(u)
            own = self.frame.gradient(gradient)
            cost = self.problem.objective.conjugate(DIRECTION, 1.0) + dot(own, self.frame.scales * own) / 2
            cost -= sieve.intercept * u.sum()
            if not cost < least:
                return
            least, sieve.duals[:] = cost, u
            self.frame.raw_gradient(gradient, sieve.sums)

    def _survey(self, x: Vector) -> float:
        """Choose the rows from the scores at x. Returns the objective there."""
        value = self.problem.objective.value(x, 0)
        self.gaps.append(self.sieve.select(self.problem.model.slots[0][0]))
        return value + self.problem.penalty.value(x)
