"""When the certificate's Newton solve is worth its cost."""

import math

from proxframe.engine.pass_costs import step_cost, steps_per_call
from proxframe.engine.problem import Problem
from proxframe.matrix.gram import gram_cost

# About what a solve costs: in passes over the data, and in Python beside a plain certificate.
_COST, _CERTIFICATES = 40, 12
# Where the method can close a gap unaided, solves may take about this share of its passes.
_SHARE = 0.1
_FEW_PRODUCTS = 2
_FAR_FURTHER = 1e-6  # in stationarity
_UNTAKEN = 10.0  # a gap that has not been taken, over the root of the stationarity
_WELL_WITHIN = 0.003  # the stationarity over tol


class SolveSchedule:
    least_distance = 0.0  # to the optimum, relative to the objective, as the last solve found it
    _passes, _stationarity = 0.0, math.inf  # at the last check
    _pace = math.inf  # the fall in the logarithm of the stationarity for each pass since the check before
    _spent = 0.0  # passes, on solves
    _below, _after = math.inf, 0.0  # the stationarity, or else the passes, at which to solve again

    def __init__(self, problem: Problem, tol: float, has_gap: bool) -> None:
        self.problem, self.tol, self.has_gap = problem, tol, has_gap

    def observe(self, passes: float, stationarity: float) -> None:
        if passes > self._passes:
            falls = self._stationarity > stationarity > 0
            self._pace = math.log(self._stationarity / stationarity) / (passes - self._passes) if falls else 0.0
        self._passes, self._stationarity = passes, stationarity

    def is_due(self, gap: float, frugal: bool) -> bool:
        if not self._stationarity <= self.tol or self.tol == 0:
            return False
        # A gap falls as the root of the stationarity, and the method may close it for less than a solve costs.
        gap = min(gap if gap < math.inf else _UNTAKEN * math.sqrt(self._stationarity) + self.tol, 1.0)
        if self.has_gap and self._pace * (_COST + self._overhead(frugal)) > 2 * math.log(gap / self.tol):
            return False
        # From further in, the first solve is likelier to be the last, and a few rows may do for it.
        ahead = math.log(self._stationarity / (_WELL_WITHIN * self.tol) + 1e-300)
        if not (self.has_gap or self._spent) and 0 < ahead < self._pace * self._worth(frugal) < math.inf:
            return False
        return self._passes >= self._after or (self._stationarity <= self._below and not self.has_gap)

    def _overhead(self, frugal: bool) -> float:
        """The passes that a solve's Python is worth, to a method whose own steps need none."""
        model = self.problem.model
        return 0.0 if frugal or not model else _CERTIFICATES * steps_per_call(model.sample)

    def _worth(self, frugal: bool) -> float:
        """The passes that a solve is worth: a few products, and a Gram matrix unless the method builds such too."""
        sample = self.problem.model and self.problem.model.sample
        if frugal or not sample or sample.remote:
            return _FEW_PRODUCTS
        gram = gram_cost(sample.matrix, sample.matrix.n_columns) * sample.outputs
        return min(_FEW_PRODUCTS + gram / step_cost(sample), _COST) + self._overhead(frugal) / 2

    def budget(self, last: bool) -> int:
        """Hessian products for a solve. They grow with the method's own passes."""
        own = self._passes - self._spent
        return int(_COST + _SHARE * own if self.has_gap and not last else 10 * _COST + own)

    def solved(self, passes: float, least_distance: float, again: bool, outrun: bool) -> None:
        """Unless it may come `again` at once, the next solve waits for progress or for more passes.

        One that was `outrun` used up its products and settled nothing, and so would another from nearby.
        """
        cost, own = passes - self._passes, self._passes - self._spent
        wait = 0 if again else min(cost / _SHARE, 2 * own) if self.has_gap else own / 2
        wait = max(wait, cost) if outrun else wait
        self._passes, self._after, self._spent = passes, passes + wait, self._spent + cost
        progress = min(_FAR_FURTHER if outrun else 0.1, self.tol / max(least_distance, self.tol))
        self._below = self._stationarity * progress
        self.least_distance = least_distance
