"""A stream of price ratios for 36 assets, in one compiled call, against the same updates in a NumPy loop."""

from collections.abc import Iterator

import numpy as np

from benchmarks import Contest, Race, Solver

ASSETS, ROUNDS, LENGTH = 36, 20_000, 0.05


def _numpy(ratios: np.ndarray) -> float:
    x, total = np.full(ASSETS, 1 / ASSETS), 0.0
    for row in ratios:
        growth = row @ x
        total -= np.log(growth)
        x = x * np.exp(LENGTH / growth * row)
        x /= x.sum()
    return total


def _ours(ratios: np.ndarray) -> float:
    import proxframe as pf

    learner = pf.Online(ASSETS, mirror="entropy", prox="simplex", step=f"fixed:{LENGTH}")
    learner.run(ratios, loss="portfolio")
    return learner.total_loss


def _contest(seed: int) -> Contest:
    ratios = np.exp(np.random.default_rng(seed).normal(0.0005, 0.02, (ROUNDS, ASSETS)))
    peer = Solver("NumPy loop", lambda _: _numpy(ratios), [None])
    return Contest(Solver("proxframe", lambda _: _ours(ratios), [None]), [peer], float, _numpy(ratios))


def cases(seed: int) -> Iterator[Race]:
    yield Race(f"portfolio, {ASSETS} assets", lambda: _contest(seed), 30)
