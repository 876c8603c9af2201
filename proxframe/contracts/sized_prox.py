"""A separable prox whose arrays have an entry for each coordinate, and which may be called without `bind`."""

from proxframe.arrays import Vector
from proxframe.contracts.prox import SeparableProx
from proxframe.fusion import kernel


class SizedProx(SeparableProx):
    """Each kernel of the whole vector checks its size first, so that `value_at` and the rest stay in bounds."""

    unchecked_value, unchecked_prox = SeparableProx.value, SeparableProx.prox
    unchecked_scaled_prox, unchecked_subgradient = SeparableProx.scaled_prox, SeparableProx.subgradient
    unchecked_dual_norm = SeparableProx.dual_norm

    def require_size(self, size: int) -> None:
        """Call `proxframe.maths.require_entries` on each array."""
        raise NotImplementedError

    @kernel
    def value(self, x: Vector) -> float:
        self.require_size(x.size)
        return self.unchecked_value(x)

    @kernel
    def prox(self, x: Vector, step: float) -> None:
        self.require_size(x.size)
        self.unchecked_prox(x, step)

    @kernel
    def scaled_prox(self, x: Vector, step: float, scales: Vector) -> None:
        self.require_size(x.size)
        self.unchecked_scaled_prox(x, step, scales)

    @kernel
    def subgradient(self, x: Vector, v: Vector) -> None:
        self.require_size(x.size)
        self.unchecked_subgradient(x, v)

    @kernel
    def dual_norm(self, v: Vector) -> float:
        self.require_size(v.size)
        return self.unchecked_dual_norm(v)
