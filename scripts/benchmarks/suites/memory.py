"""Peak resident memory of a fit, as a share of what is allowed.

The default method may take 2.5 times X and 50 MB, X included. `gradient` may take one copy of X, 16 vectors as long
as the rows, and 64 as long as the features for each thread.
"""

import ctypes
import gc
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import Figure, Skip, generated
from benchmarks.peers import fit_ours
from benchmarks.problems import Problem

_SHAPES = {
    "dense 200,000 x 100": lambda rng: rng.normal(size=(200_000, 100)),
    "dense 200,000 x 100 float32": lambda rng: rng.standard_normal((200_000, 100), np.float32),
    "correlated 1,000 x 10,000": lambda rng: generated.correlated(rng, 1000, 10_000),
    "text 60,000 x 100,000": lambda rng: generated.text(rng, 60_000, 100_000),
}


def growth(work: Callable[[], Any]) -> int:
    """How many bytes the process's resident size rises by, at its peak, during `work`."""
    if sys.platform != "linux":
        raise Skip("the peak is read from Linux's /proc")

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or freed pages that are still resident would hide new ones
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak to the present size
    before = peak()
    work()
    return peak() - before


def _share(shape: str, loss: str, method: str, seed: int) -> tuple[float, str]:
    rng = np.random.default_rng(seed)
    X = _SHAPES[shape](rng)
    problem = Problem(X, generated.target(rng, X, loss, 50), loss, "l1", intercept=True).at_share(0.02)
    size = sum(part.nbytes for part in (X.data, X.indices, X.indptr)) if problem.is_sparse else X.nbytes
    keywords = {"method": method, "max_iter": 20 if method == "gradient" else None}
    fit_ours(problem, X, **keywords)
    extra = growth(lambda: fit_ours(problem, X, **keywords))
    note = f"X is {size / 1e6:.0f} MB, and the fit adds {extra / 1e6:.0f} MB"
    if method == "auto":
        return (size + extra) / (2.5 * size + 50e6), note
    return extra / (size + 8 * (16 * X.shape[0] + 64 * os.cpu_count() * X.shape[1])), note


def cases(seed: int) -> Iterator[Figure]:
    for shape in _SHAPES:
        for loss, method in (("logistic", "gradient"), ("logistic", "auto"), ("squared", "auto")):
            key = (shape, loss, method, seed)
            yield Figure(f"{shape} {loss} {method}", lambda key=key: _share(*key), "of the allowance", at_most=1)
