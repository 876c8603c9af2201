import math
from dataclasses import dataclass
from typing import Annotated

from numba import njit

from proxframe.contracts import Range
from proxframe.contracts.loss import Target
from proxframe.maths import exp
from proxframe_plugins.losses.log_link import LogLink


@dataclass(frozen=True)
class Tweedie(LogLink):
    """loss(z, y) = exp((2 - p) z) / (2 - p) - y exp((1 - p) z) / (1 - p), with p = power. The prediction is exp(z).

    For p between 1 and 2, y is an amount that may be exactly zero. p = 1 is `poisson` and p = 2 is `gamma`.
    From 2 on, y must be positive; above 2 the loss is not convex.
    """

    name = "tweedie"
    power: Annotated[float, Range(1, math.inf, "[)")] = 1.5

    @property
    def target(self) -> Target:  # type: ignore[override]
        return "non-negative" if self.power < 2 else "positive"

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.power <= 2

    @njit
    def terms(self, z: float, y: float) -> tuple[float, float]:
        """The derivative is the first less the second."""
        observed = y * exp((1.0 - self.power) * z)
        return exp((2.0 - self.power) * z), observed if y > 0.0 else 0.0

    @njit
    def value(self, z: float, y: float) -> float:
        expected, observed = self.terms(z, y)
        first = z if self.power == 2.0 else expected * (1.0 / (2.0 - self.power))
        return first - (y * z if self.power == 1.0 else observed * (1.0 / (1.0 - self.power)))

    @njit
    def derivative(self, z: float, y: float) -> float:
        expected, observed = self.terms(z, y)
        return expected - observed

    @njit
    def second_derivative(self, z: float, y: float) -> float:
        expected, observed = self.terms(z, y)
        return (2.0 - self.power) * expected + (self.power - 1.0) * observed
