from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Fraction, Momentum, Vector


@dataclass(frozen=True)
class HeavyBall(Momentum):
    """x+ = prox(x - t grad f(x) + beta (x - x_previous)). It is stable for t < 2 (1 - beta) / L."""

    name = "heavy-ball"
    three_sequence = False
    beta: Fraction = 0.5

    @njit
    def weights(self, memory: Vector, ratio: float) -> tuple[float, float, float]:
        return self.beta, 0.0, 1.0
