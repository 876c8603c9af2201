from dataclasses import dataclass
from typing import Any

from numba import njit

from proxframe.contracts import BregmanProx, Mirror, Vector
from proxframe.maths import entry, soft_threshold


@dataclass(frozen=True)
class PNormL1(BregmanProx):
    """x+ = grad h*(dual, soft-thresholded by t alpha w), since grad h keeps each entry's sign. It takes no bounds."""

    name = "p-norm+l1"

    @classmethod
    def suits(cls, mirror: Mirror, penalty: Any) -> bool:
        return super().suits(mirror, penalty) and penalty.lower is None and penalty.upper is None

    @njit
    def prox(self, mirror: Mirror, penalty: Any, dual: Vector, step: float, out: Vector) -> None:
        for j in range(dual.size):
            dual[j] = soft_threshold(dual[j], step * penalty.alpha * entry(penalty.weights, j, 1.0))
        mirror.to_primal(dual, out)
