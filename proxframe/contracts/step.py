"""Step rules. A rule proposes a length, then judges the trial. It sees scalars only."""

import math
from typing import ClassVar

from proxframe.arrays import Vector
from proxframe.contracts.plugin import Plugin
from proxframe.fusion import Record, kernel

# What `judge` returns, if not a positive length to try next.
ACCEPT = -1.0
GIVE_UP = 0.0


class Search(Record):
    """What the engine tells a step rule.

    x is the current point, v the point whose gradient is used (x itself without momentum) and x+ the trial.
    F = f + g. Norms are the mirror's. Differences stay accurate when they fall below the rounding of F.
    """

    iteration: int = 0  # accepted steps since the start, or since the step was last reset
    first: float = 1.0  # a length to start from: 1/L if the rule `needs_lipschitz`, else a local estimate
    last: float = 1.0  # the last accepted length
    objective: float = math.inf  # F(x)
    best: float = math.inf  # the lowest F so far
    lower_bound: float = -math.inf  # a proven bound on the optimum, kept fresh if the rule `needs_lower_bound`
    subgradient_square: float = 0.0  # |G|^2 for a subgradient G of F at x, if the rule `needs_subgradient`
    ss: float = 0.0  # s.s, s.r and r.r for the last move s and gradient change r, if the rule `needs_secant`
    sr: float = 0.0
    rr: float = 0.0
    judged: bool = True  # false if the method takes each proposal as it is, and never calls `judge`

    length: float = 0.0  # t, the length on trial
    attempt: int = 0  # trials of this step that came before
    rise: float = 0.0  # F(x+) - F(x)
    excess: float = 0.0  # f(x+) - f(v) - grad f(v).(x+ - v)
    allowance: float = 0.0  # |x+ - v|^2 / (2t), or less where heavy momentum needs it for stability
    change: float = 0.0  # F(x+) - F(v)
    predicted: float = 0.0  # grad f(v).(x+ - v) + g(x+) - g(v), the change to first order
    slack: float = 0.0  # how far the largest of the last ten objectives lies above F(v)
    start_slope: float = 0.0  # dF/dt at v and at x+, if the rule `needs_slope`
    slope: float = 0.0

    @kernel(inline=True)
    def bound_holds(self) -> bool:
        """The quadratic upper bound on f, on which the guarantees of momentum rest."""
        return self.excess <= self.allowance

    @kernel(inline=True)
    def decreases(self, share: float) -> bool:
        """Armijo's condition: F falls by at least `share` of the prediction."""
        return self.change <= share * self.predicted

    @kernel
    def non_monotone_verdict(self) -> float:
        """The shared guard for bold proposals: Armijo's condition against the last ten objectives."""
        return ACCEPT if self.change <= self.slack + 1e-4 * self.predicted else self.shorter()

    @kernel
    def shorter(self) -> float:
        """A length at which the curvature just seen would meet the bound: a tenth to a half of the trial's."""
        share = self.allowance / self.excess
        return self.length * (0.5 if share > 0.5 else share if share > 0.1 else 0.1)


class Step(Plugin):
    """`propose` is enough. `memory` is an array of `memory_size` zeros that the rule may use as it likes."""

    kind = "step"
    required_kernels = ("propose",)

    memory_size = 0
    needs_lipschitz = False
    needs_secant = False
    needs_subgradient = False
    needs_lower_bound = False
    needs_slope = False  # only a smooth g has one
    # Under momentum, the engine shortens an accepted step until `bound_holds`. Turn this off if `judge`
    # ensures the bound, or if the rule is meant to run unguarded.
    safeguarded = True
    # The factor by which a proposal usually exceeds the last length. Knowing it, the engine takes the next
    # gradient in the same pass over the data that tests the trial.
    growth = 1.0
    holds_point = False  # v stays put while the rule retries, even though its `growth` exceeds 1
    scheduled = False  # it needs no trial to judge, so it also suits the subgradient method and online learning
    decays_fast = False  # its schedule falls as 1 / k or faster, so an online learner must not shrink its past with it
    explicit_length = False  # the user gave a length, which is in the data's units: the mirror must not rescale
    default_momentum: ClassVar[str | None] = None

    @property
    def searches(self) -> bool:
        """Whether it relies on judging trials of a smooth objective."""
        return self.needs_secant or (self.provides("judge") and not (self.scheduled or self.needs_subgradient))

    def propose(self, memory: Vector, search: Search) -> float:
        """The first length to try."""
        raise NotImplementedError

    @kernel
    def judge(self, memory: Vector, search: Search) -> float:
        """ACCEPT, GIVE_UP, or another length to try."""
        return ACCEPT

    def review(self, lowest_objective: float) -> str | None:
        """A warning for the user once the run has ended, if one is due."""
        return None
