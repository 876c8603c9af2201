"""`gradient` with backtracking, Nesterov's momentum and gradient restart, against FISTA in copt and PyProximal."""

from collections.abc import Iterator

from benchmarks import Contest, Race
from benchmarks.peers import ours, rivals
from benchmarks.problems import RACE, race_problem

GEOMETRIC_MEAN = 15


def _contest(key: tuple[str, str, str]) -> Contest:
    problem = race_problem(key)
    by_rows, by_columns = ours(problem, method="gradient", step="backtracking", momentum="nesterov", restart="gradient")
    solver = by_rows if problem.is_tall else by_columns
    return Contest(solver, rivals(problem, ["fista"]), problem.objective, problem.optimum, cap=6)


def cases() -> Iterator[Race]:
    for key in RACE:
        yield Race(" ".join(key), lambda key=key: _contest(key), 5)
