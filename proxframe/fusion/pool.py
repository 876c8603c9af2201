"""Helper threads that sleep briefly between solves: waking one is several times quicker than starting one."""

import os
import threading
from collections.abc import Callable

_LINGER_SECONDS = 0.25

_idle: list["_Helper"] = []


class _Helper(threading.Thread):
    def __init__(self, job: Callable[[], None]) -> None:
        super().__init__(name="proxframe helper")
        self.job: Callable[[], None] | None = job
        self.called = threading.Lock()
        self.called.acquire()

    def run(self) -> None:
        while self.job:
            self.job()
            self.job = None
            _idle.append(self)
            if not self.called.acquire(timeout=_LINGER_SECONDS):
                try:
                    return _idle.remove(self)
                except ValueError:  # it was taken just now
                    self.called.acquire()


def start(job: Callable[[], None]) -> None:
    """Run `job` on another thread."""
    if helper := _take():
        helper.job = job
        helper.called.release()
    else:
        _Helper(job).start()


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
