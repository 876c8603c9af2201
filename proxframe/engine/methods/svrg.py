"""The `svrg` method."""

from dataclasses import dataclass

from proxframe.arrays import Vector
from proxframe.engine.parts import Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.stochastic.epochs import Epochs
from proxframe.engine.stochastic.plan import Stochastic


@dataclass(frozen=True)
class Svrg(Stochastic):
    """Prox-SVRG: x+ = prox(v - t G, t) with G = grad f_I(v) - grad f_I(s) + grad f(s), for a batch of rows I.

    The snapshot s is the end of the last epoch of `inner` steps. v is x, or x moved ahead by the momentum, which
    starts afresh at each snapshot.
    """

    name = "svrg"

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return SvrgRun(problem, parts, x, seed, self.plan(problem, parts, self.batch))


class SvrgRun(Epochs):
    def accepted(self) -> None:
        self.store()
