"""Solvers that have no build for this Python. They run in a `host` process, which times them without the pipe."""

import functools
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import Solver
from benchmarks.harness.timing import Dropped

PYTHON = Path(sys.prefix, "older", "bin", "python")


class _Line:
    """To the host, which holds the solvers of one subject at a time, and is replaced if a peer takes it down."""

    process: subprocess.Popen[bytes] | None = None
    subject: tuple[Any, ...] | None = None

    def pose(self, subject: tuple[Any, ...], libraries: list[str]) -> dict[str, Any]:
        self.subject = None
        self._ask("pose", *subject)
        entrants = {library: self._ask("enter", library) for library in libraries}
        self.subject = subject
        return entrants

    def ask(self, subject: tuple[Any, ...], libraries: list[str], *request: Any) -> Any:
        if subject is not self.subject:
            self.pose(subject, libraries)
        return self._ask(*request)

    def _ask(self, *request: Any) -> Any:
        if self.process is None:
            environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
            command = [PYTHON, "-m", "benchmarks.peers.host"]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        process = self.process
        try:
            pickle.dump(request, process.stdin, 4)  # NumPy 1 cannot read NumPy 2's arrays in a later protocol
            process.stdin.flush()
            answer, error = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError):
            self.process = self.subject = None
            process.communicate()
            raise Dropped("cut off" if process.returncode == -signal.SIGPROF else "crashed") from None
        if error:
            raise RuntimeError(error)
        return answer


_line = _Line()


def solvers(libraries: list[str], *subject: Any) -> dict[str, list[Solver]]:
    """What each library's `solvers(*subject)` yields."""

    def solver(name: str, settings: Any, probed: bool) -> Solver:
        fit, probe, timer = (
            functools.partial(_line.ask, subject, libraries, action, name) for action in ("fit", "probe", "time")
        )
        return Solver(name, fit, settings, probe=probe if probed else None, timer=timer)

    entrants = _line.pose(subject, libraries) if libraries else {}
    return {library: [solver(*entrant) for entrant in own] for library, own in entrants.items()}
