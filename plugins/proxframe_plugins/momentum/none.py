from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Momentum, Vector


@dataclass(frozen=True)
class NoMomentum(Momentum):
    """beta = gamma = 0: the plain proximal gradient step."""

    name = "none"
    active = False

    @njit
    def weights(self, memory: Vector, ratio: float) -> tuple[float, float, float]:
        return 0.0, 0.0, 1.0
