"""Leaving out the empty columns of a very wide sparse matrix, as hashed features have.

A fit keeps dozens of vectors as long as x, so those columns could cost far more than the data does.
"""

from dataclasses import replace

import numpy as np

from proxframe.arrays import Indices
from proxframe.contracts import Prox
from proxframe.data.sample import Sample
from proxframe.matrix import Sparse

_HARMLESS = 100_000  # columns
_PROBES = (-1e6, -1.0, -1e-6, 1e-6, 1.0, 1e6)


def without_empty_columns(sample: Sample, prox: Prox) -> tuple[Sample, Indices | None]:
    """The sample on the columns that hold anything, and those columns; or itself and None."""
    matrix = sample.matrix
    if not isinstance(matrix, Sparse) or matrix.n_columns <= _HARMLESS + 2 * matrix.entries:
        return sample, None
    if not _ignores_zeros(prox, (matrix.n_columns, sample.outputs)):
        return sample, None
    used, matrix = matrix.compacted()
    return replace(sample, matrix=matrix), used


def _ignores_zeros(prox: Prox, shape: tuple[int, int]) -> bool:
    """Whether g treats every coordinate alike and is least, at no cost, where it is zero."""
    if not prox.separable or any(isinstance(value, np.ndarray | Prox) for value in prox.parameters.values()):
        return False
    bound, x = prox.bind(shape), np.zeros(shape[0] * shape[1])
    if bound.value(x) != 0:
        return False
    for probe in (0.0, *_PROBES):
        x.fill(probe)
        bound.prox(x, 1.0)
        if x.min() != x.max() or (x[0] and not probe):
            return False
    return True
