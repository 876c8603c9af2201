"""When the certificate's Newton solve is worth its cost."""

import math

# About what a solve costs, in passes over the data.
_COST = 40


class SolveSchedule:
    least_distance = 0.0  # to the optimum, relative to the objective, as the last solve found it
    _passes, _stationarity = 0.0, math.inf  # at the last check
    _pace = math.inf  # the fall in the logarithm of the stationarity for each pass since the check before
    _spent = 0.0  # passes, on solves
    _below, _after = math.inf, 0.0  # the stationarity, or else the passes, at which to solve again

    def __init__(self, tol: float) -> None:
        self.tol = tol

    @property
    def budget(self) -> int:
        """Hessian products for the next solve. They grow with the method's own passes."""
        return 100 + int(self._passes - self._spent)

    def observe(self, passes: float, stationarity: float) -> None:
        if passes > self._passes:
            falls = self._stationarity > stationarity > 0
            self._pace = math.log(self._stationarity / stationarity) / (passes - self._passes) if falls else 0.0
        self._passes, self._stationarity = passes, stationarity

    def is_due(self, gap: float | None) -> bool:
        """`gap` is None for a problem that has none."""
        if not 0 <= self._stationarity <= self.tol or self.tol == 0:
            return False
        # A gap falls as the root of the stationarity, and the method may close it for less than a solve costs.
        if gap is not None and self._pace * _COST > 2 * math.log(min(gap, 1.0) / self.tol):
            return False
        return self._stationarity <= self._below or self._passes >= self._after

    def solved(self, passes: float, least_distance: float, again: bool) -> None:
        """Unless it may come `again` at once, the next waits for progress or for half as many passes more."""
        self.least_distance = least_distance
        self._below = self._stationarity * min(0.1, self.tol / max(least_distance, self.tol))
        self._spent += passes - self._passes
        self._passes, self._after = passes, passes + (0 if again else 0.5 * (passes - self._spent))
