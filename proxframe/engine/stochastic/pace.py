"""The step rule, asked once an epoch, and the guard around it."""

import math

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import ACCEPT, Search, Step
from proxframe.engine.stochastic.plan import Plan
from proxframe.maths import dot

# A guarded rule may go down to this share of the limit. Below it, a poor optimum or secant would stall the run.
_SHORTEST = 1 / 16
# After an epoch has been redone, each good one wins back this factor of the limit.
_RECOVERY = 1.15


class Pace:
    """Turns a rule's proposals into the length of an epoch's steps.

    A rule that measures the objective (a secant, a subgradient) proposes a length for the whole epoch, of which
    each step takes a `share`. Any other rule proposes the steps' own length. The rule's conditions all hold if
    the epoch did not raise F.
    """

    def __init__(self, step: Step) -> None:
        self.step, self.memory, self.search = step, np.zeros(step.memory_size), Search()
        self.measures = measures = step.needs_secant or step.needs_subgradient
        self.clipped = measures and step.safeguarded
        self.guarded = self.clipped or not (measures or step.explicit_length)
        self.length = self.safe = self.share = 1.0
        self.trust = 1.0  # the limit, as a share of the safe length

    def prepare(self, plan: Plan, safe: float) -> None:
        """For an epoch of this plan, in which steps of up to `safe` should be stable."""
        self.share = plan.share or ((1 + self.step.needs_subgradient) / plan.inner if self.measures else 1.0)
        self._rescale(safe / self.safe)
        self.safe = safe

    def propose(self, objective: float) -> None:
        search, limit = self.search, self.trust * self.safe
        search.objective, search.best, search.attempt = objective, min(objective, search.best), 0
        search.first, search.last = limit / self.share, self.length / self.share
        self.length = self.step.propose(self.memory, search)
        if search.iteration or not self.step.explicit_length:
            self.length *= self.share
            if self.clipped:
                self.length = max(_SHORTEST * limit, min(limit, self.length))

    def accepts(self, rise: float, slack: float, move: Vector, scales: Vector) -> bool:
        """Whether the epoch stands, given that F may rise by `slack`. If not, `length` is the one to redo it with."""
        search = self.search
        search.length = self.length / self.share
        search.rise = search.change = rise - slack if rise < math.inf else math.inf
        search.allowance = dot(move, move / scales) / (2 * self.length) if rise < math.inf else 0.0
        search.excess = search.allowance + search.rise if search.rise <= 0 else math.inf
        if self.step.judge(self.memory, search) == ACCEPT and (search.rise <= 0 or not self.guarded):
            search.iteration += 1
            recovered = min(1.0, _RECOVERY * self.trust)
            self._rescale(recovered / self.trust)
            self.trust = recovered
            return True
        search.attempt += 1
        self.length *= 0.5
        if self.clipped and self.length > self.trust * self.safe:
            self.length = self.trust * self.safe
        else:
            self.trust *= 0.5
        return False

    def _rescale(self, factor: float) -> None:
        """A length that the engine chose keeps its proportion to the limit."""
        if not self.step.explicit_length and (self.guarded or not self.search.iteration):
            self.length *= factor
