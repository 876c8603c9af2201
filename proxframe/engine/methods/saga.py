"""The `saga` method."""

from dataclasses import dataclass

from proxframe.arrays import Indices, Vector
from proxframe.engine.parts import Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.stochastic.epochs import UNFINISHED, Epochs
from proxframe.engine.stochastic.plan import CAUTION, Stochastic

_MOST_CAUTION = 64.0


@dataclass(frozen=True)
class Saga(Stochastic):
    """x+ = prox(x - t G, t) with G = grad f_I(x) - stored_I + mean(stored), for a batch of rows I.

    Each row stores its loss's derivative from its last visit. Unless the step has a given length, the pass at the
    end of each epoch counts as a visit. With sag=true, G is the updated mean alone.
    """

    name = "saga"

    sag: bool = False

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return (SagRun if self.sag else SagaRun)(problem, parts, x, seed, self.plan(problem, parts, self.batch))


class SagaRun(Epochs):
    remembers = True

    def accepted(self) -> None:
        if self.biased or self.pace.step.explicit_length:
            return
        self.store()  # the pass that judged the epoch has every row's latest derivative
        if not self.plan.accelerated:
            # Once an epoch comes to rest before its end, longer steps add only noise.
            settling, caution = self.settling(), self.plan.caution
            caution *= 2 if settling > 2 * UNFINISHED else 0.5 if settling < UNFINISHED else 1
            self.plan = self.plan._replace(caution=min(max(caution, CAUTION), _MOST_CAUTION))

    def rejected(self) -> None:
        """The stored derivatives belong to the discarded path."""
        self.problem.objective.gradient(self.now.x, self.now.slot, self.now.gradient)
        self.store()


class SagRun(SagaRun):
    biased = True

    def order(self, count: int) -> Indices:
        """Draws with replacement: SAG oscillates if every row waits about as long."""
        return super().order(count)[self.rng.integers(count, size=count)]
