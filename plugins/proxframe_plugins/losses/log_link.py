"""What the losses whose score is the logarithm of the prediction share."""

import numpy as np
from numpy.typing import NDArray

from proxframe.contracts import Loss


class LogLink(Loss):
    """The prediction is exp(z)."""

    def mean(self, scores: NDArray) -> NDArray:
        with np.errstate(over="ignore"):
            return np.exp(scores)
