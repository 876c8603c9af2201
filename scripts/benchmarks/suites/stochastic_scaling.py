"""An epoch of svrg or saga costs the non-zeros, and the memory that it adds is a few vectors.

The data is text of about 60 words a row, so ten times the rows is ten times the non-zeros, and ten times the features
is no more non-zeros at all. A step that cost the features would be ten times slower there.
"""

import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import Figure, generated
from benchmarks.suites.memory import growth

_BASE, _TALL, _WIDE = (20_000, 30_000), (200_000, 30_000), (20_000, 300_000)
_BATCH = 16
_ROW_VECTORS, _FEATURE_VECTORS = 32, 48


@functools.cache
def _data(shape: tuple[int, int], seed: int) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = generated.text(rng, *shape)
    return X, generated.target(rng, X, "logistic", 200)


def _fit(method: str, shape: tuple[int, int], seed: int, epochs: int) -> Any:
    import proxframe as pf

    spec = f"{method}:batch={_BATCH},inner={shape[0] // _BATCH}"
    with warnings.catch_warnings(action="ignore", category=pf.ConvergenceWarning):
        return pf.solve(*_data(shape, seed), "logistic", "l1:1e-5", method=spec, tol=0, max_iter=epochs, threads=1)


def _growth_in_time(method: str, shape: tuple[int, int], seed: int) -> tuple[float, str]:
    base, larger = (np.median(np.diff(_fit(method, one, seed, 8).history["seconds"])) for one in (_BASE, shape))
    return larger / base, f"{1e3 * base:.1f} ms to {1e3 * larger:.1f} ms an epoch"


def _memory(method: str, shape: tuple[int, int], seed: int) -> tuple[float, str]:
    _fit(method, shape, seed, 1)
    extra = growth(lambda: _fit(method, shape, seed, 2))
    allowed = 8 * (_ROW_VECTORS * shape[0] + _FEATURE_VECTORS * shape[1])
    return extra / allowed, f"{extra / 1e6:.0f} MB; {_ROW_VECTORS} vectors a row and {_FEATURE_VECTORS} a feature"


def cases(seed: int) -> Iterator[Figure]:
    for method in ("svrg", "saga"):
        for name, shape, limit in (("rows", _TALL, 13), ("features", _WIDE, 3)):
            key = (method, shape, seed)
            yield Figure(f"{method} epoch, 10 times the {name}", lambda key=key: _growth_in_time(*key), "x", limit)
            yield Figure(f"{method} memory, 10 times the {name}", lambda key=key: _memory(*key), "of the allowance", 1)
