"""One problem under many strengths of its penalty."""

from dataclasses import fields
from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import Plugin, Prox
from proxframe.engine.problem import Problem


class Strengths:
    """Binding a prox anew costs as much as a small fit, so where only `alpha` differs, only that is changed."""

    def __init__(self, problem: Problem, prox: Prox) -> None:
        self.problem, self.prox = problem, prox
        one, other = self._bound(0.3), self._bound(0.7)
        first, second = one.penalty, other.penalty
        alike = _alike(first.prox, second.prox, but="alpha") and np.array_equal(first.scales, second.scales)
        self.shared = one if alike and first.prox.parameters["alpha"] == 0.3 else None
        # Another alpha leaves the compiled type as it is, so that is not worked out again.
        self._state = first.prox.__getstate__() | {"_numba_type_": first.prox._numba_type_}

    def at(self, alpha: float) -> Problem:
        """It may be `shared`, and so holds only until the next call."""
        if self.shared is None or alpha == 0:
            return self._bound(alpha)
        prox = object.__new__(type(self.shared.penalty.prox))
        vars(prox).update(self._state, alpha=float(alpha))
        self.shared.penalty.prox = prox
        return self.shared

    def dial(self, problem: Problem) -> Vector | None:
        """If the problem is the `shared` one: its alpha, for compiled code to turn until the next call of `at`."""
        return problem.penalty.prox._cell("alpha") if problem is self.shared else None

    def _bound(self, alpha: float) -> Problem:
        return self.problem.with_prox(self.prox.replace(alpha=alpha))


def _alike(first: Any, second: Any, but: str = "") -> bool:
    if not isinstance(first, Plugin):
        return first is second or np.array_equal(first, second)
    names = [field.name for field in fields(first) if field.name != but]  # type: ignore[arg-type]
    return type(first) is type(second) and all(_alike(getattr(first, name), getattr(second, name)) for name in names)
