"""The race with an intercept, against the peers that leave it unpenalised."""

from collections.abc import Iterator

from benchmarks import Race
from benchmarks.suites.race import races

GEOMETRIC_MEAN = 4


def cases() -> Iterator[Race]:
    return races(intercept=True)
