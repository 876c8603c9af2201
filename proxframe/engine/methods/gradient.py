"""The `gradient` method."""

from dataclasses import dataclass

from proxframe.arrays import Vector
from proxframe.engine.descent.adaptive import descent_run
from proxframe.engine.descent.run import Mirrored
from proxframe.engine.parts import ROLES, Parts, Run
from proxframe.engine.problem import Problem


@dataclass(frozen=True)
class Gradient(Mirrored):
    """x+ = prox(x + beta d - t grad f(x + gamma d), t), in the mirror's geometry, where d is the last move.

    The step rule chooses t, the momentum beta and gamma, and the restart when to drop them.
    """

    name = "gradient"
    distributes = True
    roles = ROLES
    max_iter = 100_000

    def default(self, role: str, parts: Parts) -> str | None:
        return parts.step.default_momentum if role == "momentum" and parts.step else None

    def objection(self, parts: Parts) -> str | None:
        if not parts.loss.smooth:
            return f"{self.label} needs a smooth loss, and {parts.loss.label} is not; use method 'subgradient'"
        return None

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return descent_run(problem, parts, x, seed)
