"""The `saga` method."""

from dataclasses import dataclass

from proxframe.arrays import Indices, Vector
from proxframe.engine.parts import Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.stochastic.epochs import Epochs
from proxframe.engine.stochastic.plan import Stochastic


@dataclass(frozen=True)
class Saga(Stochastic):
    """x+ = prox(x - t G, t) with G = grad f_I(x) - stored_I + mean(stored), for a batch of rows I.

    Each row stores its loss's derivative from its last visit. With sag=true, G is the updated mean alone.
    """

    name = "saga"

    sag: bool = False

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return (SagRun if self.sag else SagaRun)(problem, parts, x, seed, self.plan(problem, parts, self.batch))


class SagaRun(Epochs):
    remembers = True

    def rejected(self) -> None:
        """The stored derivatives belong to the discarded path."""
        self.problem.objective.gradient(self.now.x, self.now.slot, self.now.gradient)
        self.store()


class SagRun(SagaRun):
    biased = True

    def order(self, count: int) -> Indices:
        """Draws with replacement: SAG oscillates if every row waits about as long."""
        return super().order(count)[self.rng.integers(count, size=count)]
