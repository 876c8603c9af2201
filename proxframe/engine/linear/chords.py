"""A bound on the conjugate of a convex loss that provides none, so that it too gets a duality gap.

At a slope d = loss'(z), Fenchel's equality gives the conjugate: d z - loss(z). The conjugate is convex, so between two
such slopes it lies below their chord. A dual point is close to the slopes at the present scores, and so the chord is
short, and off only in the second order.
"""

import math

import numpy as np

from proxframe.contracts import Loss
from proxframe.contracts.loss import unweigh, weigh
from proxframe.engine.linear.sweep import RowActions
from proxframe.fusion import kernel
from proxframe.maths import clip

# The far end is first sought this many Newton steps away, plus a share of the score; more where the loss is straight.
_OVERSHOOT, _NEAREST, _IF_STRAIGHT = 1.5, 1e-8, 1e-2
_GROWTH, _TRIES = 8.0, 12


def needs_chords(loss: Loss) -> bool:
    return not loss.has_conjugate and loss.convex and loss.smooth and loss.provides("derivative")


class ChordActions(RowActions):
    @kernel(allocates=True)
    def conjugate(self, start: int, stop: int) -> float:
        """Infinite if some row's slope is out of reach."""
        request, loss, weights, total = self.request, self.loss, self.labels.weights[start:stop], 0.0
        table = np.empty((4, stop - start))
        wanted, values, slopes, strides = table[0], table[1], table[2], table[3]
        for c in range(self.slots.shape[1]):
            duals, scores = self.slots[request.slot, c, start:stop], self.slots[request.other, c, start:stop]
            targets, scale, bound = self.labels.targets[c, start:stop], request.weight, math.inf
            for i in range(wanted.size):
                wanted[i] = scale * unweigh(duals[i], weights[i])
            for i in range(wanted.size):
                z, y = scores[i], targets[i]
                value, slope, bend = loss.value(z, y), loss.derivative(z, y), loss.second_derivative(z, y)
                miss, size = wanted[i] - slope, abs(z) + abs(y) + 1e-150
                stride = _OVERSHOOT * abs(miss) / bend + _NEAREST * size if bend > 0.0 else _IF_STRAIGHT * size
                values[i], slopes[i], strides[i] = value, slope, math.copysign(stride, miss)
            for _ in range(_TRIES):
                bound = 0.0
                for i in range(wanted.size):
                    z, y, stride, miss = scores[i], targets[i], strides[i], wanted[i] - slopes[i]
                    rise, far_slope = loss.value(z + stride, y) - values[i], loss.derivative(z + stride, y)
                    reach = far_slope - slopes[i]
                    share, sag = miss / reach, clip(far_slope * stride - rise, 0.0, reach * stride)
                    rounding = abs(miss) <= 1e-15 * abs(slopes[i])
                    excess = 0.0 if rounding else share * sag if 0.0 <= share <= 1.0 else math.inf
                    strides[i] = stride if excess < math.inf else _GROWTH * stride
                    bound += weigh(weights[i], wanted[i] * z - values[i] + excess)
                if bound < math.inf:
                    break
            total += bound if bound < math.inf else math.inf
        return total
