from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Restart, Trend


@dataclass(frozen=True)
class EitherRestart(Restart):
    """Restart if F(x+) > F(x) or (x+ - v).(x+ - x) < 0."""

    name = "either"

    @njit
    def fires(self, trend: Trend) -> bool:
        return trend.rise > 0.0 or trend.alignment < 0.0
