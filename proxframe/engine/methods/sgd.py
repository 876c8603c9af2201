"""The `sgd` method."""

from dataclasses import dataclass

from proxframe.arrays import Vector
from proxframe.engine.parts import Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.stochastic.epochs import UNFINISHED, Epochs
from proxframe.engine.stochastic.plan import Stochastic
from proxframe.registry import catalogue

_GROWTH = 4


@dataclass(frozen=True)
class Sgd(Stochastic):
    """x+ = prox(v - t grad f_I(v), t) for a batch of rows I, where v is x, or x moved ahead by the momentum.

    Only less noise brings it to the optimum. Without a `batch`, the batch grows fourfold whenever an epoch ends
    in its own noise, up to all the rows. With one, the default step decays.
    """

    name = "sgd"

    def default(self, role: str, parts: Parts) -> str | None:
        if role == "step" and self.batch:
            return catalogue().defaults.get("decaying step")
        return super().default(role, parts)

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return SgdRun(self, problem, parts, x, seed)


class SgdRun(Epochs):
    def __init__(self, method: Sgd, problem: Problem, parts: Parts, x: Vector, seed: int) -> None:
        super().__init__(problem, parts, x, seed, method.plan(problem, parts, method.batch, bool(method.batch)))
        self.method, self.first_objective = method, self.now.objective

    @property
    def noisy(self) -> bool:
        return self.plan.batch < self.n_rows

    def store(self) -> None:
        """Nothing."""

    def slack(self) -> float:
        return super().slack() + self.noisy * max(self.first_objective - self.now.objective, 0.0)

    def accepted(self) -> None:
        if not 0 < self.settling() < UNFINISHED:
            self.rejected()

    def rejected(self) -> None:
        if self.noisy and not self.method.batch:
            self.adopt(self.method.plan(self.problem, self.parts, _GROWTH * self.plan.batch, False))
