from dataclasses import dataclass

import numpy as np

from proxframe.contracts import QuadraticMirror, Vector


@dataclass(frozen=True)
class Euclidean(QuadraticMirror):
    """h(x) = |x|^2 / 2, with no scaling or centring: the textbook iterates."""

    name = "euclidean"

    def metric(self, curvatures: Vector) -> Vector:
        return np.ones_like(curvatures)
