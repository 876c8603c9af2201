from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Positive
from proxframe.maths import clip
from proxframe_plugins.prox.concave import Concave


@dataclass(frozen=True)
class MinimaxConcave(Concave):
    """g(x) = sum w_j (alpha t_j - t_j^2 / (2 gamma)), with t_j = min(|x_j|, gamma alpha): the minimax concave penalty.

    It is not convex. The weights w default to 1.
    """

    name = "mcp"
    gamma: Positive = 3.0

    @njit
    def cost(self, size: float) -> float:
        size = clip(size, 0.0, self.gamma * self.alpha)
        return size * (self.alpha - size * (0.5 / self.gamma))

    @njit
    def slope(self, size: float) -> float:
        return max(self.alpha - size / self.gamma, 0.0)

    @njit
    def shrink(self, size: float, step: float) -> float:
        if step < self.gamma:
            return clip((size - step * self.alpha) * (self.gamma / (self.gamma - step)), 0.0, size)
        return 0.0 if size * size <= step * self.gamma * self.alpha * self.alpha else size
