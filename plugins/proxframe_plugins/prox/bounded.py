"""What the penalties with optional weights and bounds share."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numba import njit

from proxframe.contracts import PerFeature, Range, SpecError, Vector
from proxframe.contracts.sized_prox import SizedProx
from proxframe.maths import clip, entry, require_entries

Weights = Annotated[PerFeature, Range(0, math.inf, "[)")]
Lower = Annotated[PerFeature, Range(ends="[)")]
Upper = Annotated[PerFeature, Range(ends="(]")]


@dataclass(frozen=True, kw_only=True)
class Bounded(SizedProx):
    """A convex penalty that is infinite outside lower <= x <= upper. Its prox is the free one, clipped."""

    lower: Lower | None = None
    upper: Upper | None = None

    def __post_init__(self) -> None:
        if self.lower is None or self.upper is None:
            return
        if np.ndim(self.lower) and np.ndim(self.upper) and np.shape(self.lower) != np.shape(self.upper):
            raise SpecError(f"{self.label}: lower and upper differ in shape")
        if (crossed := np.flatnonzero(np.greater(self.lower, self.upper))).size:
            raise SpecError(f"{self.label}: lower exceeds upper, first at entry {crossed[0]}")

    def standardised(self, deviations: Vector) -> Self:
        bounds = {"lower": self.lower, "upper": self.upper}
        return self.replace(**{side: bound * deviations for side, bound in bounds.items() if bound is not None})

    @njit
    def require_size(self, size: int) -> None:
        require_entries(self.lower, size)
        require_entries(self.upper, size)
        if hasattr(self, "weights"):
            require_entries(self.weights, size)

    @njit
    def barrier_at(self, x: float, j: int) -> float:
        """0 within the bounds, else infinity."""
        return math.inf if (x < entry(self.lower, j, -math.inf)) | (x > entry(self.upper, j, math.inf)) else 0.0

    @njit
    def clip_at(self, x: float, j: int) -> float:
        return clip(x, entry(self.lower, j, -math.inf), entry(self.upper, j, math.inf))

    @njit
    def nearest_slope_at(self, x: float, v: float, slope: float, kink: float, j: int) -> float:
        """The subgradient nearest to v of slope * x + kink * |x| within the bounds."""
        left = -math.inf if x <= entry(self.lower, j, -math.inf) else slope + (kink if x > 0.0 else -kink)
        right = math.inf if x >= entry(self.upper, j, math.inf) else slope + (-kink if x < 0.0 else kink)
        return clip(v, left, right)
