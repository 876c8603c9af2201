"""A fitted linear model, and its predictions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.data.sample import check_offset
from proxframe.errors import InputError
from proxframe.matrix import as_matrix


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    x: NDArray  # one coefficient a feature, or features by outputs
    intercept: Any  # a number, or one for each output
    loss: Any = field(repr=False)
    classes: NDArray | None = None
    parts: dict[str, str]  # the spec of everything that ran

    def scores(self, X: Any, offset: Any = None) -> NDArray:
        """X x + intercept + offset."""
        matrix = as_matrix(X)
        if matrix.n_columns != len(self.x):
            raise InputError(f"X has {matrix.n_columns} features, but the model has {len(self.x)}")
        scores = matrix.unwrap() @ self.x + self.intercept
        if not np.isfinite(scores).all():
            raise InputError(f"X must be finite, but row {np.argwhere(~np.isfinite(scores))[0, 0]} is not")
        offsets = check_offset(offset, matrix.n_rows, scores.size // matrix.n_rows)
        return scores if offsets is None else scores + offsets.T.reshape(scores.shape)

    def predict(self, X: Any, offset: Any = None) -> NDArray:
        """Labels for a classifier, and otherwise means."""
        scores = self.scores(X, offset)
        if self.classes is None:
            return self.loss.mean(scores)
        return self.classes[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]

    def predict_proba(self, X: Any, offset: Any = None) -> NDArray:
        """Rows by `classes`."""
        probabilities = self.loss.probabilities(self.scores(X, offset))
        if probabilities is None:
            raise InputError(f"{self.loss.label} gives no probabilities")
        return probabilities
