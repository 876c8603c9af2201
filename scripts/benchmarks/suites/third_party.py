"""A stranger's copy of logistic or l1 against the built-in, which it must match within 10%."""

import functools
import inspect
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import Contest, Race, Solver
from benchmarks.problems import race_problem

WITHIN = 1 / 1.1


@functools.cache
def _copy(spec: str) -> Any:
    """The built-in's source, loaded from a file elsewhere under another name."""
    import proxframe as pf
    from proxframe.registry import load_file

    source = inspect.getsource(inspect.getmodule(pf.plugin(spec)))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "copy.py")).write_text(source.replace(f'name = "{spec}"', f'name = "copy-of-{spec}"'))
        return load_file(path)[0]


def _contest(data: str, role: str, method: str) -> Contest:
    import proxframe as pf

    problem = race_problem((data, "logistic", "l1"))
    X = problem.by_rows if problem.is_tall else problem.by_columns
    built_in = {"loss": pf.plugin("logistic"), "prox": pf.plugin("l1", alpha=problem.alpha)}
    copied = built_in | {role: _copy(built_in[role].name)(**built_in[role].parameters)}

    def solver(name: str, parts: dict[str, Any]) -> Solver:
        def fit(tol: float) -> tuple[Any, float]:
            return pf.solve(X, problem.y, method=method, intercept=False, tol=tol, **parts).x, 0.0

        return Solver(name, fit, [1e-6])

    return Contest(solver("copy", copied), [solver("built-in", built_in)], problem.objective, problem.optimum)


def cases() -> Iterator[Race]:
    for role, name in ("loss", "logistic"), ("prox", "l1"):
        for data, method in ("ijcnn1", "auto"), ("ijcnn1", "gradient"), ("leu", "auto"), ("leu", "gradient"):
            yield Race(f"{name} {data} {method}", functools.partial(_contest, data, role, method), WITHIN)
