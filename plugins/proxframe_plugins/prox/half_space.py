import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from proxframe.contracts import PerFeature, Prox, SpecError, Vector, kernel
from proxframe.maths import entry, require_entries
from proxframe_plugins.prox.norms import SLACK, mark_all


@dataclass(frozen=True)
class HalfSpace(Prox):
    """g(x) = 0 for normal.x <= bound, else infinity. By default the normal is all ones."""

    name = "half-space"
    bound: float = 0.0
    normal: PerFeature = 1.0

    def __post_init__(self) -> None:
        if not np.any(self.normal):
            raise SpecError(f"{self.label}: normal must not be all zeros")

    def standardised(self, deviations: Vector) -> Self:
        return self.replace(normal=self.normal / deviations)

    @kernel
    def measure(self, x: Vector) -> tuple[float, float, float]:
        """normal.x - bound, the size of the terms in it, and |normal|^2."""
        require_entries(self.normal, x.size)
        excess, size, squares = -self.bound, abs(self.bound), 0.0
        for j in range(x.size):
            normal = entry(self.normal, j, 1.0)
            excess, size, squares = excess + normal * x[j], size + abs(normal * x[j]), squares + normal * normal
        return excess, size, squares

    @njit
    def value(self, x: Vector) -> float:
        excess, size, _ = self.measure(x)
        return 0.0 if excess <= SLACK * size + 1e-300 else math.inf

    @njit
    def prox(self, x: Vector, step: float) -> None:
        for _ in range(50):  # from far outside, a move cancels most digits, and the next one restores them
            excess, size, squares = self.measure(x)
            if not excess > 0.0:
                break
            for j in range(x.size):
                x[j] -= excess / squares * entry(self.normal, j, 1.0)
            if excess < 0.5 * size:
                break

    @njit
    def mark_unbounded(self, out: Vector) -> None:
        mark_all(out, True)
