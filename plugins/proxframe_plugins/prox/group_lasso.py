from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, Vector
from proxframe.maths import entry
from proxframe_plugins.prox.grouped import Grouped
from proxframe_plugins.prox.norms import nearest_norm_slope, norm, shrink_norm


@dataclass(frozen=True)
class GroupLasso(Grouped):
    """g(x) = alpha * sum_b w_b |x_b|_2, over groups b of features.

    `groups` is a label for each feature, or a size for runs of consecutive features. The weights w default to 1.
    """

    name = "group-lasso"
    alpha: NonNegative = 1.0

    @njit
    def block_value(self, x: Vector, b: int) -> float:
        return self.alpha * entry(self.weights, b, 1.0) * norm(x)

    @njit
    def block_prox(self, x: Vector, step: float, b: int) -> None:
        shrink_norm(x, step * self.alpha * entry(self.weights, b, 1.0))

    @njit
    def block_dual_norm(self, v: Vector, b: int) -> float:
        return norm(v) / (self.alpha * entry(self.weights, b, 1.0))

    @njit
    def block_subgradient(self, x: Vector, v: Vector, b: int) -> None:
        nearest_norm_slope(x, v, self.alpha * entry(self.weights, b, 1.0))
