"""A model of the penalty near a point, read off its prox alone."""

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.engine.problem import Problem
from proxframe.maths import dot

# Beside a large x, a weak penalty's slope is lost in the rounding of a natural step. This many steps recover it.
_LONG_STEP = 1e9


class Tangent:
    """The penalty as slopes.d + d'diag(bends) d / 2, in a move d from `base` on the `free` coordinates.

    `base` is one prox-gradient step from x. The other coordinates are pinned there, at a kink or a bound.
    """

    def __init__(self, problem: Problem, x: Vector, gradient: Vector, scale: float) -> None:
        self.penalty = penalty = problem.penalty
        self.ridge, self.base = np.zeros(x.size), np.empty(x.size)
        self.ridge[: penalty.size] = penalty.ridge
        penalty.step(x, gradient, 1.0, self.base)
        if not penalty.prox.active:
            self.free, self.slopes, self.bends = np.ones(x.size, bool), self.ridge * self.base, self.ridge
            return
        landing = x - penalty.scales * (gradient + self.ridge * x)
        self.free, self.bends = face(problem, landing, self.base, scale)
        self.bends[: penalty.size] = np.maximum(self.bends[: penalty.size], penalty.prox.strong_convexity)
        self.bends += self.ridge
        rough = (landing - self.base) / penalty.scales + self.ridge * self.base
        self.slopes = self._slopes_after(-rough, _LONG_STEP)[1]

    def slopes_at(self, point: Vector) -> Vector:
        return self.slopes + self.bends * (point - self.base)

    def is_sound(self, allowance: float) -> bool:
        """Whether it lies below g, towards the origin and away. It does not if rounding has blurred a weak slope."""
        here, slope = self.penalty.value(self.base), dot(self.slopes, self.base)
        rises = {share: self.penalty.value((1 + share) * self.base) - here for share in (-0.5, 0.5)}
        return not any(share * slope - rise > max(allowance, 1e-3 * abs(rise)) for share, rise in rises.items())

    def release(self, gradient: Vector, doubt: Vector) -> bool:
        """Free each pinned coordinate that a gradient of f within `doubt` of this would move. Returns whether any."""
        pinned = np.count_nonzero(~self.free)
        for possible in (gradient + doubt, gradient - doubt) if pinned else ():
            stepped, slopes = self._slopes_after(possible, 1.0)
            loose = ~self.free & (stepped != self.base)
            self.slopes[loose] = slopes[loose]
            self.free |= loose
        return bool(np.count_nonzero(~self.free) < pinned)

    def crossings(self, point: Vector) -> tuple[Indices, Vector]:
        """The free coordinates at which a separable g has left the tangent on the way to `point`, and where it did."""
        size = self.penalty.size
        own, slopes = point[:size], (self.slopes_at(point) - self.ridge * point)[:size]
        extents = (np.abs(point) + np.abs(self.base))[:size]
        # After a long step up the slope, the prox comes back to the nearest point that has this slope.
        steps = np.where(slopes == 0, 1.0, 100 * extents / np.abs(slopes))
        edges = own + steps * slopes
        self.penalty.prox.scaled_prox(edges, 1.0, steps)
        crossed = np.flatnonzero(self.free[:size] & (np.abs(edges - own) > 1e-6 * extents * (slopes != 0)))
        return crossed, edges[crossed]

    def _slopes_after(self, gradient: Vector, length: float) -> tuple[Vector, Vector]:
        """Where a step from `base` lands, and a subgradient of the penalty there."""
        stepped = np.empty_like(self.base)
        self.penalty.step(self.base, gradient, length, stepped)
        return stepped, (self.base - stepped) / (length * self.penalty.scales) - gradient


def face(problem: Problem, landing: Vector, base: Vector, scale: float) -> tuple[NDArray, Vector]:
    """Which coordinates of base = prox(landing) move with the argument, and the curvature of a separable g."""
    penalty, scales = problem.penalty, problem.penalty.scales
    nudge = 1e-6 * np.abs(landing) + 1e-9 * np.sqrt(scale * scales)
    above, below = landing + nudge, landing - nudge
    penalty.shrink(above)
    penalty.shrink(below)
    if not penalty.separable:
        return (above != base) | (below != base), np.zeros(base.size)
    # One that moves only one way is at a kink, which would pass for a steep curve.
    free = (above != base) & (below != base)
    # The steeper side errs towards less curvature, and so does ignoring what is lost in rounding.
    gain = np.maximum(above - base, base - below) / nudge
    curved = free & (gain > 0) & (gain < 1 - 1e-8)
    return free, np.where(curved, (1 / np.where(curved, gain, 1.0) - 1) / scales, 0.0)


def reach(problem: Problem, x: Vector, scale: float) -> float:
    """The squared length, in natural steps, that x can grow to before the penalty rises by `scale`.

    It may grow in its own direction, or along the stiffest coordinate, where a natural step costs least.
    """
    penalty, own, stiffest = problem.penalty, x.copy(), np.zeros(x.size)
    own[penalty.size :] = 0.0
    directions, ceiling = [own], penalty.value(x) + scale
    if (scales := penalty.scales[: penalty.size]).min() < scales.max():
        stiffest[scales.argmin()] = np.sqrt(scale * scales.min())
        directions.append(stiffest)
    return max(_farthest(problem, direction, ceiling) for direction in directions) + scale


def _farthest(problem: Problem, far: Vector, ceiling: float) -> float:
    penalty = problem.penalty
    square = dot(far, far / penalty.scales)
    for _ in range(30):
        far = problem.feasible(8 * far)
        longer = dot(far, far / penalty.scales)
        if not (longer > 2 * square and penalty.value(far) <= ceiling):
            break
        square = longer
    return square
