"""Checked data that is on the workers."""

import operator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proxframe.cluster.partitions import Partitions
from proxframe.contracts import Loss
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


def check_partitions(data: Dataset, loss: Loss, threads: int | None) -> RemoteSample:
    partitions: Partitions = data.X
    if loss.target != "none" and not partitions.y_columns:
        raise InputError(f"{loss.label} needs a target y")
    packed = loss.label, pickle_plugins(loss)
    outputs, classes = partitions.y_columns if loss.target == "vector" else 1, None
    if has_classes(loss):
        found = partitions.workers.round(operator.add, threads, "labels", packed)
        if len({labels.dtype.kind in "US" for labels in found}) > 1:
            raise InputError("y must be all text or all numbers, but the partitions differ")
        labels = np.unique(np.concatenate(found))
        targets, classes = code_targets(loss, labels, np.ones(labels.size))
        outputs = len(targets)
    return RemoteSample(partitions, outputs, classes, data.schema, packed, threads)
