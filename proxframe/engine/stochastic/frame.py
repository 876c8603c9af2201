"""The coordinates in which stochastic steps are taken."""

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.linear.model import LinearModel
from proxframe.fusion import Record, kernel


class Frame(Record):
    """Column j is (X[:, j] - centre[j]) * gain[j], and a step of length t moves coordinate k by t * scales[k].

    The centre differs from the engine's: it follows the loss's curvature, and a lazy step can afford it on a few
    columns only. That changes the intercept and nothing else. A raw vector belongs to the columns of X as they are
    stored, and always ends in one entry for each output's intercept.
    """

    centre: Vector
    gain: Vector
    scales: Vector
    engine_centre: Vector
    size: int  # of the coefficients, features by outputs
    outputs: int
    intercept: bool

    @classmethod
    def of(cls, model: LinearModel) -> Frame:
        features, outputs = model.shape
        return cls(
            centre=np.zeros(features),
            gain=model.gain,
            scales=np.ones(model.size),
            engine_centre=model.centre,
            size=features * outputs,
            outputs=outputs,
            intercept=model.intercept,
        )

    @kernel
    def place(self, point: Vector, out: Vector) -> None:
        """The raw coefficients that give a point's scores."""
        gain, centre, outputs, size = self.gain, self.centre, self.outputs, self.size
        for c in range(outputs):
            own, raw, shift = point[c:], out[c:], 0.0
            for j in range(gain.size):
                k = np.uint64(j * outputs)
                raw[k] = coefficient = own[k] * gain[j]
                shift += coefficient * centre[j]
            raw[size] = own[size] - shift if self.intercept else 0.0

    @kernel
    def collect(self, sums: Vector, out: Vector) -> None:
        """The gradient whose raw form is `sums`."""
        gain, centre, outputs, size = self.gain, self.centre, self.outputs, self.size
        for c in range(outputs):
            raw, own, total = sums[c:], out[c:], sums[size + c]
            for j in range(gain.size):
                k = np.uint64(j * outputs)
                own[k] = gain[j] * (raw[k] - centre[j] * total)
            if self.intercept:
                own[size] = total

    def from_engine(self, point: Vector) -> Vector:
        """A point, or a move."""
        return self._shifted(point, 1.0)

    def to_engine(self, point: Vector) -> Vector:
        return self._shifted(point, -1.0)

    def gradient(self, gradient: Vector) -> Vector:
        """From the gradient in the engine's coordinates."""
        own = gradient.copy()
        if self.intercept:
            own[: self.size] -= np.outer(self._offset(), gradient[self.size :]).ravel()
        return own

    def raw_gradient(self, gradient: Vector, out: Vector) -> None:
        """X'u and the sums of u, from the gradient in the engine's coordinates."""
        sums, gain = self.table(out), self.gain[:, np.newaxis]
        np.divide(self.table(gradient), gain, out=sums, where=gain != 0)
        if self.intercept:
            out[self.size :] = gradient[self.size :]
            sums += np.outer(self.engine_centre, gradient[self.size :])

    def table(self, vector: Vector) -> Vector:
        """A view of the coefficients' part, as features by outputs."""
        return vector[: self.size].reshape(-1, self.outputs)

    def _offset(self) -> Vector:
        return (self.centre - self.engine_centre) * self.gain

    def _shifted(self, point: Vector, sign: float) -> Vector:
        moved = point.copy()
        if self.intercept:
            moved[self.size :] += sign * (self._offset()[:, np.newaxis] * self.table(point)).sum(axis=0)
        return moved
