"""LIBLINEAR's default loss, the squared hinge, at its default strength and at a weak one. It has no free intercept."""

import functools
from collections.abc import Iterator

import numpy as np

from benchmarks import Contest, Race, generated
from benchmarks.datasets import race_data
from benchmarks.peers import contest
from benchmarks.problems import Problem

_PUBLIC = ("ijcnn1", "w8a", "a9a", "reuters", "leu")
_GENERATED = (("text", 20_000, 50_000), ("correlated", 1000, 5000), ("factors", 3000, 1000), ("images", 5000, 800))
_SPARSE_FITS = ("ijcnn1", "w8a", "reuters", "leu", _GENERATED[0])  # on the rest, LIBLINEAR's l1 fit takes minutes


def _contest(source: str | tuple[str, int, int], prox: str, c: float, seed: int) -> Contest:
    if isinstance(source, str):
        X, y = race_data(source)
    else:
        rng = np.random.default_rng(seed)
        X = generated.KINDS[source[0]](rng, *source[1:])
        y = generated.target(rng, X, "logistic", 100, 1)
    return contest(Problem(X, y, "squared-hinge", prox, 1 / (c * y.size)), ["sklearn"])


def cases(seed: int) -> Iterator[Race]:
    for prox, c, sources in ("l2", 1, _PUBLIC + _GENERATED), ("l2", 100, _PUBLIC), ("l1", 1, _SPARSE_FITS):
        for source in sources:
            name = source if isinstance(source, str) else "{} {:,} x {:,}".format(*source)
            yield Race(f"{name} {prox}, C = {c}", functools.partial(_contest, source, prox, c, seed))
