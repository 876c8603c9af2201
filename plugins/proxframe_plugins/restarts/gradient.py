from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Restart, Trend


@dataclass(frozen=True)
class GradientRestart(Restart):
    """Restart if (x+ - v).(x+ - x) < 0, where v is the extrapolated point."""

    name = "gradient"

    @njit
    def fires(self, trend: Trend) -> bool:
        return trend.alignment < 0.0
