"""Everything that is added to the data term: the prox's g and the ridge. Neither touches the intercept."""

import copy
from typing import Any

import numpy as np

from proxframe.arrays import EPSILON, Indices, Table, Vector
from proxframe.contracts import Prox
from proxframe.fusion import Given, Record, kernel, lazy
from proxframe.maths import dot


class FlatGroups:
    """The moves that leave the penalty as it is: of each group of coordinates as one, and of each intercept."""

    def __init__(self, labels: Indices, size: int) -> None:
        self.labels = np.append(labels, labels.max() + 1 + np.arange(size - labels.size))

    def sums(self, v: Vector) -> Vector:
        return np.bincount(self.labels, v).astype(np.float64, copy=False)

    def spread(self, amounts: Vector) -> Vector:
        return amounts[self.labels]

    def columns(self, rows: Any) -> Table:
        """The sums of each of these dense or sparse rows."""
        return rows @ np.eye(self.labels.max() + 1)[self.labels]


class Penalty(Record):
    """Its kernels take the whole vector, of which the first `size` entries are penalised."""

    prox: Prox
    ridge: Given[float]
    size: Given[int]
    scales: Vector  # each coordinate's natural step: 1 / curvature, pooled as the prox needs
    scratch: Vector
    spare: Vector
    separable: Given[bool]

    @classmethod
    def of(cls, prox: Prox, ridge: float, size: int, curvatures: Vector) -> Penalty:
        """`curvatures` is the diagonal of the Hessian of f, roughly."""
        pooled = curvatures.copy()
        pooled[:size] = prox.pool(curvatures[:size] + ridge)
        scratch, spare = np.empty((2, size))
        return cls(
            prox=prox,
            ridge=ridge,
            size=size,
            scales=1 / pooled,
            scratch=scratch,
            spare=spare,
            separable=prox.separable,
        )

    def without_ridge(self) -> Penalty:
        """With steps of its own, which start as the natural ones."""
        bare = copy.copy(self)
        bare.ridge, bare.scales = 0.0, self.scales.copy()
        return bare

    @kernel
    def value(self, x: Vector) -> float:
        """g(x) + ridge |x|^2 / 2"""
        own = x[: self.size]
        return self.prox.value(own) + (0.5 * self.ridge * dot(own, own) if self.ridge else 0.0)

    @kernel
    def shrink(self, x: Vector) -> None:
        """The prox of g with the natural steps, in place."""
        self.prox.scaled_prox(x[: self.size], 1.0, self.scales)

    @kernel
    def step(self, x: Vector, gradient: Vector, length: float, out: Vector) -> float:
        """A prox-gradient step of `length` natural steps, given the gradient of f alone.

        Returns the decrease that the step predicts, per unit length: a scale-free measure of stationarity.
        """
        scales, ridge, size = self.scales, self.ridge, self.size
        for j in range(x.size):
            out[j] = x[j] - length * scales[j] * (gradient[j] + (ridge * x[j] if j < size else 0.0))
        self.prox.scaled_prox(out[:size], length, scales)
        total = 0.0
        for j in range(x.size):
            total += (out[j] - x[j]) * ((out[j] - x[j]) / scales[j])
        return 0.5 * total / (length * length)

    @kernel
    def dual(self, x: Vector, gradient: Vector, released: Vector) -> tuple[float, float]:
        """The largest s <= 1 at which the conjugate of the penalty is finite at -s gradient, and its value.

        On the intercept, and where `released` is 1, the gradient must have been solved to zero. What rounding
        left there is charged at x.
        """
        v, size, charge = self.scratch, self.size, 0.0
        for j in range(size):
            v[j] = (released[j] - 1.0) * gradient[j]
            charge -= released[j] * gradient[j] * x[j]
        for j in range(size, x.size):
            charge -= gradient[j] * x[j]
        if self.ridge > 0.0:
            return 1.0, self._ridge_conjugate(v) + charge
        norm = self.prox.dual_norm(v) * (1.0 + 8.0 * EPSILON)
        scale = 1.0 / norm if norm > 1.0 else 1.0
        for j in range(size):
            v[j] *= scale
        return scale, self.prox.scaled_conjugate(v, self.scales) + scale * charge

    @kernel
    def _ridge_conjugate(self, v: Vector) -> float:
        best = self.spare
        for j in range(v.size):
            best[j] = v[j] / self.ridge
        self.prox.prox(best, 1.0 / self.ridge)
        return dot(v, best) - self.value(best)

    @kernel
    def _mark_unbounded(self, out: Vector) -> None:
        self.prox.mark_unbounded(out)

    @lazy
    def _marks(self) -> Vector:
        marks = np.zeros(self.size)
        if self.ridge == 0:
            self._mark_unbounded(marks)
        return marks

    @lazy
    def n_unbounded(self) -> int:
        return int(np.count_nonzero(self._marks != 0))

    @lazy
    def flat_groups(self) -> FlatGroups | None:
        """None if the prox has none or no dual norm across them, or if a ridge curves them."""
        labels = None if self.ridge else self.prox.flat_groups(self.size)
        return FlatGroups(labels, self.scales.size) if labels is not None and self.prox.provides("dual_norm") else None

    def unbounded(self) -> Vector:
        """1 for each penalised coordinate that can run off to infinity at no cost, else 0. Do not write to it.

        It is worked out once, so `prox` may be replaced only by one with the same answer, as under another alpha.
        """
        return self._marks
