"""Changing to another run in the middle of a fit, once the first has proved slow."""

from collections.abc import Callable
from typing import NamedTuple

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.defaults import with_defaults
from proxframe.engine.parts import Method, Parts, Run, Wrapper
from proxframe.engine.problem import Problem


class Handover(Wrapper):
    """Once a certificate is wanting and `is_due(certificate, tol)`, the run that `successor` starts takes over.

    `parts` are the successor's, if they are not those of the first run.
    """

    def __init__(
        self,
        run: Run,
        problem: Problem,
        is_due: Callable[[float, float], bool],
        successor: Callable[[Problem, Vector], Run],
        parts: Parts | None = None,
    ) -> None:
        super().__init__(run)
        self.problem, self.successor, self.parts = problem, successor, parts
        self.is_due: Callable[[float, float], bool] | None = is_due

    def assess(self, certifier: Certifier) -> Assessment:
        self._certifier, found = certifier, self.run.assess(certifier)
        unfinished = found.certificate > certifier.tol and not (found.unbounded or certifier.hurried)
        if unfinished and self.is_due and self.is_due(found.certificate, certifier.tol):
            self.take_over()
            found = self.run.assess(certifier)
        self.patience, self.finisher = self.run.patience, self.run.finisher or self.finisher
        return found

    def take_over(self) -> None:
        self.run, self.is_due, self.finisher = self.successor(self.problem, self.x.copy()), None, self.parts
        self._certifier.serve(None)
        del self.successor  # it may hold the first run, and all its buffers

    def resume(self, problem: Problem) -> Run | None:
        if resumed := self.run.resume(problem):
            self.run, self.problem = resumed, problem
        return resumed and self


class Successor(NamedTuple):
    """A method that is held in reserve."""

    method: Method
    passes: float  # that it is expected to cost

    def after(self, run: Run, problem: Problem, parts: Parts, is_slow: Callable[[], bool] = bool) -> Run:
        """Unless it `is_slow`, the run may cost as much as its successor would, or twice that if it is nearly done."""
        begun = problem.objective.passes
        own = with_defaults(Parts(parts.loss, parts.prox, parts.ridge, self.method, automatic=True))

        def is_due(certificate: float, tol: float) -> bool:
            allowed = self.passes * (1 if certificate > 100 * tol else 2)
            return tol > 0 and (problem.objective.passes - begun >= allowed or is_slow())

        return Handover(run, problem, is_due, lambda latest, x: self.method.start(latest, own, x, 0), own)
