"""What is kept between runs, outside the repository: optima, the peers' settings, and the last result of a case."""

import contextlib
import functools
import json
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from numba.core import event

from benchmarks.harness.cases import WATCHED_CAPS

FOLDER = Path(os.environ.get("PROXFRAME_BENCHMARK_CACHE", Path.home() / ".cache" / "proxframe-benchmarks"))


class Page(dict[str, Any]):
    """The notes on one case."""

    def __init__(self, key: str) -> None:
        self.key, self.file = key, FOLDER / f"{quote(key, safe='')}.json"
        super().__init__(json.loads(self.file.read_text()) if self.file.exists() else {})

    def save(self) -> None:
        draft = self.file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(self))
        draft.replace(self.file)


class _NotWhileCompiling(event.Listener):
    """Stops the watch while Numba holds its compiler's lock, which is re-entrant."""

    def __init__(self) -> None:
        self.seconds_left: list[float] = []

    def on_start(self, _: event.Event) -> None:
        self.seconds_left.append(signal.setitimer(signal.ITIMER_PROF, 0)[0])

    def on_end(self, _: event.Event) -> None:
        signal.setitimer(signal.ITIMER_PROF, self.seconds_left.pop())


@contextlib.contextmanager
def watched(page: Page, peer: str, cap: float) -> Iterator[Callable[[], Any]]:
    """End this process if a peer's fit runs far beyond its `cap`: nothing gentler stops compiled code.

    The parent process then calls `drop_watched` and starts another, as it does if the peer crashes.
    Call what this yields before each further fit.
    """
    marker = _marker(os.getpid())
    marker.write_text(json.dumps([page.key, peer, cap]))
    rewind = functools.partial(signal.setitimer, signal.ITIMER_PROF, WATCHED_CAPS * cap)
    rewind()
    try:
        with event.install_listener("numba:compiler_lock", _NotWhileCompiling()):
            yield rewind
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        marker.unlink()


def drop_watched(process: int, ended_by: int) -> bool:
    """Drop the peer that a process was watching when a signal ended it. False if the peer was not the cause."""
    marker = _marker(process)
    if not marker.exists():
        return False
    key, peer, cap = json.loads(marker.read_text())
    marker.unlink()
    if ended_by not in (signal.SIGPROF, signal.SIGSEGV, signal.SIGABRT):
        return False
    page = Page(key)
    stopped: dict[str, Any] = {"dropped": f"cut off after {WATCHED_CAPS * cap:.0f} s of processor time"}
    if "optimum" in page:  # else it was asked for far more accuracy than the race needs
        stopped["exceeds"] = WATCHED_CAPS * cap / (os.cpu_count() or 1)
    page.setdefault("peers", {})[peer] = stopped if ended_by == signal.SIGPROF else {"dropped": "crashed"}
    page.save()
    return True


def _marker(process: int) -> Path:
    return FOLDER / f"watching.{process}"
