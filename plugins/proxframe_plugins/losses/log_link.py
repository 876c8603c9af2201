"""What the losses whose score is the logarithm of the prediction share."""

import numpy as np
from numpy.typing import NDArray

from proxframe.contracts import Loss, Table


class LogLink(Loss):
    """The prediction is exp(z)."""

    def mean(self, scores: NDArray) -> NDArray:
        with np.errstate(over="ignore"):
            return np.exp(scores)

    def best_scores(self, targets: Table) -> Table | None:
        return None if self.target == "survival" else np.log(np.maximum(targets, 1e-30 * targets.max() + 1e-300))
