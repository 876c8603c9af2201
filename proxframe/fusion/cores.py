"""Which cores there are, and starting a thread on another than the caller's."""

import contextlib
import ctypes
import os
import threading
from collections.abc import Callable

_current_core = ctypes.PyDLL(None).sched_getcpu if hasattr(os, "sched_setaffinity") else None


def available_threads() -> int:
    return len(_usable_cores()) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _usable_cores() -> set[int]:
    """Under OMP_PROC_BIND, which some libraries set, OpenMP pins its caller; other threads still have the rest."""
    cores = os.sched_getaffinity(0)
    if os.environ.get("OMP_PROC_BIND", "false").lower() != "false":
        with contextlib.suppress(OSError):  # a thread has just ended
            for thread in os.listdir("/proc/self/task"):
                cores |= os.sched_getaffinity(int(thread))
    return cores


def _confine(cores: set[int]) -> None:
    if cores:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, cores)


def start_elsewhere(job: Callable[[], None]) -> threading.Thread:
    """Linux often leaves a new thread on its maker's core, and takes longer than a small fit to move it."""
    cores = _usable_cores() if _current_core else set()
    others = cores - {_current_core()} if _current_core else cores

    def move_and_run() -> None:
        _confine(others)
        _confine(cores)
        job()

    thread = threading.Thread(target=move_and_run, name="proxframe helper", daemon=False)
    thread.start()
    return thread
