"""Least squares on the simplex with the entropy mirror, against JAXopt's jitted mirror descent.

JAXopt takes a fixed step, and is told for nothing how many iterations it needs. It runs with the 1/L that theory
gives, and with the power of two that is best in hindsight.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks import Contest, Race, Solver

ROWS, ACCURACY = 100, 1e-6
_STRIDE, _MOST_ITERATIONS = 10, 20_000


def _jaxopt(X: np.ndarray, y: np.ndarray, lengths: list[float]) -> Solver:
    import jax
    import jaxopt

    jax.config.update("jax_enable_x64", True)
    data, start = (jax.numpy.asarray(X), jax.numpy.asarray(y)), jax.numpy.full(X.shape[1], 1 / X.shape[1])
    projection = jaxopt.MirrorDescent.make_projection_grad(lambda dual, _: jax.nn.softmax(dual), jax.numpy.log)

    @jax.jit
    def descend(x: Any, data: Any, length: float, iterations: int) -> Any:
        solver = jaxopt.MirrorDescent(
            lambda x, data: ((data[0] @ x - data[1]) ** 2).mean() / 2, projection, lambda _: length, iterations, tol=0
        )
        return solver.run(x, None, data).params

    def count(accurate: Callable[[Any], bool]) -> Any:
        """Run the candidate lengths side by side, dropping those that oscillate, until one is accurate."""
        points = dict.fromkeys(lengths, (start, np.inf))
        for done in range(_STRIDE, _MOST_ITERATIONS, _STRIDE):
            for length, (x, value) in list(points.items()):
                x = descend(x, data, length, _STRIDE)
                if accurate(x):
                    return [length, done]
                points[length] = x, _objective(X, y, x)
                if not points[length][1] < value:
                    del points[length]
            points = dict(list(points.items())[-2:]) if done >= 200 else points
        return None

    return Solver("JAXopt", lambda setting: descend(start, data, *setting).block_until_ready(), count=count)


def _objective(X: np.ndarray, y: np.ndarray, x: Any) -> float:
    return float(((X @ np.asarray(x) - y) ** 2).mean() / 2)


def _contest(variables: int, seed: int, tuned: bool) -> Contest:
    import proxframe as pf

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, variables))
    y = X[:, :10].mean(axis=1) + rng.normal(size=ROWS)

    def fit(tol: float, mirror: str = "entropy") -> np.ndarray:
        return pf.solve(X, y, prox="simplex", mirror=mirror, intercept=False, tol=tol).x

    optimum = _objective(X, y, fit(1e-10, "euclidean"))
    peer = _jaxopt(X, y, [2.0**power for power in range(7)] if tuned else [1 / (X * X).mean(axis=0).max()])
    return Contest(
        Solver("proxframe", fit, default=1e-6), [peer], lambda x: _objective(X, y, x), optimum, ACCURACY, cap=30
    )


def cases(seed: int) -> Iterator[Race]:
    for tuned, step in ((False, "step 1/L"), (True, "best step")):
        for variables in (100, 1000, 10_000, 100_000):
            yield Race(f"{variables:,} variables, {step}", functools.partial(_contest, variables, seed, tuned), 3)
