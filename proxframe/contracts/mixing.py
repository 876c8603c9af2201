"""Momentum that mixes many past points, as Anderson's does, in a slot of its own that the engine guards."""

from dataclasses import dataclass
from typing import Annotated

from proxframe.arrays import Table, Vector
from proxframe.contracts.momentum import Momentum
from proxframe.contracts.parameters import Range
from proxframe.fusion import kernel


@dataclass(frozen=True)
class Mixing(Momentum):
    """After each plain step, try x+ = prox(sum_i c_i (x_i - t grad f(x_i)), t) over the last `depth` points.

    The engine keeps that point only if it beats the plain one. A restart forgets the past points.
    """

    required_kernels = ("coefficients",)
    three_sequence = False

    depth: Annotated[int, Range(2, 100, "[]")] = 10

    def coefficients(self, gram: Table, out: Vector) -> None:
        """Write the weights c, of sum 1. gram[i, j] = G_i.G_j for i, j < out.size, with G_i a subgradient of F at x_i.

        `gram` may be overwritten.
        """
        raise NotImplementedError

    @kernel
    def weights(self, memory: Vector, ratio: float) -> tuple[float, float, float]:
        return 0.0, 0.0, 1.0
