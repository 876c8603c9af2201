"""The `newton` and `coordinate` methods."""

from dataclasses import dataclass, replace
from typing import ClassVar

from proxframe.arrays import Vector
from proxframe.contracts import derived
from proxframe.engine.defaults import with_defaults
from proxframe.engine.handover import Handover, Successor
from proxframe.engine.methods.gradient import Gradient
from proxframe.engine.methods.primal_dual import PrimalDual
from proxframe.engine.parts import Method, Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.working_set.forms import Updates
from proxframe.engine.working_set.run import WorkingSetRun

_MOST_PASSES = 5000.0  # of `gradient`, before bad conditioning brings Newton steps back
_AT_KINKS = PrimalDual(sifts=False)


@dataclass(frozen=True)
class Coordinate(Method):
    """Cyclic coordinate or block descent, with extrapolation, on a working set.

    Each pass over the set minimises the second-order model of f plus g. `updates` keeps that model as a `gram`
    matrix or as columns and a `residual`; `auto` takes the cheaper. A costly Gram matrix comes from a sample of the
    rows, and has BFGS updates between refreshes.
    """

    name = "coordinate"
    max_iter = 1000
    exact: ClassVar[bool] = False

    updates: Updates = "auto"

    def objection(self, parts: Parts) -> str | None:
        if parts.loss.kind != "loss":
            return f"{self.label} needs a data matrix; use method 'gradient' or 'lbfgs'"
        if not parts.loss.smooth:
            return f"{self.label} needs a smooth loss, and {parts.loss.label} is not; use method 'primal-dual'"
        if not (self.exact or parts.prox.separable or parts.prox.block_separable):
            return f"{self.label} needs a separable prox, and {parts.prox.label} is not; use method 'gradient'"
        return None

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return WorkingSetRun(problem, x, self.updates, self.exact)


@dataclass(frozen=True)
class Newton(Coordinate):
    """Proximal Newton steps on a working set: x+ = argmin_u grad f(x).(u - x) + (u - x)'H(u - x) / 2 + g(u).

    To `coordinate` it adds exact solves on the settled support. A smooth problem too wide for a Gram matrix takes
    conjugate gradient steps. Where cycling is slow, the model is minimised by the method of multipliers.
    """

    name = "newton"
    distributes = True
    exact = True

    yields: bool = derived(False)  # `auto` lets `gradient` take over where that is the faster

    @property
    def max_iter(self) -> int:  # type: ignore[override]
        return Gradient.max_iter if self.yields else Coordinate.max_iter

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        run = WorkingSetRun(problem, x, self.updates, self.exact)
        reserved = _with_splitting_in_reserve(run, parts, seed) if parts.automatic else run
        if not self.yields:
            return reserved
        run.yields, cheap = True, with_defaults(replace(parts, method=Gradient()))

        def first_order(latest: Problem, reached: Vector) -> Run:
            steps = cheap.method.start(latest, cheap, reached, seed)
            return Successor(Newton(), min(run.gradient_allowance(), _MOST_PASSES)).after(steps, latest, parts)

        return Handover(reserved, problem, lambda *_: run.gradient_allowance() > 0, first_order, cheap)


def _with_splitting_in_reserve(run: WorkingSetRun, parts: Parts, seed: int) -> Run:
    method, problem = _AT_KINKS, run.problem
    if parts.loss.quadratic or not parts.loss.attains_minimum or problem.model.sample.remote or method.objection(parts):
        return run
    own = Parts(parts.loss, parts.prox, parts.ridge, method)
    return Handover(run, problem, lambda *_: run.is_at_kinks(), lambda now, x: method.start(now, own, x, seed), own)
