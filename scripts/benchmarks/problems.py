"""A linear-model problem, with its objective in plain NumPy. An answer is a pair: x and the intercept."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse, special

from benchmarks.datasets import race_data


@dataclass(frozen=True, eq=False)
class Problem:
    X: Any
    y: np.ndarray  # -1 and 1 for two classes; 0, 1, ... for more
    loss: str
    prox: str
    alpha: float = 0.0
    intercept: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)  # of the prox, beside alpha
    optimum: float | None = None

    @functools.cached_property
    def by_rows(self) -> Any:
        return self.X.tocsr() if self.is_sparse else np.ascontiguousarray(self.X)

    @functools.cached_property
    def by_columns(self) -> Any:
        return self.X.tocsc() if self.is_sparse else np.asfortranarray(self.X)

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.X)

    @property
    def is_tall(self) -> bool:
        return self.X.shape[0] >= 2 * self.X.shape[1]

    @property
    def kind(self) -> tuple[str, str]:
        return self.loss, self.prox

    @functools.cached_property
    def targets(self) -> np.ndarray:
        """y, with a column for each class if there are several."""
        return np.eye(int(self.y.max()) + 1)[self.y.astype(int)] if self.loss == "multinomial" else self.y

    def objective(self, answer: tuple[Any, Any]) -> float:
        x = np.asarray(answer[0], dtype=np.float64)
        if self.loss not in ("multinomial", "multitask"):
            x = x.ravel()
        scores = self.X @ x + np.ravel(answer[1])
        losses = LOSSES[self.loss](scores, self.targets).sum() / len(scores)
        return float(losses + PENALTIES[self.prox](x, self.alpha, **self.parameters))

    def at_share(self, share: float) -> "Problem":
        """With alpha at a share of the largest slope at zero coefficients, above which a lasso is all zeros."""
        y = self.targets
        if self.loss == "cox":
            order = np.argsort(y[:, 0])
            residuals = np.empty(len(y))
            residuals[order] = y[order, 1] - np.cumsum(y[order, 1] / np.arange(len(y), 0, -1))
        else:
            residuals = (y - y.mean(axis=0) * self.intercept) / (2 if self.loss == "logistic" else 1)
            residuals = np.clip(residuals, -1, 1) if self.loss == "huber" else residuals
        slopes = self.X.T @ residuals / len(y)
        if self.prox in ("group-lasso", "l21"):
            slopes = np.linalg.norm(slopes.reshape(-1, self.parameters.get("groups", slopes.shape[-1])), axis=1)
        return replace(self, alpha=share * float(np.abs(slopes).max()))


def _cox(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """With Breslow's rule for ties."""
    order = np.argsort(-y[:, 0])
    last_at_risk = np.searchsorted(-y[order, 0], -y[:, 0], side="right") - 1
    return y[:, 1] * (np.logaddexp.accumulate(z[order])[last_at_risk] - z)


def _mcp(x: np.ndarray, alpha: float, gamma: float) -> float:
    capped = np.minimum(np.abs(x), gamma * alpha)
    return (alpha * capped - capped**2 / (2 * gamma)).sum()


LOSSES = {
    "hinge": lambda z, y: np.maximum(0, 1 - y * z),
    "squared-hinge": lambda z, y: np.maximum(0, 1 - y * z) ** 2,
    "squared": lambda z, y: (z - y) ** 2 / 2,
    "multitask": lambda z, y: (z - y) ** 2 / 2,
    "logistic": lambda z, y: np.logaddexp(0, -y * z),
    "huber": lambda z, y: special.huber(1.0, z - y),
    "poisson": lambda z, y: np.exp(z) - y * z,
    "multinomial": lambda z, y: special.logsumexp(z, axis=1) - (z * y).sum(axis=1),
    "cox": _cox,
}

PENALTIES = {
    "l1": lambda x, alpha: alpha * np.abs(x).sum(),
    "l2": lambda x, alpha: alpha * (x**2).sum() / 2,
    "l21": lambda x, alpha: alpha * np.linalg.norm(x, axis=1).sum(),
    "group-lasso": lambda x, alpha, groups: alpha * np.linalg.norm(x.reshape(-1, groups), axis=1).sum(),
    "slope": lambda x, alpha, weights: alpha * (np.sort(np.abs(x))[::-1] * weights).sum(),
    "mcp": _mcp,
}

# Data, loss, prox, and then alpha as a share of max |X'y| / n (halved for logistic) and the optimum with no intercept.
RACE = {
    ("ijcnn1", "logistic", "l1"): (0.001, 0.1923695137),
    ("w8a", "logistic", "l1"): (0.001, 0.1601273152),
    ("a9a", "logistic", "l1"): (0.001, 0.3315573569),
    ("reuters", "logistic", "l1"): (0.01, 0.1837247039),
    ("leu", "logistic", "l1"): (0.01, 0.0396010988),
    ("w8a", "logistic", "l2"): (0.001, 0.1495361641),
    ("reuters", "logistic", "l2"): (0.001, 0.0720797563),
    ("leu", "squared", "l1"): (0.01, 0.0146856788),
    ("riboflavin", "squared", "l1"): (0.01, 0.0175907400),
    ("sector", "squared", "l1"): (0.01, 0.0996147363),
    ("a9a", "squared", "l1"): (0.001, 0.2281187573),
}


def race_problem(key: tuple[str, str, str], intercept: bool = False) -> Problem:
    """One of RACE. An intercept leaves alpha as it is."""
    share, optimum = RACE[key]
    problem = Problem(*race_data(key[0]), *key[1:]).at_share(share)
    return replace(problem, intercept=intercept, optimum=None if intercept else optimum)
