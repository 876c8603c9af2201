"""Fits of rows that are spread over Dask's workers.

Each partition is a whole `LinearModel` on its worker (`block`), and a remote model (`model`) sums their replies, so
the engine's loops run unchanged. Dask is imported only when there is partitioned data.
"""

from typing import Any

from proxframe.cluster.client import connect
from proxframe.io.schema import Dataset

__all__ = ["connect", "is_partitioned", "read_partitions"]


def is_partitioned(X: Any) -> bool:
    """Whether X is a Dask collection, or data that is already on the workers."""
    kind = type(X.X if isinstance(X, Dataset) else X)
    return hasattr(kind, "__dask_graph__") or getattr(kind, "remote", False) is True


def read_partitions(paths: Any, **reading: Any) -> Dataset:
    """A Dataset of files that the workers read, a partition each. `paths` is a list or a glob pattern.

    The keywords are those of `read_data`. Every worker must see the files under the same paths.
    """
    from proxframe.cluster.partitions import load_files

    return load_files(paths, reading)
