"""Ridge penalties at scikit-learn's default strength, on large data that is well and badly conditioned."""

import functools
from collections.abc import Iterator

import numpy as np

from benchmarks import Contest, Race, generated
from benchmarks.peers import contest
from benchmarks.problems import Problem

_CASES = (
    ("independent", 20_000, 400, "squared"),
    ("factors", 5000, 1500, "squared"),
    ("spectra", 3000, 2500, "squared"),
    ("one-hot", 1000, 5000, "squared"),
    ("spectra", 600, 8000, "squared"),
    ("text", 20_000, 50_000, "squared"),
    ("factors", 5000, 300, "multitask"),
    ("spectra", 3000, 1500, "logistic"),
    ("images", 700, 5000, "logistic"),
    ("images", 5000, 250, "multinomial"),
    ("spectra", 3000, 300, "multinomial"),
)


def _contest(kind: str, rows: int, features: int, loss: str, seed: int) -> Contest:
    rng = np.random.default_rng(seed)
    X = generated.KINDS[kind](rng, rows, features)
    y = generated.target(rng, X, loss, 100, 10 if loss.startswith("multi") else 1)
    return contest(Problem(X, y, loss, "l2", 1 / rows, intercept=True), ["sklearn", "cyanure"])


def cases(seed: int) -> Iterator[Race]:
    for case in _CASES:
        yield Race("{} {:,} x {:,} {}".format(*case), functools.partial(_contest, *case, seed))
