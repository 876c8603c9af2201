"""What the penalties that are concave in |x_j| share."""

import math
from dataclasses import dataclass, field

from numba import njit

from proxframe.contracts import NonNegative
from proxframe.contracts.sized_prox import SizedProx
from proxframe.maths import clip, entry, require_entries
from proxframe_plugins.prox.bounded import Weights


@dataclass(frozen=True)
class Concave(SizedProx):
    """g(x) = sum_j w_j cost(|x_j|). `shrink` is the global minimiser at every step length, not a local one."""

    convex = False
    concave_in_size = True
    alpha: NonNegative = 1.0
    weights: Weights | None = field(default=None, kw_only=True)

    def cost(self, size: float) -> float:
        raise NotImplementedError

    def slope(self, size: float) -> float:
        """The derivative of `cost` from the right, which may be infinite at 0."""
        raise NotImplementedError

    def shrink(self, size: float, step: float) -> float:
        """argmin over u >= 0 of cost(u) + (u - size)^2 / (2 step)."""
        raise NotImplementedError

    @njit
    def require_size(self, size: int) -> None:
        require_entries(self.weights, size)

    @njit
    def value_at(self, x: float, j: int) -> float:
        return entry(self.weights, j, 1.0) * self.cost(abs(x))

    @njit
    def prox_at(self, x: float, step: float, j: int) -> float:
        return math.copysign(self.shrink(abs(x), step * entry(self.weights, j, 1.0)), x) + 0.0

    @njit
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        weight = entry(self.weights, j, 1.0)
        slope = weight * self.slope(abs(x)) if weight * self.alpha > 0.0 else 0.0
        return clip(v, -slope, slope) if x == 0.0 else math.copysign(slope, x)
