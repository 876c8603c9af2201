"""Changing to another run in the middle of a fit, once the first has proved slow."""

from collections.abc import Callable

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.parts import Method, Run, Wrapper
from proxframe.engine.problem import Problem


class Handover(Wrapper):
    """Once a certificate is wanting and `is_due(certificate, tol)`, the run that `successor(x)` starts takes over.

    `method` is the successor's, if that is another than the first run's.
    """

    def __init__(
        self,
        run: Run,
        is_due: Callable[[float, float], bool],
        successor: Callable[[Vector], Run],
        method: Method | None = None,
    ) -> None:
        super().__init__(run)
        self.successor, self.method = successor, method
        self.is_due: Callable[[float, float], bool] | None = is_due

    def assess(self, certifier: Certifier) -> Assessment:
        found = self.run.assess(certifier)
        unfinished = found.certificate > certifier.tol and not (found.unbounded or certifier.hurried)
        if not (unfinished and self.is_due and self.is_due(found.certificate, certifier.tol)):
            return found
        self.run, self.is_due, self.finisher = self.successor(self.x.copy()), None, self.method
        self.patience = self.run.patience
        return self.run.assess(certifier)

    def resume(self, problem: Problem) -> Run | None:
        return self.run.resume(problem)
