"""An exact line search on a convex function, from its slopes alone."""

import math
from typing import Any

from proxframe.fusion import portable


@portable
def line_root(line: Any, first_slope: float) -> float:
    """The length, at most 1, at which `line.slope_at` nearly vanishes: secant steps and bisection in turn."""
    low, high, low_slope, high_slope, length = 0.0, 1.0, first_slope, math.inf, 1.0
    for trial in range(100):
        slope = line.slope_at(length)
        if abs(slope) <= -0.01 * first_slope or (length == 1.0 and slope <= 0.0):
            return length
        if slope < 0.0:
            low, low_slope = length, slope
        else:
            high, high_slope = length, slope
        length = low + (high - low) * low_slope / (low_slope - high_slope)
        if trial % 2 or not low < length < high:
            length = math.sqrt(low * high) if low > 0.0 else 0.1 * high
        if high - low <= 1e-12 * high:
            break
    return low
