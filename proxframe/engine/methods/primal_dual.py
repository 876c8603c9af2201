"""The `primal-dual` method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import Loss, SeparableProx, derived
from proxframe.data import Sample
from proxframe.engine.handover import Handover, Successor
from proxframe.engine.parts import Method, Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.composite_multipliers import with_newton_in_reserve
from proxframe.engine.saddle.couplings import Composite, DataCoupling
from proxframe.engine.saddle.design import is_crowded
from proxframe.engine.saddle.joint_multipliers import JointMultipliers
from proxframe.engine.saddle.multipliers import Multipliers
from proxframe.engine.saddle.reweighting import Reweighting
from proxframe.engine.saddle.sifting import Sifting, can_sift
from proxframe.engine.saddle.splitting import Splitting

# Features, under a g that is not separable: for Newton steps from the start, and for any at all.
_FEW_JOINT, _MOST_JOINT = 300, 1000
_GRACE = 300  # first-order steps, after which their certificate must fall as the square of their number


@dataclass(frozen=True)
class PrimalDual(Method):
    """Solves min f(x) + g(x) + h(Kx) through its saddle point: a non-smooth loss to high accuracy, or `composite`.

    A linear model with a separable g or few features takes the proximal method of multipliers, with Newton steps.
    Under a ridge penalty alone, a loss with a kink or a margin first takes dual coordinate steps, while they are quick.
    Where Newton steps are dear, first-order ones have a trial first.
    With `composite`, first-order steps give way to the method of multipliers if they are slow and K can be factorised.
    Under a loss with a kink, a g that is concave in each |x_j| is replaced by its tangent, again and again.
    Other problems, and all with `newton=false`, take first-order steps with restarts.
    """

    name = "primal-dual"
    max_iter = 200_000
    newton: bool = True
    composite: Any = derived()  # h, bound to its rows, and K
    successor: Successor | None = derived()  # `auto` names one to follow slow dual coordinate steps on a smooth loss
    sifts: bool = derived(True)  # whether those are tried at all

    def objection(self, parts: Parts) -> str | None:
        loss, other = parts.loss, "gradient" if parts.loss.smooth else "subgradient"
        if self.composite:
            if not loss.smooth:
                return f"beside a composite term f must be smooth, and {loss.label} is not; move it into h"
            return (
                None
                if parts.prox.convex
                else f"beside a composite term g must be convex, and {parts.prox.label} is not"
            )
        if not isinstance(loss, Loss):
            return f"{self.label} needs composite=(h, K); without it use method {other!r}"
        if not loss.provides("derivative"):
            return f"{self.label} needs a loss of one score, and {loss.label} is not; use method {other!r}"
        for part in (loss, parts.prox):
            if not (part.convex or (part is parts.prox and _reweights(parts))):
                return f"{self.label} needs a convex problem, and {part.label} is not convex; use method {other!r}"
        return None

    def centres(self, parts: Parts, sample: Sample) -> bool:
        return bool(self.successor) or is_crowded(sample.matrix) or not self._takes_newton_steps(parts, sample)

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        if _reweights(parts):

            def convex_run(convex: Problem, start: Vector) -> Run:
                return self.start(convex, replace(parts, prox=convex.penalty.prox), start, seed)

            return Reweighting(problem, x, convex_run)
        rng = np.random.default_rng(seed)
        if self.composite:
            coupling = Composite(problem, self.composite[0], self.composite[1], rng)
            first = Splitting(problem, coupling, x, rng)
            return with_newton_in_reserve(first, coupling) if self.newton else first
        if self.newton and self.sifts and can_sift(parts.loss, problem.penalty.prox, parts.ridge, problem.model.sample):
            run = Sifting(problem, x, rng)
            if self.successor:
                return self.successor.after(run, problem, parts, run.is_slow)
            return Handover(run, problem, lambda *_: run.is_slow(), Multipliers)
        if not self._takes_newton_steps(parts, problem.model.sample):
            return Splitting(problem, DataCoupling(problem), x, rng)
        if isinstance(parts.prox, SeparableProx):
            # First-order steps start from x again: from a later point without its duals, they would set out slowly.
            exact = Multipliers(problem, x)
            return Handover(
                exact, problem, lambda *_: exact.is_dear(), lambda *_: _on_trial(problem, x, rng, lambda *_: exact)
            )
        if problem.penalty.size <= _FEW_JOINT:
            return JointMultipliers(problem, x)
        return _on_trial(problem, x, rng, JointMultipliers)

    def _takes_newton_steps(self, parts: Parts, sample: Sample) -> bool:
        factorises = isinstance(parts.prox, SeparableProx) or sample.matrix.n_columns <= _MOST_JOINT
        return self.newton and factorises and sample.outputs == 1


def _reweights(parts: Parts) -> bool:
    prox = parts.prox
    return not (parts.loss.smooth or prox.convex) and isinstance(prox, SeparableProx) and prox.concave_in_size


def _on_trial(
    problem: Problem, x: Vector, rng: np.random.Generator, successor: Callable[[Problem, Vector], Run]
) -> Run:
    """First-order steps, for as long as they keep pace. They do on well-conditioned data, however many kinks it has."""
    run = Splitting(problem, DataCoupling(problem), x, rng)
    return Handover(run, problem, lambda found, _: min(found, 1.0) * run.steps_taken**2 > _GRACE**2, successor)
