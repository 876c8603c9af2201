"""The distinct labels of partitions, and the weight that each label has."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Vector
from proxframe.data.targets import MAX_CLASSES
from proxframe.errors import InputError
from proxframe.io.schema import Dataset


class Tally(NamedTuple):
    labels: NDArray  # of the rows that count: enough of them to tell if there are too many
    weights: Vector  # over the heaviest
    heaviest: float  # row weight


def tally(labels: NDArray, sample_weight: Any) -> Tally:
    weights, heaviest = _relative(sample_weight)
    if weights is not None:
        labels, weights = labels[weights > 0], weights[weights > 0]
    distinct, places = np.unique(labels, return_inverse=True)
    totals = np.bincount(places, weights).astype(float)
    return Tally(distinct[: MAX_CLASSES + 1], totals[: MAX_CLASSES + 1], heaviest)


def few_labels(data: Dataset) -> Tally | None:
    """The tally if y holds one or two finite numbers. That is common, and found without sorting."""
    y = data.y
    if not (isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "biuf"):
        return None
    labels = np.unique([y.min(), y.max()])
    masks = [y == label for label in labels]
    counts = [np.count_nonzero(mask) for mask in masks]
    if sum(counts) < y.size or not np.isfinite(labels).all():
        return None
    weights, heaviest = _relative(data.sample_weight)
    totals = np.array(counts if weights is None else [weights.sum(where=mask) for mask in masks], float)
    return Tally(labels[totals > 0], totals[totals > 0], heaviest)


def _relative(sample_weight: Any) -> tuple[Vector | None, float]:
    if sample_weight is None:
        return None, 1.0
    weights = np.asarray(sample_weight, float).ravel()
    return weights / weights.max(), float(weights.max())


def combined(tallies: list[Tally]) -> tuple[NDArray, Vector]:
    """All the labels, sorted, and their weights. These do not depend on the order of the partitions."""
    if len({one.labels.dtype.kind in "US" for one in tallies}) > 1:
        raise InputError("y must be all text or all numbers, but the partitions differ")
    heaviest = max(one.heaviest for one in tallies)
    labels = np.concatenate([one.labels for one in tallies])
    weights = np.concatenate([one.heaviest / heaviest * one.weights for one in tallies])
    distinct, starts = np.unique(labels[order := labels.argsort()], return_index=True)
    return distinct, np.array([math.fsum(own) for own in np.split(weights[order], starts[1:])])
