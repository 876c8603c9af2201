from dataclasses import dataclass

from proxframe.contracts import Mixing, NonNegative, Table, Vector, kernel


@dataclass(frozen=True)
class Anderson(Mixing):
    """Mix the last `depth` points with the weights c, of sum 1, that minimise |sum c_i G_i|^2.

    G_i is a subgradient of F at the i-th point. `damping` * sum c_i^2 |G_i|^2 is added, to keep the weights bounded.
    """

    name = "anderson"
    damping: NonNegative = 1e-10

    @kernel
    def coefficients(self, gram: Table, out: Vector) -> None:
        """c is proportional to the solution of gram c = 1. The matrix is definite, so elimination needs no pivots."""
        count, total = out.size, 0.0
        for i in range(count):
            gram[i, i] *= 1.0 + self.damping
            out[i] = 1.0
        for i in range(count):
            for row in range(i + 1, count):
                factor = gram[row, i] / gram[i, i]
                out[row] -= factor * out[i]
                for j in range(i + 1, count):
                    gram[row, j] -= factor * gram[i, j]
        for i in range(count - 1, -1, -1):
            for j in range(i + 1, count):
                out[i] -= gram[i, j] * out[j]
            out[i] /= gram[i, i]
            total += out[i]
        for i in range(count):
            out[i] /= total
