"""The default method on generated shapes, with an intercept. The slower storage order is the one judged."""

from collections.abc import Iterator

import numpy as np

from benchmarks import Race, generated
from benchmarks.peers import contest
from benchmarks.problems import Problem

GEOMETRIC_MEAN = 4

# How to make X, the number of features that matter, and alpha as a share of the largest useful one.
SHAPES = {
    "images 5,000 x 800": (lambda rng: generated.images(rng, 5000, 25, 32), 100, 0.01),
    "raw table 20,000 x 30": (lambda rng: generated.raw_table(rng, 20_000, 30), 20, 1e-5),
    "correlated 1,000 x 10,000": (lambda rng: generated.correlated(rng, 1000, 10_000), 100, 0.05),
    "text 60,000 x 100,000": (lambda rng: generated.text(rng, 60_000, 100_000), 2000, 0.01),
    "small 60 x 2,000": (lambda rng: generated.correlated(rng, 60, 2000), 10, 0.1),
}


def shape_problem(shape: str, loss: str, seed: int) -> Problem:
    make, support, share = SHAPES[shape]
    rng = np.random.default_rng(seed)
    X = make(rng)
    return Problem(X, generated.target(rng, X, loss, support), loss, "l1", intercept=True).at_share(share)


def cases(seed: int) -> Iterator[Race]:
    for shape in SHAPES:
        for loss in ("squared", "logistic"):
            key = (shape, loss, seed)
            yield Race(f"{shape} {loss} l1", lambda key=key: contest(shape_problem(*key), either_order=True), 2)
