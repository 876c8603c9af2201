"""What is kept between runs, outside the repository: optima, the peers' settings, and the last result of a case."""

import contextlib
import json
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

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


@contextlib.contextmanager
def watched(page: Page, peer: str, seconds: float) -> Iterator[None]:
    """End this process if a peer takes `seconds` of processor time: nothing gentler stops compiled code.

    The parent process then calls `drop_watched` and starts another, as it does if the peer crashes.
    """
    marker = _marker(os.getpid())
    marker.write_text(json.dumps([page.key, peer, seconds]))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        marker.unlink()


def drop_watched(process: int, ended_by: int) -> bool:
    """Drop the peer that a process was watching when a signal ended it. False if the peer was not the cause."""
    marker = _marker(process)
    if not marker.exists():
        return False
    key, peer, seconds = json.loads(marker.read_text())
    marker.unlink()
    if ended_by not in (signal.SIGPROF, signal.SIGSEGV, signal.SIGABRT):
        return False
    page = Page(key)
    reason = f"stopped after {seconds:.0f} s of processor time" if ended_by == signal.SIGPROF else "crashed"
    page.setdefault("peers", {})[peer] = {"dropped": reason}
    page.save()
    return True


def _marker(process: int) -> Path:
    return FOLDER / f"watching.{process}"
