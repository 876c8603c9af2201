import math
from dataclasses import dataclass
from typing import Annotated

from numba import njit

from proxframe.contracts import Range
from proxframe.maths import clip
from proxframe_plugins.prox.concave import Concave


@dataclass(frozen=True)
class Scad(Concave):
    """g(x) = sum w_j (alpha t_j - max(t_j - alpha, 0)^2 / (2 (gamma - 1))), with t_j = min(|x_j|, gamma alpha).

    The smoothly clipped absolute deviation. It is not convex. The weights w default to 1.
    """

    name = "scad"
    gamma: Annotated[float, Range(1, math.inf, "()")] = 3.7

    @njit
    def cost(self, size: float) -> float:
        size = clip(size, 0.0, self.gamma * self.alpha)
        return self.alpha * size - max(size - self.alpha, 0.0) ** 2 * (0.5 / (self.gamma - 1.0))

    @njit
    def slope(self, size: float) -> float:
        return clip((self.gamma * self.alpha - size) / (self.gamma - 1.0), 0.0, self.alpha)

    @njit
    def shrink(self, size: float, step: float) -> float:
        alpha, gamma = self.alpha, self.gamma
        near = clip(size - step * alpha, 0.0, math.inf)
        if step < gamma - 1.0:
            bent = ((gamma - 1.0) * size - step * gamma * alpha) * (1.0 / (gamma - 1.0 - step))
            return clip(bent, near, size)
        # The middle piece is now concave, so the minimum is on the first piece or on the flat one.
        near, far = clip(near, 0.0, alpha), clip(size, gamma * alpha, math.inf)
        saving = (near - size) ** 2 - (far - size) ** 2
        return near if saving <= step * alpha * ((gamma + 1.0) * alpha - 2.0 * near) else far
