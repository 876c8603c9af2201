from dataclasses import dataclass

from numba import njit

from proxframe.contracts import BregmanProx, Mirror, Prox, Vector


@dataclass(frozen=True)
class Unpenalised(BregmanProx):
    """x+ = grad h*(dual), where g adds nothing to h's domain: no penalty, or x >= 0 under a positive mirror."""

    name = "any+none"

    @classmethod
    def suits(cls, mirror: Mirror, penalty: Prox) -> bool:
        return penalty.name == ("non-negative" if mirror.positive else "none")

    @njit
    def prox(self, mirror: Mirror, penalty: Prox, dual: Vector, step: float, out: Vector) -> None:
        mirror.to_primal(dual, out)
