"""How the rows bend the objective: from that, the metric, the sampling and the longest safe step."""

import math

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.contracts import QuadraticMirror
from proxframe.engine.objective import CURVATURES
from proxframe.engine.problem import Problem
from proxframe.engine.stochastic.frame import Frame
from proxframe.engine.stochastic.sampling import draw
from proxframe.maths import dot
from proxframe.matrix.power import power_step
from proxframe.matrix.reshape import in_order
from proxframe.matrix.rows import rows_of

# A flat row may bend once x has moved, so each counts as having this share of the mean curvature as well.
_LEAST_BEND = 0.05
_FLAT = 1e-3  # of the null model's curvature
# A coordinate that the prox holds still takes steps of this share, which leaves the others more room.
_HELD = 0.03
# This share of the draws follows the weights alone, so that no row waits long.
_EVEN_DRAWS = 0.25
# A lazy step centres the columns whose squared mean is this share of their mean square. Such a column is non-zero
# in this share of the rows, so there are few of them.
_OFF_CENTRE = 0.1
_PROBED_ROWS, _POWER_STEPS = 512, 3


class Conditioning:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.matrix = in_order(problem.model.sample.matrix, True, problem.model.team)
        self.rows, self.frame = rows_of(self.matrix), Frame.of(problem.model)
        self.weights: Vector = problem.model.sample.labels.weights
        self.bends = self.probabilities = self.weights  # the weighted curvatures, and each row's chance of a draw
        self.row_lipschitz = self.lipschitz = math.inf  # of the worst row as it is sampled, and of their sum
        self._top: Vector | None = None  # the direction of most curvature

    def measure_bends(self, slot: int, bound: float, objective: float) -> None:
        """Take the curvature `bound` if it is finite, and else the curvature at the point in `slot`."""
        if bound < math.inf:
            self.bends = bound * self.weights
            return
        mean = self.problem.objective.fix_curvature(slot)
        # Where every row is flat yet the fit is worse than none, as under huge margins, no halving would tame the step.
        if objective > self.problem.null_value and mean < _FLAT * self.problem.bend:
            self.bends = _FLAT * self.problem.bend * self.weights
        elif 0 < mean < math.inf:
            bends = self.problem.model.slots[CURVATURES]
            self.bends = (bends[0] if len(bends) == 1 else bends.max(axis=0)) + _LEAST_BEND * mean * self.weights

    def fit_columns(self, lazy: bool) -> Vector:
        """Set the frame's centre. Returns the diagonal of the Hessian of f in the frame."""
        frame, total = self.frame, self.bends.sum()
        squares = self._column_sums(True)
        if frame.intercept:
            means = self._column_sums(False) / total
            frame.centre[:] = means * (total * means * means > _OFF_CENTRE * squares) if lazy else means
            squares = np.maximum(squares - total * frame.centre**2, 1e-14 * squares)
        diagonal = np.repeat(np.append(squares * frame.gain**2, [total] * frame.intercept), frame.outputs)
        return np.where(diagonal > 0, diagonal, self.problem.curvatures)

    def fit_metric(self, mirror: QuadraticMirror, diagonal: Vector, x: Vector, gradient: Vector) -> None:
        """Set the frame's scales from the `diagonal` of f's Hessian, and from g's curvature near x."""
        penalty = self.problem.penalty
        own = diagonal[: penalty.size]
        own += penalty.ridge
        if penalty.separable and penalty.prox.convex:
            own /= self._give(x[: own.size], gradient[: own.size], 1 / own)
        own[:] = penalty.prox.pool(own)
        self.frame.scales[:] = 1 / mirror.metric(diagonal)

    def row_norms(self) -> Vector:
        """Each row's squared length in the frame, the intercept included."""
        frame, matrix = self.frame, self.matrix
        scales = self.column_scales()
        norms = np.full(matrix.n_rows, scales[-1] + dot(scales[:-1] * frame.centre, frame.centre))
        matrix.dots(0, matrix.n_rows, 0, matrix.n_columns, scales[:-1], norms, True)
        if frame.centre.any():
            matrix.dots(0, matrix.n_rows, 0, matrix.n_columns, -2 * scales[:-1] * frame.centre, norms, False)
            np.maximum(norms, scales[-1], out=norms)
        self.problem.objective.passes += 1
        return norms

    def fit_sampling(self, by_lipschitz: bool) -> None:
        constants = self.bends * self.row_norms()
        total = constants.sum()
        if by_lipschitz and 0 < total < math.inf:
            self.probabilities = (1 - _EVEN_DRAWS) / total * constants + _EVEN_DRAWS * self.weights
        self.row_lipschitz = float((constants / (self.probabilities + 1e-300)).max())
        penalty = self.problem.penalty
        self.lipschitz = self._top_curvature() + penalty.ridge * self.frame.scales[: penalty.size].max()

    def safe_length(self, batch: int, noise: float) -> float:
        """1 / (L + noise * L_row / b)"""
        curvature = self.lipschitz + (noise * self.row_lipschitz / batch if batch < self.matrix.n_rows else 0.0)
        return 1 / curvature if 0 < curvature < math.inf else 1.0

    def _column_sums(self, squared: bool) -> Vector:
        matrix = self.matrix
        sums = np.zeros(matrix.n_columns)
        matrix.combine(0, matrix.n_rows, 0, matrix.n_columns, self.bends, sums, squared)
        self.problem.objective.passes += squared
        return sums

    def column_scales(self) -> Vector:
        """The largest step on each raw column, and last that of the intercept, which is 0 if there is none."""
        frame = self.frame
        scales = frame.scales if frame.outputs == 1 else frame.scales.reshape(-1, frame.outputs).max(axis=1)
        return np.append(scales[: frame.gain.size] * frame.gain**2, scales[-1] * frame.intercept)

    def _give(self, x: Vector, gradient: Vector, scales: Vector) -> Vector:
        """The share of a further push downhill that each coordinate follows through the prox."""
        push = scales * gradient
        further = 0.5 * push + np.copysign(1e-6 * np.abs(x) + 1e-150, push)
        near = x - push
        far = near - further
        for point in (near, far):
            self.problem.penalty.prox.scaled_prox(point, 1.0, scales)
        give = (near - far) / further
        return np.where(give > 0, np.minimum(give, 1.0), np.where(near == x, _HELD, 1.0))

    def _top_curvature(self) -> float:
        """L, by power iteration on a sample of the rows. It carries on from where the last call left off."""
        centre, root, n_rows = self.frame.centre, np.sqrt(self.column_scales()), self.matrix.n_rows
        if n_rows <= _PROBED_ROWS:
            chosen: Indices = np.flatnonzero(self.bends)
            bends = self.bends[chosen]
        else:
            chosen = draw(self.probabilities, _PROBED_ROWS, self.rng)
            bends = self.bends[chosen] / (_PROBED_ROWS * self.probabilities[chosen])

        def product(direction: Vector) -> Vector:
            raw = root * direction
            scores = np.full((1, chosen.size), raw[-1] - dot(centre, raw))
            self.rows.dots(chosen, raw, scores)
            scores *= bends
            sums = np.zeros(root.size)
            self.rows.combine(chosen, scores, sums)
            sums[-1] = scores.sum()
            sums[:-1] -= sums[-1] * centre
            self.problem.objective.passes += chosen.size / n_rows
            return sums * root

        count = _POWER_STEPS * (2 if self._top is None else 1)
        start = self.rng.random(root.size) - 0.25 if self._top is None else self._top
        if (last := power_step(count, product, start, 1.0)) is None:
            return 0.0
        self._top = last.direction
        return last.growth
