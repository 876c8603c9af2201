"""Helper threads that sleep briefly between solves: waking one is several times quicker than starting one."""

import contextlib
import ctypes
import os
import threading
from collections.abc import Callable

_LINGER_SECONDS = 0.25
_current_core = ctypes.PyDLL(None).sched_getcpu if hasattr(os, "sched_setaffinity") else None

_idle: list["_Helper"] = []


class _Helper(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="proxframe helper", daemon=False)
        self.job: Callable[[], None] | None = None
        self.cores: set[int] = set()
        self.called = threading.Lock()
        self.called.acquire()
        self.start()

    def run(self) -> None:
        while self._wait() and self.job:
            _confine(0, self.cores)
            self.job()
            self.job = None
            _idle.append(self)

    def _wait(self) -> bool:
        """Returns whether it was called before it had lingered for too long."""
        if self.called.acquire(timeout=_LINGER_SECONDS):
            return True
        try:
            _idle.remove(self)
        except ValueError:  # it has been taken, and the call is coming
            return self.called.acquire()
        return False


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


def _confine(thread: int, cores: set[int]) -> None:
    if cores:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(thread, cores)


def start(job: Callable[[], None]) -> None:
    """Run `job` on another thread."""
    helper = _take() or _Helper()
    try:
        helper.job = job
        if _current_core and helper.native_id:
            # Linux often wakes a thread on its waker's core, and takes longer than a small fit to move it.
            helper.cores = _usable_cores()
            _confine(helper.native_id, helper.cores - {_current_core()})
    finally:
        helper.called.release()


def _take() -> _Helper | None:
    try:
        return _idle.pop()
    except IndexError:
        return None


def _dismiss() -> None:
    while helper := _take():
        helper.called.release()
        helper.join()


# A forked child inherits no threads, and exiting would wait for these. Python's own pools use the same hook.
threading._register_atexit(_dismiss)  # type: ignore[attr-defined]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss, after_in_child=_idle.clear)
