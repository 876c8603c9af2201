import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, Share, Vector, kernel
from proxframe.maths import soft_threshold
from proxframe_plugins.prox.norms import absolute_sum, mark_all
from proxframe_plugins.prox.total_variation import Ordered


@dataclass(frozen=True)
class FusedLasso(Ordered):
    """g(x) = alpha * (l1_ratio |x|_1 + (1 - l1_ratio) sum |x_{j+1} - x_j|), along the features."""

    name = "fused-lasso"
    alpha: NonNegative = 1.0
    l1_ratio: Share = 0.5

    @njit
    def value(self, x: Vector) -> float:
        return self.alpha * (self.l1_ratio * absolute_sum(x) + (1.0 - self.l1_ratio) * self.variation(x))

    @njit
    def prox(self, x: Vector, step: float) -> None:
        self.flatten(x, step * self.alpha * (1.0 - self.l1_ratio))
        for j in range(x.size):
            x[j] = soft_threshold(x[j], step * self.alpha * self.l1_ratio)

    @kernel
    def dual_norm(self, v: Vector) -> float:
        """The largest v.d / g(d), which is reached where d is +1 or -1 on a stretch of features and 0 elsewhere."""
        best = 0.0
        for side in range(2 * self.outputs):
            while best < math.inf:
                raised = self.best_stretch(v, side // 2, 1.0 - 2.0 * (side % 2), best)
                if not raised > best:
                    break
                best = raised
        return best

    @kernel(reorders=False)
    def best_stretch(self, v: Vector, output: int, sign: float, price: float) -> float:
        """v.d / g(d) for the stretch d with the largest v.d - price * g(d), or 0 if that is never positive."""
        each, edge, n = self.alpha * self.l1_ratio, self.alpha * (1.0 - self.l1_ratio), v.size // self.outputs
        gain, cost, most, found = 0.0, 0.0, 0.0, 0.0
        for j in range(n):
            if gain - price * cost < -price * edge:
                gain, cost = 0.0, edge
            gain, cost = gain + sign * v[j * self.outputs + output], cost + each
            closed = cost + (edge if j < n - 1 else 0.0)
            if gain - price * closed > most:
                most, found = gain - price * closed, gain / closed
        return found

    @njit
    def mark_unbounded(self, out: Vector) -> None:
        mark_all(out, self.alpha * self.l1_ratio == 0.0)
