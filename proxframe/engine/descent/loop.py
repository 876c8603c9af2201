"""The proximal gradient loop, in which the prox, the mirror and the step, momentum and restart rules meet."""

import math

from proxframe.arrays import EPSILON, Vector
from proxframe.contracts import ACCEPT, Search, Trend
from proxframe.engine.descent.geometry import Geometry, Iterates, Move
from proxframe.engine.descent.rules import Rules
from proxframe.engine.history import Log
from proxframe.engine.objective import Objective
from proxframe.fusion import Record, kernel, portable
from proxframe.matrix.vectors import copy, fill

_MAX_ATTEMPTS = 200
# Below this share of |f|, differences of values are mostly rounding, so differences of gradients stand in.
_FINE = 1e-11
# Above this share, and within this many times its length, a trial's scores are accurate enough to stretch.
_COARSE, _STRETCH = 1e-8, 1e3
# Below this share, the gradient itself is rounding: there is nothing left to judge.
_SETTLED = 100 * EPSILON**2


class Descent(Record):
    objective: Objective
    geometry: Geometry
    rules: Rules
    iterates: Iterates
    move: Move
    search: Search
    trend: Trend
    momentum_memory: Vector  # after the last accepted step; then as planned for this step, and for the next
    planned_memory: Vector
    forecast_memory: Vector
    recent: Vector  # the last objectives
    trial_gradient: Vector  # taken ahead of the trial, by `trial_gamma`
    previous_gradient: Vector  # at x, for a rule that needs the secant or an f that is quadratic
    gradient_change: Vector  # to there from the point before, if f is quadratic
    quadratic: bool  # then the gradient at any v follows from those two, so another gamma costs no pass

    # The step rule's traits, which may be properties.
    growth: float
    reaims: bool  # each new length moves v, since the momentum depends on it
    safeguarded: bool  # and the momentum or the mirror calls for it
    judges_decrease: bool
    needs_secant: bool
    needs_subgradient: bool
    needs_slope: bool

    smooth_at_x: float = 0.0
    smooth_at_v: float = 0.0
    gradient_gamma: float = 0.0  # where `iterates.gradient` was taken
    base: float = 0.0  # F(v)
    trial_objective: float = 0.0
    trial_smooth_ahead: float = 0.0
    trial_gamma: float = 0.0
    line: float = 0.0  # the length at which the trial slot was filled, if other lengths can reuse it; else 0
    settled: bool = False
    steps: int = 0
    restarted: bool = False
    failures: int = 0

    @portable
    def advance(self, iterations: int, log: Log) -> bool:
        """Returns False after two searches in a row have failed, or once the objective is not finite."""
        while log.count < iterations:
            if self._search():
                was_reset = self.failures > 0
                self._improve()
                self._accept()
                log.add(self.search.objective, self.search.length, self.restarted or was_reset, self.objective)
                if not abs(self.search.objective) < math.inf:
                    return False
            else:
                self.failures += 1
                if self.failures == 2:
                    return False
                self._drop_momentum(True, False)
        return True

    @portable
    def _search(self) -> bool:
        search, iterates = self.search, self.iterates
        search.attempt, self.line = 0, 0.0
        search.length = self.rules.propose()
        asking = aiming = True
        while search.attempt < _MAX_ATTEMPTS and 0.0 < search.length < math.inf:
            if aiming:
                self._aim()
            # If the step does not start from v, shortening it need not bring a decrease: only the bound can judge.
            if self.safeguarded and not (iterates.beta == iterates.gamma and self.base < math.inf):
                asking = False
            on_line = self._try(True)
            verdict = self.rules.judge() if asking and not self.settled else ACCEPT
            if verdict == ACCEPT and self.safeguarded and not search.bound_holds():
                asking, verdict = False, search.shorter()
            if verdict == ACCEPT:
                if on_line:
                    self._try(False)
                return True
            search.length = verdict
            search.attempt += 1
            aiming = self.reaims or not asking
        return False

    @portable
    def _improve(self) -> None:
        """A chance to put a better point in the place of the accepted trial."""

    @portable
    def _aim(self) -> None:
        """Set the momentum for the length on trial, and have the gradient at v."""
        iterates, objective = self.iterates, self.objective
        x, behind = iterates.points[iterates.current], iterates.points[iterates.previous]
        while True:
            self._plan()
            if self.quadratic:
                self._look_ahead(iterates.gamma)
            elif iterates.gamma != self.gradient_gamma:
                gamma = self.gradient_gamma = iterates.gamma
                _, value = objective.gradient_ahead(
                    objective.nothing, iterates.current, iterates.previous, gamma, iterates.gradient
                )
                self.smooth_at_v = value + self.geometry.smooth_terms(x, behind, gamma, iterates.gradient)
            if iterates.gamma == 0.0 or abs(self.smooth_at_v) < math.inf:
                break
            self._drop_momentum(False, False)  # it led out of f's domain
        self.base = self.search.objective
        if iterates.gamma != 0.0 and self.judges_decrease:
            self.base = self.smooth_at_v + self.geometry.penalty(x, behind, iterates.gamma)

    @portable
    def _try(self, may_reuse: bool) -> bool:
        """Take the trial step. The pass that values it also takes the gradient that the next step should need.

        A rule that searches a straight line gets later trials from the scores of an earlier one, with no pass and
        no gradient. Returns whether this trial was such.
        """
        iterates, geometry, objective, length = self.iterates, self.geometry, self.objective, self.search.length
        geometry.step(iterates, length, self.move)
        trial, x = iterates.points[iterates.trial], iterates.points[iterates.current]
        size = length * abs(self.smooth_at_v)
        fine, coarse = self.move.distance < _FINE * size, self.move.distance > _COARSE * size
        at_trial = fine or self.quadratic or self.needs_slope or self.needs_secant or self.needs_subgradient
        gamma = self.trial_gamma = 0.0 if at_trial else self._forecast()
        if on_line := may_reuse and coarse and length < _STRETCH * self.line:
            value, slope = objective.along(iterates.current, iterates.trial, length / self.line)
            ahead, linear = value, slope * length / self.line
            fill(self.trial_gradient, 0.0)
        else:
            value, ahead = objective.gradient_ahead(trial, iterates.trial, iterates.current, gamma, self.trial_gradient)
            straight = self.needs_slope and iterates.beta == 0.0
            self.line, linear = length if straight and coarse and abs(value) < math.inf else 0.0, 0.0
        terms = geometry.smooth_terms(trial, x, gamma, self.trial_gradient)
        self.trial_smooth_ahead = ahead + terms
        value += terms if gamma == 0.0 else geometry.smooth_terms(trial, x, 0.0, objective.nothing)
        if fine or self.needs_slope:
            linear += geometry.linear_at_trial(iterates, self.trial_gradient)
        self._describe(value, linear, fine)
        return on_line

    @kernel
    def _plan(self) -> None:
        iterates, search = self.iterates, self.search
        copy(self.momentum_memory, self.planned_memory)
        beta, gamma, theta = 0.0, 0.0, 1.0
        if self.steps > 0 and not (self.restarted and self.geometry.three_sequence):
            ratio = search.length / search.last if search.iteration > 0 else 1.0
            beta, gamma, theta = self.rules.weights_at(self.planned_memory, ratio, search.length)
        if self.geometry.three_sequence:
            beta = gamma = _lead(theta, iterates.last_theta)
        elif self.restarted:
            beta = gamma = 0.0
        iterates.beta, iterates.gamma, iterates.theta = beta, gamma, theta

    @kernel
    def _look_ahead(self, gamma: float) -> None:
        """The gradient and the value of a quadratic f at x + gamma d."""
        iterates, at_x, change, slope = self.iterates, self.previous_gradient, self.gradient_change, 0.0
        x, behind, gradient = iterates.points[iterates.current], iterates.points[iterates.previous], iterates.gradient
        for j in range(x.size):
            gradient[j] = at_x[j] + gamma * change[j]
            slope += (at_x[j] + gradient[j]) * (x[j] - behind[j])
        self.smooth_at_v, self.gradient_gamma = self.smooth_at_x + 0.5 * gamma * slope, gamma

    @kernel
    def _forecast(self) -> float:
        """The next step's gamma, if this trial is accepted and lowers the objective."""
        self.trend.rise, self.trend.alignment = -1.0, self.move.alignment
        if self.rules.fires():
            return _lead(1.0, self.iterates.theta) if self.geometry.three_sequence else 0.0
        copy(self.planned_memory, self.forecast_memory)
        length = self.search.length
        _, gamma, theta = self.rules.weights_at(self.forecast_memory, _ratio(length, self.growth), length * self.growth)
        return _lead(theta, self.iterates.theta) if self.geometry.three_sequence else gamma

    @kernel(reorders=False)
    def _describe(self, smooth: float, linear_at_trial: float, fine: bool) -> None:
        """Turn the trial's measurements into what the step rule sees."""
        search, move, iterates = self.search, self.move, self.iterates
        length = search.length
        self.trial_objective = smooth + move.penalty
        stability = 1.9 * (1.0 - iterates.beta + iterates.gamma)
        search.allowance = self.geometry.leeway * move.distance / length * (stability if stability < 1.0 else 1.0)
        search.start_slope, search.slope = move.linear / length, linear_at_trial / length
        search.rise = self.trial_objective - search.objective
        if fine:
            search.excess = 0.5 * (linear_at_trial - move.linear)
            search.predicted = -2.0 * move.distance / length
            search.change = search.predicted + search.excess
            if iterates.beta == 0.0:
                search.rise = search.change
        else:
            search.excess = smooth - self.smooth_at_v - move.linear
            search.change = self.trial_objective - self.base
            search.predicted = search.change - search.excess
        noise = _SETTLED * (move.reach + search.first * abs(smooth))
        # An idle step may have grown so long that a real move would pass for a short one.
        shortening = (search.first / length) ** 2
        self.settled = fine and move.distance * (shortening if shortening > _FINE else _FINE) <= noise
        # Far along a flat direction, f may climb an exponential wall.
        self.settled &= search.excess <= _FINE * abs(self.smooth_at_v) + noise / (_FINE * search.first)
        if self.settled:
            search.excess = 0.0
        highest = self.base
        for value in self.recent:
            highest = value if value > highest else highest
        search.slack = highest - self.base

    @kernel
    def _accept(self) -> None:
        search, iterates, trend, geometry = self.search, self.iterates, self.trend, self.geometry
        if self.needs_secant:
            geometry.measure_secant(iterates, self.previous_gradient, self.trial_gradient, search)
        if self.needs_secant or self.quadratic:
            before, after, change = self.previous_gradient, self.trial_gradient, self.gradient_change
            for j in range(change.size):
                change[j], before[j] = after[j] - before[j], after[j]
            self.smooth_at_x = self.trial_smooth_ahead
        if self.needs_subgradient:
            search.subgradient_square = geometry.subgradient_square(iterates, self.trial_gradient, search.length)
        geometry.accept(iterates, self.trial_gradient)
        iterates.rotate()
        copy(self.trial_gradient, iterates.gradient)
        copy(self.planned_memory, self.momentum_memory)
        self.smooth_at_v, self.gradient_gamma = self.trial_smooth_ahead, self.trial_gamma
        if not (self.settled and search.length > search.last):  # or an idle step would grow without end
            search.last = search.length
        search.objective = self.recent[self.steps % self.recent.size] = self.trial_objective
        search.best = search.objective if search.objective < search.best else search.best
        search.iteration += 1
        if geometry.natural_length:
            search.iteration, search.last = 0, search.first
        self.steps += 1
        self.failures, self.restarted = 0, False
        trend.rise, trend.alignment = search.rise, self.move.alignment
        if self.rules.fires():
            self._drop_momentum(self.rules.reset_step, self._lead_is_lower())
        else:
            trend.age += 1

    @kernel
    def _lead_is_lower(self) -> bool:
        """Whether the three-sequence form's z is known to be better than x, which averages in all its past."""
        if not self.geometry.three_sequence:
            return False
        gamma = _lead(1.0, self.iterates.theta)
        if self.quadratic:
            self._look_ahead(gamma)
        return self.gradient_gamma == gamma and self.smooth_at_v + self.move.lead_penalty < self.search.objective

    @kernel
    def _drop_momentum(self, reset_step: bool, from_lead: bool) -> None:
        fill(self.momentum_memory, 0.0)
        if not from_lead:
            self.geometry.forget(self.iterates)
        self.restarted, self.trend.age = True, 1
        if reset_step:
            fill(self.rules.step_memory, 0.0)
            self.search.iteration, self.search.last = 0, self.search.first


@kernel(reorders=False)
def _lead(theta: float, last_theta: float) -> float:
    """The gamma for which x + gamma d is the point v of the three-sequence form."""
    return theta * (1.0 - last_theta) / last_theta


@kernel(reorders=False)
def _ratio(length: float, growth: float) -> float:
    """Rounded as the real ratio will be, so that the forecast gamma matches it exactly."""
    return (length * growth) / length
