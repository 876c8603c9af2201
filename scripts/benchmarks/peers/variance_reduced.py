"""SAGA and SVRG in copt, for logistic loss with no intercept.

copt compiles its epoch anew in every call, which takes longer than the fit. So the compiled epoch is taken from one
call and timed alone: compiling, the step length and the support's weights come for nothing.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import copt
import copt.penalty
import numpy as np
from numba import njit

from benchmarks import Solver
from benchmarks.problems import Problem

_MOST_EPOCHS = 300


@njit
def _derivative(z: np.ndarray, y: np.ndarray) -> tuple[float]:
    """Faster than copt's own, which starts a parallel loop for each row."""
    return (-y[0] / (1.0 + math.exp(y[0] * z[0])),)


def solvers(problem: Problem) -> Iterator[Solver]:
    X, (rows, features), ridge = problem.by_rows, problem.X.shape, problem.alpha * (problem.prox == "l2")
    length = 1 / (3 * (X.multiply(X).sum(axis=1).max() / 4 + ridge))

    @functools.cache
    def compiled(minimize: Any) -> dict[str, Any]:
        found: dict[str, Any] = {}
        prox = copt.penalty.L1Norm(problem.alpha).prox_factory(features) if problem.prox == "l1" else None
        keywords = {"prox": prox, "alpha": ridge, "max_iter": 1, "callback": found.update}
        minimize(_derivative, X, problem.y, np.zeros(features), length, **keywords)
        return found

    def saga() -> Iterator[np.ndarray]:
        epoch, rng = compiled(copt.minimize_saga)["_saga_epoch"], np.random.default_rng(0)
        (x, mean, spare), stored = np.zeros((3, features)), np.zeros(rows)
        while True:
            epoch(x, rng.permutation(rows), stored, mean, spare, length)
            yield x

    def svrg() -> Iterator[np.ndarray]:
        kernels, rng = compiled(copt.minimize_svrg), np.random.default_rng(0)
        x, spare = np.zeros((2, features))
        while True:
            kernels["_svrg_epoch"](x, x.copy(), rng.permutation(rows), kernels["full_grad"](x), spare, length)
            yield x

    yield _counted("copt saga", saga)
    yield _counted("copt svrg", svrg)


def _counted(name: str, iterates: Callable[[], Iterator[np.ndarray]]) -> Solver:
    def fit(epochs: int) -> tuple[np.ndarray, float]:
        return [x for _, x in zip(range(epochs), iterates(), strict=False)][-1], 0.0

    def count(accurate: Callable[[Any], bool]) -> int | None:
        numbered = zip(range(1, _MOST_EPOCHS + 1), iterates(), strict=False)
        return next((epochs for epochs, x in numbered if accurate((x, 0.0))), None)

    return Solver(name, fit, count=count)
