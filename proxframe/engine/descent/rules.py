"""The step, momentum and restart rules as the gradient loop calls them.

They trade a few scalars each iteration, so the loop reaches them through links. It then compiles once for a geometry
and a prox, and each rule once for every loop, where inlining would compile each combination.
"""

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import Momentum, Restart, Search, Step, Trend
from proxframe.fusion import Given, Link, Record, kernel


class _StepRule(Record):
    step: Step
    memory: Vector
    search: Search

    @kernel
    def propose(self) -> float:
        return np.float64(self.step.propose(self.memory, self.search))

    @kernel
    def judge(self) -> float:
        return np.float64(self.step.judge(self.memory, self.search))


class _MomentumRule(Record):
    momentum: Momentum
    weights: Vector

    @kernel
    def weigh(self, memory: Vector, ratio: float, length: float) -> None:
        self.weights[0], self.weights[1], self.weights[2] = self.momentum.weights_at(memory, ratio, length)


class _RestartRule(Record):
    restart: Restart
    trend: Trend

    @kernel
    def fires(self) -> bool:
        return bool(self.restart.fires(self.trend))


class Rules(Record):
    """`propose` and `judge` read the `search` that it was made with, and `fires` the `trend`."""

    propose: Link[[], float]
    judge: Link[[], float]
    weigh: Link[[Vector, float, float], None]
    fires: Link[[], bool]
    step_memory: Vector
    weights: Vector  # from the last `weigh`
    reset_step: Given[bool]

    @classmethod
    def of(cls, step: Step, momentum: Momentum, restart: Restart, search: Search, trend: Trend) -> Rules:
        stepping, weights = _StepRule(step=step, memory=np.zeros(step.memory_size), search=search), np.empty(3)
        return cls(
            propose=Link(stepping.propose),
            judge=Link(stepping.judge),
            weigh=Link(_MomentumRule(momentum=momentum, weights=weights).weigh),
            fires=Link(_RestartRule(restart=restart, trend=trend).fires),
            step_memory=stepping.memory,
            weights=weights,
            reset_step=restart.reset_step,
        )

    @kernel(inline=True)
    def weights_at(self, memory: Vector, ratio: float, length: float) -> tuple[float, float, float]:
        """As `Momentum.weights_at`."""
        self.weigh(memory, ratio, length)
        return self.weights[0], self.weights[1], self.weights[2]
