"""Dual coordinate ascent on the rows near a kink, for a loss with a kink or a margin under a ridge: a linear SVM, say.

At the optimum most rows lie on a straight piece of the loss, where their duals rest at its slope. Each iteration
picks the other rows from the scores of one pass, and sweeps them in random order, dropping those that come to rest.
Nearly equal rows trade their duals in tiny steps, so momentum carries each sweep's move into the next,
and such rows get further steps of their own.
"""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Loss, Prox
from proxframe.data import Sample
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.objective import DERIVATIVES, NOTHING
from proxframe.engine.parts import Run
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.dual_point import DualPoints
from proxframe.engine.stochastic.ascent import Ascent
from proxframe.engine.stochastic.conditioning import Conditioning
from proxframe.engine.stochastic.estimate import LOOKAHEAD
from proxframe.fusion import kernel
from proxframe.maths import clip, dot
from proxframe.matrix import Matrix
from proxframe.matrix.sampling import shuffle
from proxframe.matrix.vectors import extrapolate_in_place

_GAIN = 0.07  # an iteration aims to cut the gap to this share
_PASSES, _MOST_PASSES, _FEWEST_VISITS = 5, 50, 20_000  # an iteration's budget, which doubles while the sieve is right
_LEAST_CAUTION, _MOST_CAUTION = 0.7, 10.0
_MISLED = 7.0  # the sieve was wrong if the whole gap is this many times that of the rows that it kept
_NOISY = 2.3  # a gap that grows by this factor is being driven by the momentum
_STEADY, _MOST = 8, 0.8  # sweeps with the momentum unbroken, and the share of the squared move that is most of it
_INTERCEPT_SHARE = 0.1  # of a row's squared length
_WORST_START = 8.0  # twice the penalty, over the objective
_LOST = 1e6  # a gap, over the null model's objective
_TALL = 4  # rows for each feature
_PATIENCE, _TRIAL = 10, 2  # iterations in which the gap must halve, and those for its first halving if f is smooth


