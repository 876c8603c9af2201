"""Logistic regression of 2,000,000 x 100 on two local Dask workers, against dask-glm; and the cost of a round.

The data is on the workers beforehand, and there is no intercept, which dask-glm would penalise. Its ADMM is left out:
with the best rho that we found, it takes four to twenty times as many passes as its other solvers.
"""

import contextlib
import functools
import time
from collections.abc import Iterator
from typing import Any

import dask
import dask.array as da
import numpy as np
import psutil
from scipy import optimize

import proxframe as pf
from benchmarks import Contest, Figure, Race, Solver, generated
from proxframe.api.pose import Inputs, posed
from proxframe.cluster import connect

_ROWS, _FEATURES, _PARTITIONS, _WORKERS, _ALPHA = 2_000_000, 100, 8, 2, 1e-3
_CORRELATIONS = {"independent": 0.0, "correlated": 0.6}
_LINK_BYTES_PER_SECOND = 1.25e9
_resources = contextlib.ExitStack()


def finish() -> None:
    _data.cache_clear()
    _resources.close()


@functools.cache
def _client() -> Any:
    return _resources.enter_context(connect(workers=_WORKERS, threads_per_worker=1))


def _partition(seed: list[int], rows: int, rho: float, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = generated.correlated(rng, rows, _FEATURES, rho) if rho else rng.normal(size=(rows, _FEATURES))
    return X, (X @ x + rng.logistic(size=rows) > 0).astype(float)


@functools.lru_cache(maxsize=1)
def _data(seed: int, rho: float, rows: int, partitions: int) -> tuple[Any, Any]:
    from distributed import wait

    _client()
    rng, height = np.random.default_rng(seed), rows // partitions
    x = 0.4 * rng.normal(size=_FEATURES) * (rng.random(_FEATURES) < 0.3)
    parts = [dask.delayed(_partition, nout=2)([seed, i], height, rho, x) for i in range(partitions)]
    X = da.concatenate([da.from_delayed(part[0], (height, _FEATURES), float) for part in parts])
    y = da.concatenate([da.from_delayed(part[1], (height,), float) for part in parts])
    wait(data := dask.persist(X, y))
    return data


def _contest(seed: int, rho: float, prox: str) -> Contest:
    from dask_glm import algorithms

    # dask-glm still passes `iprint`, which SciPy has removed.
    algorithms.fmin_l_bfgs_b = lambda *given, iprint=None, **more: optimize.fmin_l_bfgs_b(*given, **more)
    X, y = _data(seed, rho, _ROWS, _PARTITIONS)

    def objective(x: np.ndarray) -> float:
        losses = da.logaddexp(0, (1 - 2 * y) * X.map_blocks(np.dot, x, drop_axis=1, dtype=float))
        return losses.mean().compute() + _ALPHA * (np.abs(x).sum() if prox == "l1" else x @ x / 2)

    def ours(tol: float) -> np.ndarray:
        return pf.solve(X, y, "logistic", f"{prox}:{_ALPHA}", intercept=False, tol=tol).x

    # Its loss is a sum, and `normalize` would change the penalty.
    keywords = {"regularizer": prox, "lamduh": _ALPHA * _ROWS, "normalize": False, "max_iter": 500}
    if prox == "l2":
        name, fit = "lbfgs", lambda tol: algorithms.lbfgs(X, y, tol=tol * _ROWS, **keywords)
    else:
        name, fit = "proximal_grad", lambda tol: algorithms.proximal_grad(X, y, tol=tol, **keywords)
    ladder = (1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 3e-7, 1e-7, 1e-8)
    peer = Solver(f"dask-glm {name}", fit, ladder if prox == "l2" else ladder[2:], elsewhere=True)
    solver = Solver("proxframe", ours, (1e-1, 3e-2, 1e-2, 3e-3, *ladder), default=1e-6, elsewhere=True)
    return Contest(solver, [peer], objective, objective(ours(1e-10)), cap=100)


@functools.cache
def _round(seed: int, rows: int, partitions: int, task_each: bool = False) -> tuple[float, float]:
    """The median seconds of a gradient round, and the mean bytes that all the processes send during one."""
    rng, gradient, times = np.random.default_rng(seed), np.empty(_FEATURES), []
    with posed(Inputs(*_data(seed, 0.6, rows, partitions), False), "logistic", "l2", 0.0, "lbfgs") as (problem, _, _):
        workers = problem.model.sample.matrix.workers
        if task_each:
            workers.homes = [(home, [block]) for home, blocks in workers.homes for block in blocks]
        sent = psutil.net_io_counters().bytes_sent
        for _ in range(15):
            x, started = 0.1 * rng.normal(size=_FEATURES), time.perf_counter()
            problem.objective.gradient(x, 0, gradient)
            times.append(time.perf_counter() - started)
        return float(np.median(times)), (psutil.net_io_counters().bytes_sent - sent) / len(times)


def _model(seed: int) -> tuple[float, str]:
    passing = _round(seed, _ROWS, _PARTITIONS)[0] - _round(seed, 800, _PARTITIONS)[0]
    scheduling, sent = _round(seed, 1000, 100, True)
    moving = sent / _LINK_BYTES_PER_SECOND
    return 1e3 * (passing + scheduling + moving), (
        f"a model, not a measurement: each worker's pass over {_ROWS // _WORKERS:,} rows as here "
        f"({1e3 * passing:.0f} ms), the tasks of 100 workers and their tree as timed here on tiny partitions "
        f"({1e3 * scheduling:.0f} ms), and their {sent / 1e3:.0f} kB through one 10 Gbit/s link ({1e3 * moving:.1f} ms)"
    )


def cases(seed: int) -> Iterator[Race | Figure]:
    for features, rho in _CORRELATIONS.items():
        for prox in ("l1", "l2"):
            yield Race(f"{prox}, {features} features", functools.partial(_contest, seed, rho, prox), 5)
    yield Figure("a gradient round", lambda: 1e3 * _round(seed, _ROWS, _PARTITIONS)[0], "ms")
    yield Figure("a round with next to no data", lambda: 1e3 * _round(seed, 800, _PARTITIONS)[0], "ms")
    yield Figure("a round's traffic, with Dask's own", lambda: _round(seed, 800, _PARTITIONS)[1] / 1e3, "kB")
    yield Figure("model of a gradient round on 100 workers", lambda: _model(seed), "ms")
