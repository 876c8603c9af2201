"""Checked data that is on the workers."""

import operator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proxframe.cluster.partitions import Partitions
from proxframe.cluster.tally import combined
from proxframe.contracts import Loss
from proxframe.data import Sample, check_sample
from proxframe.data.targets import code_targets, has_classes
from proxframe.errors import InputError
from proxframe.io import Dataset, Schema
from proxframe.registry.travel import pickle_plugins


@dataclass(frozen=True)
class RemoteSample:
    """What stands for a `Sample` on the client. Each block checks its own rows when its model is built."""

    remote = True

    matrix: Partitions
    outputs: int
    classes: NDArray | None
    schema: Schema
    loss: tuple[str, bytes]  # its label and its pickle
    threads: int | None  # on each worker
    # One empty row for each class, with all its weight. With no offset, that has the same null model as the data.
    by_class: Sample | None


def check_partitions(data: Dataset, loss: Loss, threads: int | None) -> RemoteSample:
    partitions: Partitions = data.X
    if loss.target != "none" and not partitions.y_columns:
        raise InputError(f"{loss.label} needs a target y")
    packed = loss.label, pickle_plugins(loss)
    outputs, classes, by_class = partitions.y_columns if loss.target == "vector" else 1, None, None
    if has_classes(loss):
        labels, weights = combined(
            partitions.labels or partitions.workers.round(operator.add, threads, "labels", packed)
        )
        classes = code_targets(loss, labels, np.ones(labels.size))[1]
        by_class = check_sample(np.zeros((labels.size, 1)), labels, loss, weights, classes=classes)
        outputs, by_class = by_class.outputs, None if partitions.has_offset else by_class
    return RemoteSample(partitions, outputs, classes, data.schema, packed, threads, by_class)
