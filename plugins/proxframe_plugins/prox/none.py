from dataclasses import dataclass

from numba import njit

from proxframe.contracts import SeparableProx


@dataclass(frozen=True)
class NoPenalty(SeparableProx):
    """g(x) = 0."""

    name = "none"
    active = False
    smooth = True
    concave_in_size = True

    @njit
    def value_at(self, x: float, j: int) -> float:
        return 0.0

    @njit
    def prox_at(self, x: float, step: float, j: int) -> float:
        return x

    @njit
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        return 0.0
