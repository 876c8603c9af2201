"""The default method on problems whose kind, shape, loss and alpha are drawn at random, with an intercept."""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks import Race, generated
from benchmarks.peers import contest
from benchmarks.problems import Problem

ON_REQUEST = RANKED = True

_CASES, _ENTRIES = 48, (1e5, 5e6)
_MODELS = (("squared", "l1"), ("logistic", "l1"), ("logistic", "l2"), ("squared", "l1"), ("logistic", "l1"))


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _case(seed: int, number: int) -> Race:
    rng, rows, features = np.random.default_rng([seed, number]), 0, 0
    kind, (loss, prox) = list(generated.KINDS)[number % len(generated.KINDS)], _MODELS[number % len(_MODELS)]
    while not _ENTRIES[0] < rows * features / (10 if kind == "text" else 1) < _ENTRIES[1]:
        rows, features = int(_log_uniform(rng, 100, 60_000)), int(_log_uniform(rng, 4, 800)) * 10
    share = _log_uniform(rng, 1e-3 if rows > features else 1e-2, 0.15)

    def problem() -> Problem:
        X = generated.KINDS[kind](rng, rows, features)
        y = generated.target(rng, X, loss, int(_log_uniform(rng, 8, min(features // 2, 200))))
        return Problem(X, y, loss, prox, intercept=True).at_share(share)

    return Race(f"{kind} {rows:,} x {features:,} {loss} {prox} at {share:.2g}", lambda: contest(problem()))


def cases(seed: int) -> Iterator[Race]:
    return (_case(seed, number) for number in range(_CASES))
