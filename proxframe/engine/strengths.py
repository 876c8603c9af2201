"""One problem under many strengths of its penalty."""

from proxframe.contracts import Prox
from proxframe.engine.problem import Problem


class Strengths:
    def __init__(self, problem: Problem, prox: Prox) -> None:
        self.problem, self.prox = problem, prox

    def at(self, alpha: float) -> Problem:
        return self.problem.with_prox(self.prox.replace(alpha=alpha))
