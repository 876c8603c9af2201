"""Changing to another method in the middle of a run, once the first has proved slow."""

import math
from typing import NamedTuple

from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.parts import Method, Parts, Run, Wrapper
from proxframe.engine.problem import Problem


class Successor(NamedTuple):
    method: Method  # it takes no step rule or other role
    passes: float  # that it is expected to cost


class Handover(Wrapper):
    """The first method may cost as much as its successor would, or twice that if it is nearly done."""

    def __init__(self, run: Run, problem: Problem, parts: Parts, successor: Successor) -> None:
        super().__init__(run)
        self.problem, self.parts, self.method = problem, parts, successor.method
        self.begun, self.allowance = problem.objective.passes, successor.passes

    def assess(self, certifier: Certifier) -> Assessment:
        found = self.run.assess(certifier)
        unfinished = found.certificate > certifier.tol > 0 and not (found.unbounded or certifier.hurried)
        allowance = self.allowance * (1 if found.certificate > 100 * certifier.tol else 2)
        if not (unfinished and self.problem.objective.passes - self.begun >= allowance):
            return found
        self.run, self.allowance = self.method.start(self.problem, self.parts, self.x.copy(), 0), math.inf
        self.patience = self.run.patience
        return self.run.assess(certifier)

    def resume(self, problem: Problem) -> Run | None:
        return self.run.resume(problem)
