import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Momentum, Vector


@dataclass(frozen=True)
class Nesterov(Momentum):
    """beta = gamma = (rho - 1) / rho+, with rho+ = (1 + sqrt(1 + 4 rho^2 t / t+)) / 2 from rho = 1, as in FISTA."""

    name = "nesterov"
    memory_size = 1  # rho - 1
    default_restart = "gradient"

    @njit
    def weights(self, memory: Vector, ratio: float) -> tuple[float, float, float]:
        rho = memory[0] + 1.0
        following = 0.5 + math.sqrt(0.25 + rho * rho / ratio)
        memory[0] = following - 1.0
        weight = (rho - 1.0) / following
        return weight, weight, 1.0 / following
