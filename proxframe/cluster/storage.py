"""Where a worker keeps a partition: in memory while there is room, and otherwise in a file that it maps to read.

Dask's own spilling would not do. A task needs all its inputs in memory at once, and a round is one task.
"""

import mmap
import os
import pickle
import sys
import tempfile
import threading
import weakref
from typing import Any

import psutil

# Dask starts to spill at 0.6 of a worker's limit. The rest of the margin is for partitions on their way in.
_RESIDENT_SHARE = 0.45
_ALIGNMENT = 64

_lock = threading.Lock()
_reserved: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


def this_worker() -> Any:
    """The Dask worker that this process runs, if any."""
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.get_worker()
    except ValueError:  # outside a task, as when a partition arrives from another worker
        return next(iter(distributed.Worker._instances), None)  # type: ignore[union-attr]


def reserve(owner: Any, size: int) -> bool:
    """Whether this process can hold `size` more bytes for as long as `owner` lives. If so, they are set aside."""
    worker = this_worker()
    limit = (worker and worker.memory_manager.memory_limit) or psutil.virtual_memory().total
    with _lock:
        fits = psutil.Process().memory_info().rss + sum(_reserved.values()) + size <= _RESIDENT_SHARE * limit
        if fits:
            _reserved[owner] = size
    return fits


def mark_used(owner: Any) -> None:
    """The bytes that were set aside now show in the size of the process."""
    with _lock:
        _reserved.pop(owner, None)


def size_of(value: Any) -> int:
    """The bytes in its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    return len(pickle.dumps(value, 5, buffer_callback=buffers.append)) + sum(one.raw().nbytes for one in buffers)


class OnDisk:
    """A value whose arrays are in a file in the worker's own folder, until this object goes."""

    def __init__(self, value: Any) -> None:
        worker = this_worker()
        handle, self.path = tempfile.mkstemp(prefix="proxframe-", dir=worker.local_directory if worker else None)
        weakref.finalize(self, _remove, self.path)
        buffers: list[pickle.PickleBuffer] = []
        self.header, self.spans = pickle.dumps(value, 5, buffer_callback=buffers.append), []
        with open(handle, "wb") as file:
            for buffer in buffers:
                file.write(bytes(_ALIGNMENT - file.tell() % _ALIGNMENT))
                self.spans.append(slice(file.tell(), file.tell() + file.write(buffer.raw())))

    def load(self) -> Any:
        """The value, over a mapping that closes with its last array."""
        with open(self.path, "rb") as file:
            view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pickle.loads(self.header, buffers=[view[span] for span in self.spans])


def _remove(path: str) -> None:
    if os.path.exists(path):  # a worker that closes removes its whole folder
        os.remove(path)
