"""Momentum: step from x + beta d with the gradient taken at x + gamma d, where d is the last move."""

from proxframe.arrays import Vector
from proxframe.contracts.plugin import Plugin
from proxframe.fusion import kernel


class Momentum(Plugin):
    """`memory` is an array of `memory_size` zeros. A restart zeroes it and drops the next beta and gamma."""

    kind = "momentum"
    required_kernels = ("weights",)

    memory_size = 0
    active = True  # false if the weights are always zero
    three_sequence = True  # beta equals gamma and theta is meaningful, as non-quadratic mirrors need
    in_data_units = False  # the user gave a parameter in the data's units: the default mirror must not rescale
    default_restart: str | None = None

    def weights(self, memory: Vector, ratio: float) -> tuple[float, float, float]:
        """(beta, gamma, theta) for each step after the first. `ratio` is this step's length over the last.

        theta is the weight of the leading sequence in the three-sequence form. The engine may ask more than
        once for one step, each time on a copy of the memory.
        """
        raise NotImplementedError

    @kernel(inline=True)
    def weights_at(self, memory: Vector, ratio: float, length: float) -> tuple[float, float, float]:
        """Optional, for a scheme that depends on the step's `length` itself. This is what the engine calls."""
        return self.weights(memory, ratio)
