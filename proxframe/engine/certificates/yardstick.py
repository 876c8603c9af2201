"""What errors in the objective are measured against."""

import math

from proxframe.arrays import EPSILON
from proxframe.engine.problem import Problem
from proxframe.fusion import Given, Record, portable

# No certificate is finer than the rounding of the objective.
FINEST = 4 * EPSILON
# Near F = 0, errors are measured against this share of the decrease from the null model.
SHARE_OF_DECREASE = 1e-6
# Where F is mostly a constant of the loss, they are measured against this many times its excess over a perfect fit.
# No error is then asked for that is below this share of F.
_EXCESSES, _RESOLVED = 100.0, 1e-11
_CONTRADICTION = 1e-4  # by which a lower bound lies above the objective


class Yardstick(Record):
    tol: Given[float]
    null_value: Given[float]
    origin_value: Given[float]
    least_value: Given[float]

    @classmethod
    def of(cls, problem: Problem, tol: float) -> Yardstick:
        null, origin, least = problem.null_value, problem.origin_value, problem.least_value
        return cls(tol=tol, null_value=null, origin_value=origin, least_value=least)

    @portable
    def scale(self, objective: float) -> float:
        decrease = SHARE_OF_DECREASE * (self.null_value - objective)
        rounding = 1e-22 * abs(self.origin_value) + 1e-300
        size = decrease if abs(objective) < decrease < math.inf else abs(objective)
        size = rounding if size < rounding < math.inf else 1e-300 if size == 0 else size
        excess = _EXCESSES * (objective - self.least_value)
        if not (excess < size and self.tol > _RESOLVED):
            return size
        resolved = size * _RESOLVED / self.tol
        return resolved if resolved > excess else excess

    @portable
    def gap(self, objective: float, bound: float) -> float:
        """Bounds (F - F*) / |F*| if it is below 1. Infinite if the lower `bound` is too far above F to be believed."""
        gap, scale = objective - bound, self.scale(objective)
        if -gap > _CONTRADICTION * scale + 1e-12 * abs(self.origin_value):
            return math.inf
        relative = gap / (0.5 * scale if gap > 0.5 * scale else scale - gap)
        return FINEST if relative < FINEST else relative
