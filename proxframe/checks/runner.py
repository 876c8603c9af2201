"""Running the suite in a process of its own.

Numba fixes bounds checking when it compiles, so only a fresh process has it in every helper. That process also
contains a kernel that crashes or never returns.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from proxframe.contracts import Plugin
from proxframe.fusion import store
from proxframe.registry import Spec, catalogue, plugin
from proxframe.registry.travel import pickle_plugins
from proxframe.text import printable

TIME_LIMIT = 300.0
_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from proxframe.checks.worker import main; main()"


class Finding(NamedTuple):
    title: str
    outcome: Literal["ok", "skipped", "failed"]
    detail: str = ""

    def __str__(self) -> str:
        detail = textwrap.indent("\n".join(map(printable, self.detail.splitlines())), " " * 11)
        if self.outcome == "failed":
            return f"  FAILED   {self.title}\n{detail}"
        return f"  {self.outcome:<9}{self.title}" + (f" ({detail.strip()})" if detail else "")


@dataclass
class Report:
    plugin: Plugin
    findings: list[Finding] = field(default_factory=list)

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.outcome == "failed"]

    def __str__(self) -> str:
        return "\n".join([printable(f"{self.plugin.kind} {self.plugin.spec}"), *map(str, self.findings)])


def check_plugins(
    specs: Iterable[Spec],
    quick: bool = False,
    time_limit: float = TIME_LIMIT,
    on_report: Callable[[Report], Any] = lambda report: None,
) -> list[Report]:
    """A report on each plugin. `quick` leaves out the solve. One check may take `time_limit` seconds."""
    reports = [Report(plugin(spec)) for spec in specs]
    waiting = list(reports)
    while waiting:
        # Each pass finishes at least one plugin: the one at which the process ends, if it ends early.
        with contextlib.closing(_findings([report.plugin for report in waiting], quick, time_limit)) as findings:
            for finding in findings:
                if finding is None:
                    on_report(waiting.pop(0))
                else:
                    waiting[0].findings.append(finding)
    return reports


def _findings(plugins: list[Plugin], quick: bool, time_limit: float) -> Generator[Finding | None]:
    """What one process finds, with None after each plugin."""
    known = [entry for kind in catalogue().kinds() for entry in catalogue().entries(kind)]
    job = pickle_plugins((plugins, [tuple(entry) for entry in known], quick, time_limit))
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as log:
        given.write(job)
        given.seek(0)
        # Numba's own cache ignores the bounds setting, so a helper with cache=True must neither read nor write it.
        settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": scratch, "PROXFRAME_CACHE_DIR": str(store.folder())}
        settings["NUMBA_OPT"] = "0"  # on problems this small, optimising would take longer than all the checks
        command, running = [sys.executable, "-c", _BOOT, *map(str, sys.path)], "the plugin loads in another process"
        with subprocess.Popen(
            command, stdin=given, stdout=subprocess.PIPE, stderr=log, env=os.environ | settings
        ) as child:
            try:
                for message in map(json.loads, child.stdout or ()):
                    if message == "finished":
                        return
                    if isinstance(message, dict):
                        running = message["running"]
                    else:
                        yield message and Finding(*message)
                status = child.wait()
            finally:
                child.kill()
        log.seek(0)
        yield Finding(running, "failed", _cause_of_death(status, log.read().decode(errors="replace"), time_limit))
        yield None


def _cause_of_death(status: int, log: str, time_limit: float) -> str:
    if "Timeout (" in log:
        return f"it did not finish within {time_limit:g} s; a kernel may never return"
    last_words = log.strip().splitlines()[-1:]
    return ": ".join([f"the process ended with status {status}", *last_words])
