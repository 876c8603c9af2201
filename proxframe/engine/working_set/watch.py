"""Noticing that cycling will not finish."""

import math

from proxframe.engine.certificates.certifier import Assessment
from proxframe.engine.pass_costs import step_cost
from proxframe.engine.quadratic.costs import measuring_cost, root_cost
from proxframe.engine.quadratic.subproblem import Subproblem

_BRISK = 0.1  # an iteration that takes the stationarity below this share of its least so far
_STANDSTILL = 1e-3  # a fall in F, as a share of the allowed error
_BLOCKED, _MEASURING = 0.2, 0.5


class Watch:
    """Slow iterations may go on until they have cost as much as a thorough solve, unless they get nowhere."""

    _stationarity = _certificate = _objective = _fall = math.inf
    _wasted, _idle, _settled = 0.0, 0, 0.0

    def is_slow(self, sub: Subproblem, found: Assessment, allowed: float) -> bool:
        """After each iteration. `allowed` is the error in F that the tolerance allows."""
        work = sub.take_work()
        brisk = found.stationarity < _BRISK * self._stationarity
        falls = self._objective - found.objective > _STANDSTILL * allowed
        self._idle = 0 if brisk or falls or found.certificate < 0.9 * self._certificate else self._idle + 1
        self._stationarity = min(self._stationarity, found.stationarity)
        self._certificate, self._objective = min(self._certificate, found.certificate), found.objective
        if brisk:
            return False
        sample = sub.model.sample
        self._wasted += work + step_cost(sample)
        cost = root_cost(sample, sub.places.size)
        return self._wasted > cost or (self._idle >= 3 and cost < math.inf)

    def has_earned_measuring(self, sub: Subproblem) -> bool:
        """Whether slow iterations have cost a good share of what an exact Hessian would."""
        return self._wasted > _MEASURING * measuring_cost(sub.model.sample, sub.places.size)

    def is_finished(self, fall: float, least: float, length: float) -> bool:
        """After each thorough iteration: whether it is the third running to lower F by `least` or less.

        Falls that are gathering pace do not count. A step that was cut short has found a row for the next model, and
        counts for less.
        """
        idle = least > 0 and fall < least and not 0 < 3 * self._fall < fall
        self._settled, self._fall = self._settled + (_BLOCKED if 0 < length < 0.3 else 1) if idle else 0, fall
        return self._settled >= 3
