"""The default method against the fastest specialised solver, on public data, with no intercept."""

from collections.abc import Iterator

from benchmarks import Race
from benchmarks.peers import contest
from benchmarks.problems import RACE, race_problem

GEOMETRIC_MEAN = 4


def races(intercept: bool) -> Iterator[Race]:
    for key in RACE:
        yield Race(" ".join(key), lambda key=key: contest(race_problem(key, intercept)), 2)


def cases() -> Iterator[Race]:
    return races(intercept=False)
