import math
from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Momentum, Positive, Vector
from proxframe.maths import clip, entry


@dataclass(frozen=True)
class Nesterov(Momentum):
    """beta = gamma = (rho - 1) / rho+, with rho+ = (1 + sqrt(1 + 4 rho^2 t / t+)) / 2 from rho = 1, as in FISTA.

    Given `mu`, the strong convexity of F, the weight is the constant (1 - sqrt(mu t)) / (1 + sqrt(mu t)).
    """

    name = "nesterov"
    memory_size = 1  # rho - 1

    mu: Positive | None = None

    @property
    def in_data_units(self) -> bool:  # type: ignore[override]
        return self.mu is not None

    @property
    def default_restart(self) -> str | None:  # type: ignore[override]
        return "gradient" if self.mu is None else None

    @njit
    def weights(self, memory: Vector, ratio: float) -> tuple[float, float, float]:
        rho = memory[0] + 1.0
        following = 0.5 + math.sqrt(0.25 + rho * rho / ratio)
        memory[0] = following - 1.0
        weight = (rho - 1.0) / following
        return weight, weight, 1.0 / following

    @njit
    def weights_at(self, memory: Vector, ratio: float, length: float) -> tuple[float, float, float]:
        mu = entry(self.mu, 0, 0.0)
        if mu == 0.0:
            return self.weights(memory, ratio)
        root = clip(math.sqrt(mu * length), 0.0, 1.0)
        weight = (1.0 - root) / (1.0 + root)
        return weight, weight, root
