"""The loop of online mirror descent."""

import math
from dataclasses import dataclass
from typing import Any

from proxframe.arrays import Table, Vector
from proxframe.contracts import Array, BregmanProx, Loss, Mirror, Prox, Search, Step
from proxframe.fusion import Record, kernel
from proxframe.maths import dot
from proxframe.matrix.rows import Rows

FORMS = ("stabilised", "dual-averaging", "plain")
_STABILISED, _AVERAGING = 0, 1


@dataclass(frozen=True)
class Weighted(Mirror):
    """A quadratic mirror, with the kernel that the others have."""

    scales: Array

    @kernel
    def to_dual(self, x: Vector, out: Vector) -> None:
        for j in range(x.size):
            out[j] = x[j] / self.scales[j]


@dataclass(frozen=True)
class WeightedProx(BregmanProx):
    @kernel
    def prox(self, mirror: Any, penalty: Prox, dual: Vector, step: float, out: Vector) -> None:
        for j in range(dual.size):
            out[j] = dual[j] * mirror.scales[j]
        penalty.scaled_prox(out, step, mirror.scales)
        mirror.to_dual(out, dual)


class Learner(Record):
    """Round k has the length t_k, and takes the gradient G_k. The next x is the Bregman prox of a dual point:

    plain           grad h(x) - t_k G_k
    stabilised      that point, drawn towards grad h(x_0) until t_{k+1} / t_k of it is left
    dual-averaging  grad h(x_0) - t_{k+1} (G_0 + ... + G_k)
    """

    mirror: Any
    bregman: BregmanProx
    prox: Prox
    step: Step
    search: Search
    memory: Vector
    form: int
    x: Vector
    dual: Vector
    origin: Vector  # grad h(x_0)
    gradient_sum: Vector
    length: float = 0.0
    linear_sum: float = 0.0  # of G_k.x_k + g(x_k)
    loss_sum: float = 0.0

    @kernel
    def propose(self) -> float:
        return self.step.propose(self.memory, self.search)

    @kernel
    def play_gradients(self, gradients: Table, played: Table) -> int:
        """Returns the rounds played: all, unless one is not finite. Writes each round's x, if `played` has room."""
        for i in range(gradients.shape[0]):
            value = dot(gradients[i], self.x)
            if not self._play(gradients[i], 1.0, value, value, played[i : i + 1]):
                return i
        return gradients.shape[0]

    @kernel
    def play_rows(self, loss: Loss, rows: Table, targets: Vector, played: Table) -> int:
        """The same, for the losses of a linear model."""
        for i in range(rows.shape[0]):
            z = dot(rows[i], self.x)
            slope = loss.derivative(z, targets[i])
            if not self._play(rows[i], slope, slope * z, loss.value(z, targets[i]), played[i : i + 1]):
                return i
        return rows.shape[0]

    @kernel(reorders=False)
    def play_sparse_rows(self, loss: Loss, rows: Rows, targets: Vector, start: int, stop: int) -> int:
        """The same at the cost of the non-zeros, under a `Weighted` mirror and no g. Returns the row that it reached.

        Meanwhile `dual` holds its distance from the origin over `share`, so that shrinking it is one product.
        """
        dual, origin, total, scales, share = self.dual, self.origin, self.gradient_sum, self.mirror.scales, 1.0
        for j in range(dual.size):
            dual[j] -= origin[j]
        while start < stop:
            (values, places), z, length = rows.entries(start), 0.0, self.length
            for k in range(values.size):
                column = rows.column(places, k)
                z += values[k] * scales[column] * (origin[column] + share * dual[column])
            slope = loss.derivative(z, targets[start])
            if not self._count(slope * z, loss.value(z, targets[start]), 0.0):
                break
            for k in range(values.size):
                column = rows.column(places, k)
                total[column] += slope * values[k]
                dual[column] -= length / share * slope * values[k]
            share, start = share * self._kept(length), start + 1
        for j in range(dual.size):
            dual[j] = origin[j] + share * dual[j]
        self.bregman.prox(self.mirror, self.prox, dual, self.length, self.x)
        return start

    @kernel(inline=True, reorders=False)
    def _count(self, linear: float, value: float, penalty: float) -> bool:
        """Add a round to the sums and take the next length. A gradient that is not finite shows in `linear`."""
        if not abs(linear) + abs(value) < math.inf:
            return False
        self.linear_sum += linear + penalty
        self.loss_sum += value + penalty
        self.search.last = self.length
        self.search.iteration += 1
        self.length = self.propose()
        return True

    @kernel(inline=True, reorders=False)
    def _kept(self, last: float) -> float:
        """The share of the dual point's distance from the origin that outlasts a round of the `last` length."""
        shrinks = self.form == _AVERAGING or (self.form == _STABILISED and self.length < last)
        return self.length / last if shrinks else 1.0

    @kernel(inline=True, reorders=False)
    def _play(self, row: Vector, slope: float, linear: float, value: float, played: Table) -> bool:
        """One round, whose gradient is slope * row."""
        x, dual, origin, total, length = self.x, self.dual, self.origin, self.gradient_sum, self.length
        if not self._count(linear, value, self.prox.value(x)):
            return False
        for j in range(played.size):
            played[0, j] = x[j]
        if self.form == _AVERAGING:
            following = self.length
            weight = following * self.search.iteration
            for j in range(x.size):
                total[j] += slope * row[j]
                dual[j] = origin[j] - following * total[j]
        else:
            kept = self._kept(length)
            weight = kept * length
            for j in range(x.size):
                total[j] += slope * row[j]
                dual[j] = kept * (dual[j] - length * slope * row[j]) + (1.0 - kept) * origin[j]
        self.bregman.prox(self.mirror, self.prox, dual, weight, x)
        return True
