import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import NonNegative, Share, Vector, kernel
from proxframe.maths import clip, entry, soft_threshold
from proxframe_plugins.prox.grouped import Grouped
from proxframe_plugins.prox.norms import absolute_sum, norm, shrink_norm


@dataclass(frozen=True)
class SparseGroupLasso(Grouped):
    """g(x) = alpha * (l1_ratio |x|_1 + (1 - l1_ratio) sum_b w_b |x_b|_2), over groups b of features.

    `groups` is a label for each feature, or a size for runs of consecutive features. The weights w default to 1.
    """

    name = "sparse-group-lasso"
    alpha: NonNegative = 1.0
    l1_ratio: Share = 0.5

    @njit
    def strengths(self, b: int) -> tuple[float, float]:
        """Of the l1 term and of the group's norm."""
        return self.alpha * self.l1_ratio, self.alpha * (1.0 - self.l1_ratio) * entry(self.weights, b, 1.0)

    @njit
    def block_value(self, x: Vector, b: int) -> float:
        each, whole = self.strengths(b)
        return each * absolute_sum(x) + whole * norm(x)

    @njit
    def block_prox(self, x: Vector, step: float, b: int) -> None:
        each, whole = self.strengths(b)
        for i in range(x.size):
            x[i] = soft_threshold(x[i], step * each)
        shrink_norm(x, step * whole)

    @kernel
    def block_dual_norm(self, v: Vector, b: int) -> float:
        """The largest v.d / g(d). Each estimate gives a better d, by soft thresholding: Newton's method from below."""
        each, whole = self.strengths(b)
        best = 0.0
        while best < math.inf:
            linear, squares = 0.0, 0.0
            for i in range(v.size):
                excess = max(abs(v[i]) - best * each, 0.0)
                linear, squares = linear + excess, squares + excess * excess
            length = math.sqrt(squares)
            raised = best + (squares - best * whole * length) / (each * linear + whole * length)
            if not raised > best:
                break
            best = raised
        return best

    @kernel
    def block_subgradient(self, x: Vector, v: Vector, b: int) -> None:
        each, whole = self.strengths(b)
        length, squares = norm(x), 0.0
        for i in range(v.size):
            squares += soft_threshold(v[i], each) ** 2
        share = whole / math.sqrt(squares) if squares > whole * whole else 1.0
        for i in range(v.size):
            if x[i] != 0.0:
                v[i] = math.copysign(each, x[i]) + whole * x[i] / length
            else:
                v[i] = clip(v[i], -each, each) + (0.0 if length > 0.0 else share * soft_threshold(v[i], each))
