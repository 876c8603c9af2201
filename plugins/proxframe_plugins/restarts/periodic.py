from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Count, Restart, Trend


@dataclass(frozen=True)
class PeriodicRestart(Restart):
    """Restart every `period` steps."""

    name = "periodic"
    period: Count = 100

    @njit
    def fires(self, trend: Trend) -> bool:
        return trend.age >= self.period
