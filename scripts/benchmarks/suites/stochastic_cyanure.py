"""The best of svrg, saga and sdca against cyanure."""

from collections.abc import Iterator

from benchmarks import Race
from benchmarks.peers import rivals
from benchmarks.suites.stochastic import races

GEOMETRIC_MEAN = 1


def cases() -> Iterator[Race]:
    return races(lambda problem: rivals(problem, ["cyanure"]), None)
