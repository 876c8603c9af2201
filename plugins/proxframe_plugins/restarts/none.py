from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Restart, Trend


@dataclass(frozen=True)
class NoRestart(Restart):
    """Never restart."""

    name = "none"
    active = False

    @njit
    def fires(self, trend: Trend) -> bool:
        return False
