"""Seeded problems for each kind of target."""

import numpy as np
from numpy.typing import NDArray

_OUTPUTS = 3


def generated_problem(target: str, seed: int, rows: int = 1000, features: int = 20) -> tuple[NDArray, NDArray | None]:
    """X and y of a sparse linear model, with noise enough that the optimum is finite without a penalty."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    if target == "none":  # price ratios
        return np.exp(0.05 * X + rng.normal(scale=0.002, size=features)), None
    truth = rng.uniform(0.5, 1.5, (features, _OUTPUTS)) * rng.choice([-1, 1], (features, _OUTPUTS))
    truth[features // 4 :] = 0.0
    scores = X @ truth + 0.5
    score, mean = scores[:, 0], np.exp(0.3 * scores[:, 0])
    draw = {
        "real": lambda: score + 0.5 * rng.normal(size=rows),
        "non-negative": lambda: rng.poisson(mean).astype(np.float64),
        "positive": lambda: rng.gamma(4.0, mean / 4.0),
        "binary": lambda: np.where(score + rng.logistic(size=rows) > 0, 1.0, -1.0),
        "classes": lambda: (scores + rng.gumbel(size=scores.shape)).argmax(axis=1),
        "vector": lambda: scores + 0.5 * rng.normal(size=scores.shape),
        "survival": lambda: np.column_stack([rng.exponential(1 / mean), rng.random(rows) < 0.7]),
    }
    return X, draw[target]()
