"""What the pairs of a positive mirror and a bounded penalty share."""

from typing import Any

import numpy as np

from proxframe.contracts import BregmanProx, Prox, SpecError


class WithinBounds(BregmanProx):
    """h is separable, so the prox is the free one, clipped. The mirror's domain raises the lower bound to 0."""

    def restricted(self, penalty: Any) -> Prox:
        if penalty.upper is not None and np.any(penalty.upper <= 0):
            raise SpecError(f"{self.label} keeps x above 0, so the upper bound of {penalty.label} must be too")
        return penalty.replace(lower=0.0 if penalty.lower is None else np.maximum(penalty.lower, 0.0))
