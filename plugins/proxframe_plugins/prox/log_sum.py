import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Positive
from proxframe.maths import log1p
from proxframe_plugins.prox.concave import Concave


@dataclass(frozen=True)
class LogSum(Concave):
    """g(x) = alpha * sum w_j log(1 + |x_j| / epsilon). It is not convex. The weights w default to 1."""

    name = "log-sum"
    epsilon: Positive = 1.0

    @njit
    def cost(self, size: float) -> float:
        return self.alpha * log1p(size * (1.0 / self.epsilon))

    @njit
    def slope(self, size: float) -> float:
        return self.alpha / (self.epsilon + size)

    @njit
    def shrink(self, size: float, step: float) -> float:
        """The larger root of (u - size)(u + epsilon) + step alpha, if it beats 0."""
        strength, epsilon = step * self.alpha, self.epsilon
        discriminant = (size + epsilon) ** 2 - 4.0 * strength
        width = math.sqrt(abs(discriminant)) + abs(size - epsilon)
        root = 0.5 * width if size >= epsilon else 2.0 * (size * epsilon - strength) / width
        # Where the slope at 0 falls, the root wins, by a margin that rounding could hide.
        wins = (size * epsilon > strength) | (step * self.cost(root) < root * (size - 0.5 * root))
        return root if (discriminant > 0.0) & (root > 0.0) & wins else 0.0 * size