class Sieve(Ascent):
    active: Indices
    limits: Table  # the least and the greatest dual of each row
    duals_behind: Vector  # these four are as the last sweep but one left them
    coefficients_behind: Vector
    bias_behind: float = 0.0
    drift_behind: float = 0.0
    count: int = 0  # of the active rows
    caution: float = _LEAST_CAUTION
    margin: float = 0.0  # a row rests if no kink is this near its score; it is `caution` typical misses
    gap: float = math.inf  # of the active rows, in the last sweep
    pull: float = 0.0  # the intercept's scale, or 0 without one
    intercept: float = 0.0  # the frame's, if the duals summed to zero
    lever: float = 0.0  # what a unit of that sum costs in the gap

    @kernel
    def measure(self, scores: Vector) -> float:
        """Returns the gap of all the rows, and sets the margin."""
        weights, gap, squares = self.labels.weights, 0.0, 0.0
        for i in range(scores.size):
            miss = self._miss(i, scores[i])
            gap, squares = gap + weights[i] * miss, squares + weights[i] * miss * miss
        return self._tally(gap, squares)

    @kernel
    def select(self, scores: Vector) -> None:
        """Make the rows that do not rest active."""
        active, count = self.active, 0
        for i in range(scores.size):
            active[np.uint64(count)] = i
            count += not self._rests(i, scores[i])
        self.count = count

    @kernel
    def sweep(self, target: float, budget: int, seed: int) -> int:
        """Until the active rows' part of the gap is at most `target`, or the `budget` is spent. Returns the visits."""
        active, weights, duals, behind = self.active, self.labels.weights, self.duals[0], self.duals_behind
        visits, age, least, count = 0, 0, math.inf, self.count
        self.bias, self.drift, self.gap = self.coefficients[-1], 0.0, math.inf
        self.book(1.0)
        while self.gap > target and visits < budget and self.count > 0:
            self._extrapolate(count, age / (age + 4))
            count, kept, gap, squares, alignment = self.count, 0, 0.0, 0.0, 0.0
            shuffle(active[:count], seed + visits)
            for place in range(count):
                if place + LOOKAHEAD < count:
                    self.rows.fetch(active[place + LOOKAHEAD])
                i: Any = np.uint64(active[place])  # unsigned, to spare each use a check for wrapping
                z = self.score(i, 0, 1)
                if not self._rests(i, z):
                    miss = self._miss(i, z)
                    gap, squares = gap + weights[i] * miss, squares + weights[i] * miss * miss
                    alignment += self.step(i, 0, 1, z) * self.norms[i] * (duals[i] - behind[i])
                    active[place], active[np.uint64(kept)], kept = active[np.uint64(kept)], i, kept + 1
            self.count, self.gap, visits = kept, self._tally(gap, squares), visits + count
            visits += self._dwell() if age >= _STEADY else 0
            # The intercept is the multiplier of the constraint that the duals sum to zero.
            shift = self.pull * self.sums[-1]
            self.intercept, self.bias, self.bias_behind = (
                self.intercept - shift,
                self.bias - shift,
                self.bias_behind - shift,
            )
            noisy = gap > _NOISY * least
            age = age // 5 if noisy or alignment <= 0.0 else age + 1
            least = gap if noisy or gap < least else least
        self.book(-1.0)
        return visits

    @kernel
    def _dwell(self) -> int:
        """If a few rows made most of the last move, spend half a sweep on those alone. Returns the visits."""
        active, duals, behind, count = self.active, self.duals[0], self.duals_behind, self.count
        total, theirs, few = 0.0, 0.0, 0
        for i in active[:count]:
            total += (duals[i] - behind[i]) ** 2
        for place in range(count):
            i = active[place]
            square = (duals[i] - behind[i]) ** 2
            if square * count > total:
                active[place], active[few] = active[few], i
                few += 1
                theirs += square
        rounds = count // (2 * few) if theirs > _MOST * total else 0
        for _ in range(rounds):
            for i in active[:few]:
                self.step(i, 0, 1, self.score(i, 0, 1))
        return rounds * few

    @kernel
    def _extrapolate(self, count: int, weight: float) -> None:
        """Go on by this share of the last sweep's move, which was of `count` rows. Those that it dropped stay put."""
        extrapolate_in_place(self.coefficients, self.coefficients_behind, weight)
        drift = weight * (self.drift - self.drift_behind)
        self.bias, self.bias_behind = self.bias + weight * (self.bias - self.bias_behind), self.bias
        self.drift, self.drift_behind = self.drift + drift, self.drift
        self.sums[-1] += drift
        active, duals, behind, limits = self.active, self.duals[0], self.duals_behind, self.limits
        for place in range(count):
            i: Any = np.uint64(active[place])
            duals[i], behind[i] = duals[i] + weight * (duals[i] - behind[i]), duals[i]
            self.assign(i, 0, 1, clip(duals[i], limits[0, i], limits[1, i]) if place < self.count else behind[i])

    @kernel(inline=True)
    def _tally(self, gap: float, squares: float) -> float:
        self.margin = self.caution * squares / gap if gap > 0.0 else 0.0
        return gap + self.lever * abs(self.sums[-1])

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


def can_sift(loss: Loss, prox: Prox, ridge: float, sample: Sample) -> bool:
    """A smooth loss must be flat beyond a margin, and the data not tall, where Newton steps are the faster."""
    if not (prox.separable and prox.smooth and loss.has_conjugate and sample.outputs == 1):
        return False
    suits = not loss.smooth or (loss.has_margin and sample.matrix.n_rows <= _TALL * sample.matrix.n_columns)
    return bool(suits and ridge + np.min(prox.strong_convexity) > 0)


