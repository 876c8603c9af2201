"""The `subgradient` method."""

from dataclasses import dataclass

from proxframe.arrays import Vector
from proxframe.engine.descent.run import Mirrored
from proxframe.engine.descent.subgradient import SubgradientRun
from proxframe.engine.parts import Parts, Run
from proxframe.engine.problem import Problem
from proxframe.registry import catalogue


@dataclass(frozen=True)
class Subgradient(Mirrored):
    """x+ = prox(x - t G, t), in the mirror's geometry, where G is a subgradient of f at x. f need not be smooth.

    The objective does not fall at every step, so the result is the best iterate.
    """

    name = "subgradient"
    roles = ("step", "mirror")
    max_iter = 20_000

    def objection(self, parts: Parts) -> str | None:
        assert parts.step
        if parts.step.searches:
            defaults = catalogue().defaults
            return (
                f"{self.label} takes each step as it is proposed, and {parts.step.label} relies on a smooth "
                f"objective; use step {defaults['subgradient step']!r} or {defaults['decaying step']!r}"
            )
        return None

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return SubgradientRun(problem, parts, x)
