import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from proxframe.contracts import Prox, SpecError, Table, Vector, kernel
from proxframe_plugins.prox.norms import SLACK, mark_all, norm


@kernel(allocates=True)
def _symmetric_part(x: Vector) -> Table:
    n = round(math.sqrt(x.size))
    if n == 0 or n * n != x.size:
        raise SpecError("'psd-cone' needs a square matrix")
    part = np.empty((n, n))
    for i in range(n):
        for j in range(n):
            part[i, j] = 0.5 * (x[i * n + j] + x[j * n + i])
    return part


@dataclass(frozen=True)
class PsdCone(Prox):
    """g(x) = 0 if the square matrix x is symmetric with no negative eigenvalue, else infinity.

    x may also be given flat, row after row.
    """

    name = "psd-cone"
    in_own_units = True

    def bind(self, shape: tuple[int, int]) -> Self:
        size = math.prod(shape)
        if math.isqrt(size) ** 2 != size or shape[1] not in (1, shape[0]):
            raise SpecError(f"{self.label} needs a square matrix, but x is {shape[0]} by {shape[1]}")
        return self

    @kernel(allocates=True)
    def value(self, x: Vector) -> float:
        part, allowed = _symmetric_part(x), SLACK * norm(x)
        for j, entry in enumerate(part.reshape(x.size)):
            if not abs(entry - x[j]) <= allowed < math.inf:
                return math.inf
        return 0.0 if np.linalg.eigvalsh(part)[0] >= -allowed else math.inf

    @kernel(allocates=True)
    def prox(self, x: Vector, step: float) -> None:
        part = _symmetric_part(x)
        if not norm(x) < math.inf:
            return
        values, vectors = np.linalg.eigh(part)
        n, roots, negatives = values.size, vectors.T, 0
        for i in range(n):
            negatives += values[i] < 0.0
            for j in range(n):
                roots[i, j] *= math.sqrt(abs(values[i]))
        if 0 < negatives < n:
            np.dot(roots[negatives:].T, roots[negatives:], part)
        for i in range(n):
            for j in range(n):
                x[i * n + j] = 0.0 if negatives == n else part[min(i, j), max(i, j)]

    @kernel
    def mark_unbounded(self, out: Vector) -> None:
        mark_all(out, True)
