"""The geometry of a quadratic mirror."""

import math

from proxframe.arrays import EPSILON, Vector
from proxframe.contracts import Search
from proxframe.engine.descent.geometry import Geometry, Iterates, Move, differences
from proxframe.engine.descent.metric import Metric
from proxframe.engine.linked_prox import LinkedProx
from proxframe.engine.problem import Problem
from proxframe.fusion import kernel

# A tilted step may be out by this share of its length.
_TILT_ERROR = 0.01
_TILT_ATTEMPTS = 400


class Scaled(Geometry):
    """h(x) = sum x_j^2 / (2 scales_j) + (tilt.x)^2 / 2."""

    has_subgradient: bool
    response: float = 1.0  # the slope of the secant that `_land` last took

    @classmethod
    def of(cls, problem: Problem, metric: Metric, folded: bool) -> Scaled:
        shared, prox = cls.shared_fields(problem, metric, folded), problem.penalty.prox
        return cls(**shared, prox=LinkedProx.of(prox), has_subgradient=prox.has_subgradient)

    @kernel
    def step(self, iterates: Iterates, length: float, move: Move) -> None:
        points, gradient, scales, tilt = iterates.points, iterates.gradient, self.scales, self.tilt
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        beta, gamma = iterates.beta, iterates.gamma
        lean = self._land(iterates, length)
        move.penalty = 0.0 if self.folded else self.prox.value(trial[: self.size])
        linear = distance = reach = alignment = drift = height = 0.0
        for j in range(x.size):
            from_x, from_v, from_anchor = differences(trial[j], x[j], behind[j], beta, gamma)
            weight = 1.0 / scales[j]
            linear += gradient[j] * from_v
            distance += weight * from_v * from_v
            reach += weight * trial[j] * trial[j]
            alignment += weight * from_anchor * from_x
        for j in range(tilt.size):
            drift += tilt[j] * (x[j] - behind[j])
            height += abs(tilt[j] * trial[j])
        move.linear, move.distance = linear, 0.5 * (distance + (lean + (beta - gamma) * drift) ** 2)
        move.reach, move.alignment = 0.5 * (reach + height * height), alignment + lean * (lean + beta * drift)

    @kernel
    def _land(self, iterates: Iterates, length: float) -> float:
        """Write the trial, and return its lean: tilt.(x+ - x - beta d).

        The prox in the tilted metric is the plain one of a point shifted along the tilt, by just that lean. The lean
        falls as the shift rises, so the two bracket the root, and the secant finds it in a step or two.
        """
        trial = iterates.points[iterates.trial]
        shift = lean = last_shift = last_miss = 0.0
        low, high = -math.inf, math.inf
        for attempt in range(_TILT_ATTEMPTS):
            self._descend(iterates, length, shift)
            self.shrink(trial, length)
            lean, slack = self._lean(iterates)
            miss = shift - lean
            if not abs(miss) > slack:
                break
            if miss > 0.0:
                low, high = lean if lean > low else low, shift
            else:
                low, high = shift, lean if lean < high else high
            slope = (miss - last_miss) / (shift - last_shift)
            if attempt > 0 and slope >= 1.0:
                self.response = slope
            last_shift, last_miss, shift = shift, miss, shift - miss / self.response
            if not low <= shift <= high or (attempt > 2 and attempt % 2 == 1):  # kinks can trap the secant
                shift = 0.5 * (low + high)
            if shift == last_shift:
                break
        return lean

    @kernel(reorders=False)
    def _descend(self, iterates: Iterates, length: float, shift: float) -> None:
        points, gradient, scales, tilt = iterates.points, iterates.gradient, self.scales, self.tilt
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        beta = iterates.beta
        for j in range(x.size):
            pull = length * gradient[j] + (shift * tilt[j] if shift != 0.0 else 0.0)
            trial[j] = x[j] + beta * (x[j] - behind[j]) - scales[j] * pull

    @kernel
    def _lean(self, iterates: Iterates) -> tuple[float, float]:
        """And how far the shift may be from it."""
        points, scales, tilt, beta = iterates.points, self.scales, self.tilt, iterates.beta
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        lean = square = height = 0.0
        for j in range(tilt.size):
            from_anchor = differences(trial[j], x[j], behind[j], beta, beta)[2]
            lean += tilt[j] * from_anchor
            square += from_anchor * (from_anchor / scales[j])
            height += abs(tilt[j] * trial[j])
        return lean, _TILT_ERROR * math.sqrt(square + lean * lean) + EPSILON * height

    @kernel
    def shrink(self, x: Vector, length: float) -> None:
        """Take the prox in place, unless g is folded."""
        if not self.folded:
            self.prox.scaled_prox(x[: self.size], length, self.scales)

    @kernel
    def measure_secant(self, iterates: Iterates, before: Vector, after: Vector, search: Search) -> None:
        x, trial, s, r = iterates.points[iterates.current], iterates.points[iterates.trial], self.scratch, self.spare
        for j in range(x.size):
            s[j], r[j] = trial[j] - x[j], after[j] - before[j]
        search.ss, search.sr, search.rr = self.secant_products(s, r)

    @kernel
    def subgradient_square(self, iterates: Iterates, gradient: Vector, length: float) -> float:
        points, scales, slopes = iterates.points, self.scales, self.spare
        x, behind, trial = points[iterates.current], points[iterates.previous], points[iterates.trial]
        used, beta, size = iterates.gradient, iterates.beta, 0 if self.folded else self.size
        if self.has_subgradient and size:
            for j in range(size):
                slopes[j] = -gradient[j]
            self.prox.subgradient(trial[:size], slopes[:size])
        else:
            for j in range(size):
                from_anchor = differences(trial[j], x[j], behind[j], beta, beta)[2]
                slopes[j] = -from_anchor / (length * scales[j]) - used[j] if length > 0.0 else 0.0
        total = 0.0
        for j in range(x.size):
            entry = gradient[j] + (slopes[j] if j < size else 0.0)
            total += entry * (entry * scales[j])
        return total
