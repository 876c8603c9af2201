"""A tight bound on the optimum of a non-smooth fit, for a method whose own dual estimates are poor."""

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Certifier
from proxframe.engine.history import Log
from proxframe.engine.saddle.multipliers import Multipliers
from proxframe.fusion import clock

_MOST_ITERATIONS = 60
_SHARE = 0.1  # of the tolerance, that the bound may use up


def tighten_bound(certifier: Certifier, x: Vector) -> None:
    """Raise the certifier's bound with the dual points that the method of multipliers finds from x, if it applies.

    That takes a few hundred passes, and overwrites the model's slots.
    """
    problem = certifier.problem
    applies = problem.penalty.separable and problem.model.shape[1] == 1 and problem.model.loss.provides("derivative")
    if certifier.hurried or not applies:
        return
    run, log = Multipliers(problem, x), Log.empty()
    while log.count < _MOST_ITERATIONS and clock() < certifier.deadline:
        run.advance(1, log)
        if run.assess(certifier).certificate <= _SHARE * certifier.tol:
            return
