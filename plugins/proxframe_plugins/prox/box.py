from dataclasses import dataclass

from numba import njit

from proxframe_plugins.prox.bounded import Bounded, Lower, Upper


@dataclass(frozen=True)
class Box(Bounded):
    """g(x) = 0 for lower <= x <= upper, else infinity. A bound that is not given does not apply."""

    name = "box"
    lower: Lower | None = None
    upper: Upper | None = None

    @njit
    def value_at(self, x: float, j: int) -> float:
        return self.barrier_at(x, j)

    @njit
    def prox_at(self, x: float, step: float, j: int) -> float:
        return self.clip_at(x, j)

    @njit
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        return self.nearest_slope_at(x, v, 0.0, 0.0, j)
