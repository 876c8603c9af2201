"""Whole processes: a fit of heart_scale with a warm and an empty cache, and --help."""

from collections.abc import Iterator

from benchmarks import Contest, Race
from benchmarks.datasets import data_file
from benchmarks.processes import PROXFRAME, process, python, skglm_process


def _solve(cold: bool) -> Contest:
    file = data_file("heart_scale")
    ours = process("proxframe", PROXFRAME, "solve", file, "--loss", "logistic", "--prox", "l1:0.01", cold=cold)
    if not cold:
        ours.fit(None)  # a long first run would be taken for the time
    return Contest(ours, [skglm_process(file, 0.01)], shares_peers="heart_scale")


def _help() -> Contest:
    return Contest(process("proxframe", PROXFRAME, "--help"), [python("import numpy, click", "import numpy, click")])


def cases() -> Iterator[Race]:
    yield Race("solve, warm cache", lambda: _solve(cold=False), 5)
    yield Race("solve, empty cache", lambda: _solve(cold=True), 1)
    yield Race("--help", _help, 0.5)
