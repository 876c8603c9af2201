"""The seam between the loops and the smooth term f.

A loop asks for values and gradients. What it takes to answer (the scores X x, for a linear model) stays behind
the seam, in numbered slots, so a loop can extrapolate between points without reading the data again. Every
question is one `Request`, answered by one function: a Link for compiled sources, or else any Python callable,
around which the same loops run uncompiled. Answers are sums over rows, so those of row blocks add up.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.fusion import Link, Record, portable

# Slots 0, 1 and 2 belong to the running method.
AHEAD = 3  # the last extrapolated point; a Hessian product overwrites it
CHECKED, PROBED = 4, 5  # the certificate's points
DERIVATIVES = 6  # of the weighted losses, at the last gradient
CURVATURES = 7  # their second derivatives, at the last `fix_curvature`
DIRECTION = 8  # the row vector of the last Hessian product
SLOTS = 9

# What a request does once the slot holds its point. See the methods of Objective.
VALUE, GRADIENT, SLOPE, CURVATURE, HESSIAN_PRODUCT, CONJUGATE, COLUMN_SUMS = range(7)

NOTHING = np.empty(0)


def _compiled_if_linked(method: Any) -> Any:
    """Python calls a portable method's compiled form where it can, which is quicker than setting fields one by one."""

    @functools.wraps(method)
    def call(self: Objective, *arguments: Any) -> Any:
        return (method.kernel.entry if type(self.answer) is Link else method)(self, *arguments)

    return call


class Request(Record):
    action: int = VALUE
    slot: int = 0
    other: int = 0
    weight: float = 0.0
    placed: bool = False  # it comes with a new point for the slot
    value: float = 0.0  # the answers
    extra: float = 0.0
    passes: float = 0.0


class Objective(Record):
    """`answer(x, out)` serves `request`. A non-empty x is first placed in the slot.

    `out` receives the gradient or product: all of it, only the intercept's part if it is that short, or nothing.
    """

    request: Request
    answer: Callable[[Vector, Vector], None]
    nothing: Vector = NOTHING
    passes: float = 0.0  # over the data
    evaluations: int = 0  # of the loss over all rows

    def fuse(self, loop: Any) -> Any:
        """A portable method in the form that suits this objective: compiled, unless Python gives the answers."""
        return loop.kernel.__get__(loop.__self__) if isinstance(self.answer, Link) else loop

    @_compiled_if_linked
    @portable
    def ask(self, action: int, slot: int, other: int, weight: float, x: Vector, out: Vector) -> float:
        request = self.request
        request.action, request.slot, request.other, request.weight = action, slot, other, weight
        request.placed = x.size > 0
        self.answer(x, out)
        self.passes += request.passes
        self.evaluations += action <= SLOPE
        return request.value

    @portable
    def value(self, x: Vector, slot: int) -> float:
        """f(x), leaving x in `slot`."""
        return self.ask(VALUE, slot, slot, 0.0, x, self.nothing)

    @portable
    def gradient(self, x: Vector, slot: int, out: Vector) -> float:
        """f(x) and its gradient, leaving x in `slot`. With an empty x, of the point already there."""
        return self.ask(GRADIENT, slot, slot, 0.0, x, out)

    @portable
    def gradient_ahead(self, x: Vector, slot: int, behind: int, gamma: float, out: Vector) -> tuple[float, float]:
        """f(x), f(v) and the gradient at v = x + gamma (x - behind), in one pass. With an empty x, f(v) twice."""
        value = self.ask(GRADIENT, slot, behind, gamma, x, out)
        return value, self.request.extra

    @portable
    def along(self, origin: int, target: int, length: float) -> tuple[float, float]:
        """f at origin + length (target - origin), left in AHEAD, and its derivative in `length`. Reads no data."""
        value = self.ask(SLOPE, origin, target, length, self.nothing, self.nothing)
        return value, self.request.extra

    @portable
    def fix_curvature(self, slot: int, constant: float = 0.0) -> float:
        """Take later Hessians at the point in `slot`, or with a `constant` second derivative if one is given.

        Returns the mean second derivative of the loss, unless the rows are on a cluster.
        """
        return self.ask(CURVATURE, slot, slot, constant, self.nothing, self.nothing)

    @portable
    def hessian_product(self, direction: Vector, out: Vector, plus_gradient: bool = False) -> float:
        """out = H direction, plus the last gradient if asked. Returns direction' H direction."""
        return self.ask(HESSIAN_PRODUCT, DIRECTION, DIRECTION, 1.0 * plus_gradient, direction, out)

    @portable
    def take_counts(self, part: Objective, share: float) -> None:
        """Count as this one's the work of an objective on a `share` of its data."""
        self.passes, self.evaluations = self.passes + share * part.passes, self.evaluations + part.evaluations
        part.passes, part.evaluations = 0.0, 0

    def multiply(self, x: Vector, out: Vector, squared: bool = False) -> None:
        """Products with a linear model's matrix alone, whose entries may be `squared` first.

        A non-empty x puts X x + b in the DIRECTION slot. A non-empty `out` receives X'u, for the u in that slot.
        """
        self.ask(COLUMN_SUMS, DIRECTION, DIRECTION, float(squared), x, out)

    @portable
    def conjugate(self, slot: int, scale: float, near: int = -1) -> float:
        """The conjugate of f as a function of X x + b, at `scale` times the row vector in `slot`.

        A loss that has none gives a bound above it, from the point in slot `near`, whose slopes should be about those.
        """
        return self.ask(CONJUGATE, slot, slot if near < 0 else near, scale, self.nothing, self.nothing)
