from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Restart, Trend


@dataclass(frozen=True)
class FunctionRestart(Restart):
    """Restart if F(x+) > F(x)."""

    name = "function"

    @njit
    def fires(self, trend: Trend) -> bool:
        return trend.rise > 0.0
