"""FISTA in copt and in PyProximal, with no intercept. Each is given the Lipschitz constant for nothing."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import copt
import numpy as np
import pyproximal
from scipy import special
from scipy.sparse.linalg import svds

from benchmarks import Solver
from benchmarks.problems import Problem


class _Stop(Exception):
    pass


class _Smooth(pyproximal.ProxOperator):
    """The loss in NumPy: PyProximal has no logistic loss, and this is faster than copt's."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(None, True)
        self.X, self.y, self.squared = problem.by_rows, problem.y, problem.loss == "squared"
        self.transposed = self.X.T

    def __call__(self, x: np.ndarray) -> float:
        return self._value(self.X @ x)

    def grad(self, x: np.ndarray) -> np.ndarray:
        return self._gradient(self.X @ x)

    def both(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        z = self.X @ x
        return self._value(z), self._gradient(z)

    def _value(self, z: np.ndarray) -> float:
        return np.mean((z - self.y) ** 2) / 2 if self.squared else -np.mean(special.log_expit(self.y * z))

    def _gradient(self, z: np.ndarray) -> np.ndarray:
        slopes = z - self.y if self.squared else -self.y * special.expit(-self.y * z)
        return self.transposed @ slopes / len(z)


def _counted(name: str, run: Callable[[int, Any], np.ndarray]) -> Solver:
    """`run(iterations, watch)` calls `watch(x)` after each iteration."""

    def count(accurate: Callable[[Any], bool]) -> int | None:
        verdicts = []

        def watch(x: np.ndarray) -> None:
            verdicts.append(accurate((x, 0.0)))
            if verdicts[-1]:
                raise _Stop

        with contextlib.suppress(_Stop):
            run(10**6, watch)
        return len(verdicts) if verdicts[-1] else None

    return Solver(name, lambda iterations: (run(iterations, None), 0.0), count=count)


def solvers(problem: Problem) -> Iterator[Solver]:
    smooth, (rows, features) = _Smooth(problem), problem.X.shape
    prox = {"l1": pyproximal.L1, "l2": pyproximal.L2}[problem.prox](sigma=problem.alpha)
    norm = svds(problem.X, k=1, return_singular_vectors=False, v0=np.ones(min(rows, features)))[0]
    length = rows / norm**2 * (1 if smooth.squared else 4)

    def with_pyproximal(iterations: int, watch: Any) -> np.ndarray:
        keywords = {"tau": length, "niter": iterations, "acceleration": "fista", "callback": watch}
        return pyproximal.optimization.primal.ProximalGradient(smooth, prox, np.zeros(features), **keywords)

    def with_copt(iterations: int, watch: Any) -> np.ndarray:
        # Its callback comes before each iteration, and it runs one more than max_iter.
        callback = watch and (lambda state: watch(state["x"]) if state["n_iterations"] else None)
        keywords = {"jac": True, "tol": 0, "max_iter": iterations - 1, "accelerated": True, "callback": callback}
        return copt.minimize_proximal_gradient(smooth.both, np.zeros(features), prox.prox, **keywords).x

    yield _counted("PyProximal", with_pyproximal)
    yield _counted("copt", with_copt)
