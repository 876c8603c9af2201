"""The smooth function that one round of the method of multipliers minimises: envelopes of the loss and of g."""

import math

from proxframe.arrays import Vector
from proxframe.contracts import Labels, Loss, SeparableProx
from proxframe.engine.line_root import line_root
from proxframe.fusion import Record, kernel


class RowEnvelopes(Record):
    """The smooth function of one round without g's envelope, and a line through it from `x` along `move`."""

    loss: Loss
    labels: Labels
    ridge: float
    size: int  # of the penalised part of x
    metric: Vector  # each column's mean square
    stiffness: float = 0.0  # the envelopes' greatest curvature; g's is this times the metric
    tether: float = 0.0  # the weight of the distance to `anchor`, likewise
    anchor: Vector
    row_duals: Vector  # unweighted
    x: Vector
    scores: Vector
    move: Vector
    score_move: Vector

    @kernel(inline=True, reorders=False)
    def row(self, score: float, i: int) -> tuple[float, float]:
        """The point at which the loss's envelope touches it, and the slope there."""
        step, y = 1.0 / self.stiffness, self.labels.targets[0, i]
        shifted = score + step * self.row_duals[i]
        point = self.loss.prox(shifted, step, y)
        # Away from a kink the derivative is the same slope, without the rounding that the stiffness magnifies.
        slope, derivative = self.stiffness * (shifted - point), self.loss.derivative(point, y)
        agree = abs(derivative - slope) <= 1e-15 * self.stiffness * abs(shifted)
        return point, derivative if self.loss.smooth | agree else slope

    @kernel
    def expand_rows(self, points: Vector, slopes: Vector, bends: Vector) -> None:
        """Write the envelopes' touching points, slopes and weighted curvatures."""
        stiffness, weights, targets = self.stiffness, self.labels.weights, self.labels.targets[0]
        for i in range(points.size):
            score = self.scores[i]
            point, slope = self.row(score, i)
            nudge = math.copysign(1e-6 * abs(slope) / stiffness + 1e-13 * abs(score) + 1e-300, slope)
            at_kink = not self.loss.smooth and abs(self.row(score + nudge, i)[0] - point) < 0.5 * abs(nudge)
            bend = (
                stiffness if at_kink else 1.0 / (1.0 / stiffness + 1.0 / self.loss.second_derivative(point, targets[i]))
            )
            points[i], slopes[i], bends[i] = point, slope if weights[i] > 0.0 else 0.0, weights[i] * bend

    @kernel
    def slope_without_penalty(self, length: float) -> float:
        total, weights, scores, score_move = 0.0, self.labels.weights, self.scores, self.score_move
        for i in range(scores.size):
            term = weights[i] * score_move[i] * self.row(scores[i] + length * score_move[i], i)[1]
            total += term if weights[i] > 0.0 else 0.0
        for j in range(self.size):
            total += self.move[j] * self.ridge * (self.x[j] + length * self.move[j])
        for j in range(self.x.size):
            total += self.move[j] * self.tether * self.metric[j] * (self.x[j] - self.anchor[j] + length * self.move[j])
        return total


class Envelopes(RowEnvelopes):
    """With the envelope of a separable g."""

    prox: SeparableProx
    duals: Vector

    @kernel(inline=True, reorders=False)
    def coordinate(self, x: float, j: int) -> tuple[float, float]:
        """The same for g."""
        step = 1.0 / (self.stiffness * self.metric[j])
        shifted = x + step * self.duals[j]
        point = self.prox.prox_at(shifted, step, j)
        return point, self.prox.subgradient_at(point, (shifted - point) / step, j)

    @kernel
    def expand_coordinates(self, points: Vector, slopes: Vector, bends: Vector) -> None:
        for j in range(self.size):
            x, most = self.x[j], self.stiffness * self.metric[j]
            points[j], slopes[j] = self.coordinate(x, j)
            # With no slope, only a bound within rounding counts. It may lie on either side, and would stop every step.
            reach = 1e-7 * (abs(x) + abs(slopes[j]) / most) if slopes[j] else 1e-15 * abs(x)
            nudge = math.copysign(reach + 1e-150, slopes[j])
            bend = (self.coordinate(x + nudge, j)[1] - slopes[j]) / nudge
            if bend == 0.0 and slopes[j] == 0.0:
                bend = -self.coordinate(x - nudge, j)[1] / nudge
            bends[j] = min(max(bend, 0.0), most)

    @kernel
    def slope_at(self, length: float) -> float:
        total = 0.0
        for j in range(self.size):
            total += self.move[j] * self.coordinate(self.x[j] + length * self.move[j], j)[1]
        return total + self.slope_without_penalty(length)

    @kernel(reorders=False)
    def search(self, first_slope: float) -> float:
        return line_root(self, first_slope)
