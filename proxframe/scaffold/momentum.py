from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Momentum, Positive, Vector


@dataclass(frozen=True)
class Template(Momentum):
    """beta = gamma = (k - 1) / (k + friction), k steps after the last restart."""

    name = "template"
    memory_size = 1  # k; a restart sets it to 0
    three_sequence = True  # beta equals gamma, so it works with every mirror
    default_restart = "gradient"

    friction: Positive = 3.0

    @njit
    def weights(self, memory: Vector, ratio: float) -> tuple[float, float, float]:
        """(beta, gamma, theta): step from x + beta d with the gradient at x + gamma d, where d is the last move."""
        memory[0] += 1.0
        k = memory[0]
        beta = (k - 1.0) / (k + self.friction)
        return beta, beta, self.friction / (k + self.friction)
