"""The `Certifier`'s duality gap for compiled callers, where no coefficient is unpenalised and nothing is solved for."""

import math

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.balance import DualPoint, balance_intercept, dual_value, slopes_vanish
from proxframe.engine.certificates.certifier import Certifier
from proxframe.engine.certificates.rounding import smooth_blur, typical_share
from proxframe.engine.certificates.yardstick import Yardstick
from proxframe.engine.objective import DERIVATIVES, Objective
from proxframe.fusion import Given, Link, Record, kernel


class PlainGap(Record):
    yardstick: Yardstick
    objective: Objective
    dual: Link[[Vector, Vector, Vector], tuple[float, float]]
    scales: Vector  # of the intercepts
    curvatures: Vector  # of the raw columns
    released: Vector
    move: Vector
    balanced: Vector
    bend: Given[float]
    rounding_share: Given[float]

    @classmethod
    def of(cls, certifier: Certifier) -> PlainGap | None:
        """For a smooth loss. None if the problem has no gap, or none so plain."""
        problem, penalty = certifier.problem, certifier.problem.penalty
        if not certifier.has_gap or penalty.n_unbounded or penalty.flat_groups:
            return None
        move, balanced = np.empty((2, problem.null.size))
        return cls(
            yardstick=certifier.yardstick,
            objective=problem.objective,
            dual=Link(penalty.dual),
            scales=penalty.scales[penalty.size :],
            curvatures=problem.raw_curvatures,
            released=penalty.unbounded(),
            move=move,
            balanced=balanced,
            bend=problem.bend,
            rounding_share=typical_share(problem.model.sample.matrix.n_rows),
        )

    @kernel
    def certificate(self, x: Vector, gradient: Vector, slot: int, value: float, objective: float) -> float:
        """As `Certifier.judge` and `with_rounding` would find it from the gradient, where f is `value`."""
        yardstick, point = self.yardstick, DualPoint(DERIVATIVES, gradient, self.released, x, 0.0)
        if not slopes_vanish(gradient[self.released.size :], self.scales, value, yardstick.null_value):
            if self.scales.size > 1:
                return math.inf
            point = balance_intercept(self.objective, point, slot, self.bend, self.move, self.balanced)
        gap = yardstick.gap(objective, dual_value(self.objective, self.dual, point, slot, value)[0])
        return gap + self.rounding_share * smooth_blur(x, self.curvatures, objective) / yardstick.scale(objective)
