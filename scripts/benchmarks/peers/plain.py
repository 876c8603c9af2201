"""The stated baseline where no peer exists: FISTA in a Python loop, with backtracking and gradient restart.

The products are NumPy's or SciPy's. The loss and the prox are the plugins' own kernels, so it runs on any of them.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks import Solver
from proxframe.data import check_sample


class Plain:
    """With no intercept. An answer is a pair, as in `problems`."""

    def __init__(self, X: Any, y: Any, loss: Any, prox: Any) -> None:
        sample = check_sample(X, y, loss)
        self.X, self.labels, self.shape = X, sample.labels, (X.shape[1], sample.outputs)
        self.loss, self.prox = loss.bind(sample.labels), prox.bind(self.shape)

    def objective(self, answer: tuple[Any, Any]) -> float:
        x = np.array(answer[0], dtype=np.float64).ravel()
        return self._smooth(x, np.float64)[0] + self.prox.value(x)

    def solver(self) -> Solver:
        def fit(iterations: int) -> tuple[Any, float]:
            return next(x for done, x in enumerate(self._iterates(), 1) if done == iterations), 0.0

        def count(accurate: Callable[[Any], bool]) -> int:
            return next(done for done, x in enumerate(self._iterates(), 1) if accurate((x, 0.0)))

        return Solver("plain FISTA", fit, count=count)

    def _smooth(self, x: np.ndarray, dtype: Any) -> tuple[float, np.ndarray]:
        """The loss, and its derivatives in the scores."""
        scores = np.ascontiguousarray((self.X @ x.reshape(self.shape).astype(dtype)).T, np.float64)
        slopes = np.empty_like(scores)
        return self.loss.block_gradient(self.labels, scores, slopes, 0, scores.shape[1]), slopes

    def _iterates(self) -> Iterator[np.ndarray]:
        x, length, age, dtype = np.zeros(self.shape).ravel(), 1.0, 0, self.X.dtype
        self.prox.prox(x, 1e-30)
        ahead, noise = x, np.finfo(dtype).eps
        while True:
            value, slopes = self._smooth(ahead, dtype)
            gradient, length = (self.X.T @ slopes.T.astype(dtype)).ravel(), 1.5 * length
            for _ in range(60):
                self.prox.prox(new := ahead - length * gradient.astype(np.float64), length)
                move = new - ahead
                bound = value + gradient @ move + move @ move / (2 * length)
                if self._smooth(new, dtype)[0] <= bound + noise * abs(value):
                    break
                length /= 2
            age = 0 if move @ (new - x) < 0 else age + 1
            x, ahead = new, new + age / (age + 3) * (new - x)
            yield x
