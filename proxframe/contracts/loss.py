"""Losses: f(x, b) = sum_i w_i loss(z_i, y_i), with scores z_i = a_i.x + b + offset_i and weights of sum 1."""

import math
from typing import Literal, Self, get_args

from numpy.typing import NDArray

from proxframe.arrays import Table, Vector
from proxframe.contracts.plugin import Plugin
from proxframe.errors import PluginError, suggest
from proxframe.fusion import Record, interleaved, kernel

# What y holds, and so how the engine checks and codes it:
#   binary    two labels; kernels see -1 for the smaller and +1 for the larger
#   classes   k labels; kernels see each row one-hot, and x is features by k
#   vector    k real targets a row, and x is features by k
#   survival  a time and an event indicator a row
#   none      no target; kernels see 0
Target = Literal["real", "non-negative", "positive", "binary", "classes", "vector", "survival", "none"]
_TARGETS = get_args(Target)


class Labels(Record):
    """The coded targets (columns of y by rows) and the row weights."""

    targets: Table
    weights: Vector


@kernel(inline=True)
def weigh(weight: float, value: float) -> float:
    """A row of weight zero counts for nothing, even where its loss overflows."""
    return weight * value if weight > 0.0 else 0.0


class Loss(Plugin):
    """A loss of one score and one target. `value` and `derivative` are enough to solve.

    The engine calls only the `block_` kernels, which are derived here from the scalar ones. Each covers rows
    `start` to `stop` of tables that are outputs by rows.
    """

    kind = "loss"
    required_kernels = ("value", "derivative")

    target: Target = "real"
    convex = True
    smooth = True  # the derivative is continuous; otherwise it is any subgradient
    curvature_bound = math.inf  # an upper bound on the second derivative
    quadratic = False  # the second derivative is constant
    allows_intercept = True
    absorbs_intercept = False  # it allows none because adding one number to every row's score changes nothing
    attains_minimum = True  # false if the loss only tends to zero, so that separable data has no best fit
    needed_prox: str | None = None  # the usual prox, if the loss falls without bound when there is none
    shift_invariant = False  # adding one number to all of a row's scores changes nothing
    diagonal_hessian = True  # false if one score's derivative depends on other scores
    separable_rows = True  # false if a row's loss depends on other rows; blocks then cover all rows

    @property
    def several_scores(self) -> bool:
        """Whether a row has a score for each class or column of y, so that x is a matrix."""
        return self.target in ("classes", "vector")

    @property
    def has_margin(self) -> bool:
        """Whether it is a classifier's loss that is flat beyond some margin, where its curvature drops to zero."""
        return self.target == "binary" and self.attains_minimum and self.convex and not self.quadratic

    @property
    def has_coupling(self) -> bool:
        """Whether it has `RowLoss.block_coupling`."""
        return self.provides("block_coupling")

    def check_contract(self) -> None:
        super().check_contract()
        if self.target not in _TARGETS:
            raise PluginError(f"{self.label}: unknown target {self.target!r}. {suggest(str(self.target), _TARGETS)}")

    def value(self, z: float, y: float) -> float:
        raise NotImplementedError

    def derivative(self, z: float, y: float) -> float:
        """With respect to z."""
        raise NotImplementedError

    @kernel(inline=True, reorders=False)
    def second_derivative(self, z: float, y: float) -> float:
        """Optional. The stand-in takes a central difference."""
        size = abs(y) + abs(self.derivative(z, y))
        gap = 1e-6 * (abs(z) + (size if size < 1.0 else 1.0)) + 1e-10 * abs(y) + 1e-150
        return (self.derivative(z + gap, y) - self.derivative(z - gap, y)) / (2.0 * gap)

    @kernel(inline=True)
    def conjugate(self, u: float, y: float) -> float:
        """Optional: sup_z u z - value(z, y), infinite outside its domain. `sdca` and kinked losses' gaps need it."""
        return math.inf

    @kernel(reorders=False)
    def prox(self, z: float, step: float, y: float) -> float:
        """Optional: argmin_v value(v, y) + (v - z)^2 / (2 step). The stand-in is Newton's method in a bracket."""
        near, far, v, stride = z, z - step * self.derivative(z, y), z, math.inf
        for _ in range(2200):
            residual = v - z + step * self.derivative(v, y)
            near, far = (v, far) if (residual > 0.0) == (far < near) else (near, v)
            guess = v - residual / (1.0 + step * self.second_derivative(v, y))
            if residual == 0.0 or (self.smooth and abs(guess - v) <= 1e-15 * abs(v)):
                break
            if not ((guess - near) * (guess - far) <= 0.0 and abs(guess - v) < 0.5 * stride):
                guess = 0.5 * (near + far)
            stride, v = abs(guess - v), guess
            if stride <= 1e-16 * (abs(v) + abs(z)):
                break
        return v

    @property
    def has_conjugate(self) -> bool:
        return self.provides("conjugate") or self.provides("block_conjugate")

    def bind(self, labels: Labels) -> Self:
        """The plugin made ready for these rows, for a loss that precomputes something from them."""
        return self

    def mean(self, scores: NDArray) -> NDArray:
        """The prediction for each score: the inverse link. Plain NumPy."""
        return scores

    def best_scores(self, targets: Table) -> Table | None:
        """Optional, if the loss is far from 0 at a perfect fit: the scores of that fit. Plain NumPy."""
        return None

    def probabilities(self, scores: NDArray) -> NDArray | None:
        """Rows by classes, or None if the loss is no likelihood. Plain NumPy."""
        return None

    @kernel
    @interleaved
    def block_value(self, labels: Labels, z: Table, start: int, stop: int) -> float:
        """The weighted sum of the losses."""
        total, weights = 0.0, labels.weights[start:stop]
        for output in range(z.shape[0]):
            scores, targets = z[output, start:stop], labels.targets[output, start:stop]
            for i in range(weights.size):
                total += weigh(weights[i], self.value(scores[i], targets[i]))
        return total

    @kernel
    @interleaved
    def block_gradient(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> float:
        """As `block_value`, and write its derivatives to `out`."""
        total, weights = 0.0, labels.weights[start:stop]
        for output in range(z.shape[0]):
            scores, targets, slopes = (
                z[output, start:stop],
                labels.targets[output, start:stop],
                out[output, start:stop],
            )
            for i in range(weights.size):
                weight, score, target = weights[i], scores[i], targets[i]
                value, slope = self.value(score, target), self.derivative(score, target)
                total += weigh(weight, value)
                slopes[i] = weigh(weight, slope)
        return total

    @kernel
    def block_curvature(self, labels: Labels, z: Table, out: Table, start: int, stop: int) -> None:
        """Write the diagonal of the Hessian of `block_value` to `out`, with negative entries raised to 0."""
        weights = labels.weights[start:stop]
        for output in range(z.shape[0]):
            scores, targets, bends = (
                z[output, start:stop],
                labels.targets[output, start:stop],
                out[output, start:stop],
            )
            for i in range(weights.size):
                bend = self.second_derivative(scores[i], targets[i])
                bends[i] = weigh(weights[i], bend if bend > 0.0 else 0.0)

    @kernel
    def block_hessian_product(self, labels: Labels, z: Table, diagonal: Table, v: Table, start: int, stop: int) -> None:
        """Multiply v, in place, by the Hessian of `block_value`. `diagonal` is from `block_curvature` at z."""
        for output in range(z.shape[0]):
            bends, entries = diagonal[output, start:stop], v[output, start:stop]
            for i in range(entries.size):
                entries[i] *= bends[i]

    @kernel
    def block_conjugate(self, labels: Labels, u: Table, scale: float, start: int, stop: int) -> float:
        """The conjugate of `block_value` at scale * u."""
        total, weights = 0.0, labels.weights[start:stop]
        for output in range(u.shape[0]):
            duals, targets = u[output, start:stop], labels.targets[output, start:stop]
            for i in range(weights.size):
                total += weigh(weights[i], self.conjugate(scale * unweigh(duals[i], weights[i]), targets[i]))
        return total


@kernel(inline=True, reorders=False)
def unweigh(weighted: float, weight: float) -> float:
    """Drawn in by two roundings, so that a derivative on the edge of the conjugate's domain stays inside."""
    return weighted / weight * (1.0 - 2.0**-51)