class Sifting(Run):
    def __init__(self, problem: Problem, x: Vector, rng: np.random.Generator) -> None:
        self.rng = rng
        self._start(problem, x, None)

    def _start(self, problem: Problem, x: Vector, duals: Vector | None) -> None:
        """`duals` are those that gave x, under a nearby alpha."""
        self.problem, self._x = problem, x
        self.duals = DualPoints(problem)
        conditioning, penalty = Conditioning(problem, self.rng), problem.penalty
        self.frame = frame = conditioning.frame
        self.n_rows, size = conditioning.matrix.n_rows, frame.size
        self.sieve = sieve = Sieve.of(
            conditioning,
            active=np.empty(self.n_rows, np.int64),
            limits=self.duals.limits[:, 0],
            duals_behind=np.zeros(self.n_rows),
            coefficients_behind=np.zeros(size + 1),
        )
        frame.scales[:size] = 1 / (penalty.ridge + penalty.prox.strong_convexity)
        if frame.intercept:
            lengths = conditioning.fit_columns(lazy=False)[:size] * frame.scales[:size]
            sieve.pull = frame.scales[-1] = _INTERCEPT_SHARE * float(lengths.sum())
            sieve.intercept, sieve.lever = problem.null[-1], abs(problem.null_value)
        sieve.follow(conditioning)
        self.point = frame.from_engine(problem.null)
        self.gaps: list[float] = []
        self.passes = _PASSES
        self.allowed = 0.0  # the gap at which the run has converged
        self._objective = math.inf
        if sieve.smooth or duals is not None:  # or else nothing is measured against x
            self._objective = problem.objective.gradient(x, 0, NOTHING) + penalty.value(x)
        if sieve.smooth and not (x == problem.null).all():
            duals = problem.model.slots[DERIVATIVES, 0]
        taken = duals is not None and self._take_up(duals, x, conditioning.matrix)
        self._survey(self._follow_duals() if taken else problem.null)

    def _take_up(self, duals: Vector, x: Vector, matrix: Matrix) -> bool:
        """Start from the duals that go with x, unless they stand for a point that is far worse."""
        problem, sieve, frame = self.problem, self.sieve, self.frame
        sums, point = np.zeros(sieve.sums.size), np.empty(x.size)
        matrix.combine(0, matrix.n_rows, 0, matrix.n_columns, duals, sums[:-1], False)
        sums[-1] = duals.sum()
        frame.collect(sums, point)
        if not dot(point, frame.scales * point) < _WORST_START * min(self._objective, problem.null_value):
            return False
        sieve.duals[0], sieve.sums[:] = duals, sums
        sieve.intercept = frame.from_engine(x)[-1] * frame.intercept
        return True

    @property
    def x(self) -> Vector:
        return self._x

    def resume(self, problem: Problem) -> Run | None:
        """A smooth loss has its duals in its slopes at x, and needs no help to start anew."""
        model, penalty = problem.model, problem.penalty
        if self.sieve.smooth or not can_sift(model.loss, penalty.prox, penalty.ridge, model.sample):
            return None
        self._start(problem, self._x, self.sieve.duals[0])
        return self

    def advance(self, iterations: int, log: Log) -> bool:
        for _ in range(iterations):
            objective = self._survey(x := self._sweep())
            # Dual steps may leave x far worse for a while, which a successor that goes downhill would suffer from.
            if objective < self._objective or not self.sieve.smooth:
                self._x, self._objective = x, objective
            log.add(self._objective, math.nan, False, self.problem.objective)
        return True

    def assess(self, certifier: Certifier) -> Assessment:
        found = self.duals.assess(certifier, self._x, self.sieve.duals)
        self.allowed = certifier.tol * certifier.scale(found.objective)
        return found

    def check_interval(self, iteration: int) -> int:
        if not self.gaps[-1] > self.allowed > 0:
            return 1
        return max(1, min(3, int(math.log(self.allowed / self.gaps[-1], _GAIN))))

    def is_slow(self) -> bool:
        """Whether the gap has all but stopped closing, as it does on badly scaled columns."""
        gaps, null_value = self.gaps, abs(self.problem.null_value)
        if self.sieve.smooth and (
            not gaps[-1] < _LOST * null_value or (len(gaps) > _TRIAL and min(gaps) > null_value / 2)
        ):
            return True
        return len(gaps) > _PATIENCE and not min(gaps[-_PATIENCE:]) < 0.5 * min(gaps[:-_PATIENCE])

    def _sweep(self) -> Vector:
        """Returns the x that goes with the new duals."""
        frame, sieve, point = self.frame, self.sieve, self.point
        frame.place(point, sieve.coefficients)
        budget = max(self.passes * self.n_rows, _FEWEST_VISITS)
        target = max(_GAIN * self.gaps[-1], 0.7 * min(self.allowed, self.gaps[-1]))
        self.problem.objective.passes += sieve.sweep(target, budget, int(self.rng.integers(2**62))) / self.n_rows
        return self._follow_duals()

    def _follow_duals(self) -> Vector:
        """Set the frame's point to the one that goes with them. Returns it in the engine's coordinates."""
        frame, point = self.frame, self.point
        frame.collect(self.sieve.sums, point)
        point *= -frame.scales
        point[frame.size :] += self.sieve.intercept
        return frame.to_engine(point)

    def _survey(self, x: Vector) -> float:
        """Choose the rows from the scores at x. Returns the objective there."""
        value, sieve = self.problem.objective.value(x, 0), self.sieve
        scores = self.problem.model.slots[0][0]
        self.gaps.append(sieve.measure(scores))
        if self.gaps[-1] > _MISLED * sieve.gap:
            self.passes, sieve.caution = _PASSES, min(3 * sieve.caution, _MOST_CAUTION)
        elif sieve.gap < math.inf:
            self.passes, sieve.caution = min(2 * self.passes, _MOST_PASSES), max(sieve.caution / 1.5, _LEAST_CAUTION)
        sieve.select(scores)
        return value + self.problem.penalty.value(x)
