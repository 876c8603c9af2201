"""Solvers that are whole processes, timed from start to exit."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import Solver

PROXFRAME = Path(sys.executable).with_name("proxframe")
_PATIENCE = 300  # seconds


def process(name: str, *command: object, cold: bool = False, statuses: tuple[int, ...] = (0,)) -> Solver:
    """If `cold`, each run has an empty kernel cache."""

    def run(_: None) -> None:
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | ({"PROXFRAME_CACHE_DIR": folder} if cold else {})
            environment.pop("PYTHONDONTWRITEBYTECODE", None)  # pip gave the peers their bytecode, but not this checkout
            words = [str(word) for word in command]
            done = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=_PATIENCE)
        if done.returncode not in statuses:
            raise RuntimeError(f"{name} exited with {done.returncode}: {done.stderr[-200:]}")

    return Solver(name, run, [None], elsewhere=True)


def python(name: str, code: str, *arguments: object, cold: bool = False) -> Solver:
    return process(name, sys.executable, "-c", code, *arguments, cold=cold)


def skglm_process(file: Path, alpha: float) -> Solver:
    """A sparse logistic fit of a LIBSVM file."""
    code = (
        "import sys, skglm; from sklearn.datasets import load_svmlight_file;"
        "X, y = load_svmlight_file(sys.argv[1]);"
        "X.indices, X.indptr = X.indices.astype('int32'), X.indptr.astype('int32');"
        f"skglm.SparseLogisticRegression({alpha}, tol=1e-6).fit(X, y)"
    )
    return python("skglm", code, file)
