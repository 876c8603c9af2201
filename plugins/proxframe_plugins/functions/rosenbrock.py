from dataclasses import dataclass
from typing import Self

from numba import njit

from proxframe.contracts import Function, Positive, SpecError, Vector


@dataclass(frozen=True)
class Rosenbrock(Function):
    """f(x) = sum steepness (x_{j+1} - x_j^2)^2 + (1 - x_j)^2, a curved valley whose floor is 0 at x = 1."""

    name = "rosenbrock"
    steepness: Positive = 100.0

    def bind(self, size: int) -> Self:
        if size < 2:
            raise SpecError(f"{self.label} needs at least two variables")
        return self

    @njit
    def value_and_gradient(self, x: Vector, gradient: Vector) -> float:
        total = gradient[0] = 0.0
        for j in range(x.size - 1):
            wall, floor = x[j + 1] - x[j] * x[j], 1.0 - x[j]
            total += self.steepness * wall * wall + floor * floor
            gradient[j] -= 4.0 * self.steepness * wall * x[j] + 2.0 * floor
            gradient[j + 1] = 2.0 * self.steepness * wall
        return total
