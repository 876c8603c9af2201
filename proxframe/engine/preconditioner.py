"""A factorised Gram matrix, as the preconditioner of a Newton system."""

from collections.abc import Callable

from proxframe.arrays import Indices, Vector
from proxframe.engine.problem import Problem


def gram_preconditioner(problem: Problem, free: Indices, extra: Vector) -> Callable[[Vector], Vector] | None:
    return None
