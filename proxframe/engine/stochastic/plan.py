"""The parameters that sgd, svrg and saga share, and their defaults."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from proxframe.contracts import Count, Positive, QuadraticMirror
from proxframe.contracts.mixing import Mixing
from proxframe.engine.parts import ROLES, Method, Parts
from proxframe.engine.problem import Problem
from proxframe.matrix import Sparse
from proxframe.registry import catalogue

# A batch this large fills the vector lanes of the loss. Small data takes smaller ones, to keep an epoch's steps many.
_BATCH, _FEWEST_STEPS = 16, 128
# A lazy step costs as much for each non-zero as an eager one does for this many features.
_LAZY_COST = 4
# The default batch grows by up to this factor if that spares it lazy steps, which cost about twice as much a row.
_WIDEST_EAGER = 8
# The rows' noise counts this many times: steps at the edge of stability would spend the epoch on their own noise.
CAUTION = 2.0


class Plan(NamedTuple):
    batch: int
    inner: int
    lazy: bool
    accelerated: bool
    by_lipschitz: bool
    share: float | None
    caution: float = CAUTION


@dataclass(frozen=True)
class Stochastic(Method):
    """An iteration is an epoch of `inner` steps, each on `batch` rows."""

    roles = ROLES
    max_iter = 10_000

    batch: Count | None = None
    inner: Count | None = None
    sampling: Literal["lipschitz", "uniform"] = "lipschitz"
    share: Positive | None = None

    def default(self, role: str, parts: Parts) -> str | None:
        # Each epoch starts its momentum afresh, which is all the restart that the published methods have.
        return catalogue().defaults.get({"step": "constant step", "restart": "restart"}.get(role, ""))

    def objection(self, parts: Parts) -> str | None:
        loss, step, mirror = parts.loss, parts.step, parts.mirror
        assert step
        assert mirror
        if objection := objection_to_rows(self, parts):
            return objection
        if not loss.smooth:
            return f"{self.label} needs a smooth loss, and {loss.label} is not; use method 'sdca' or 'subgradient'"
        if step.needs_slope:
            return f"{self.label} has no line to search, as {step.label} needs; drop the step or use method 'gradient'"
        if isinstance(parts.momentum, Mixing):
            return f"{self.label} has no exact gradients for {parts.momentum.label} to mix; use method 'gradient'"
        if not isinstance(mirror, QuadraticMirror):
            return f"{self.label} needs a quadratic mirror, and {mirror.label} is not one; use method 'gradient'"
        return None

    def plan(self, problem: Problem, parts: Parts, batch: int | None, may_be_lazy: bool = True) -> Plan:
        matrix, prox = problem.model.sample.matrix, problem.penalty.prox
        accelerated = bool(parts.momentum and parts.momentum.active)
        # So many rows hold as many non-zeros as there are features.
        covering = matrix.n_columns * matrix.n_rows / max(matrix.entries, 1)
        # A non-convex prox may jump to another basin when it takes many steps as one.
        may_be_lazy &= isinstance(matrix, Sparse) and prox.separable and prox.convex and not accelerated
        if batch is None:
            batch = max(1, min(_BATCH, matrix.n_rows // _FEWEST_STEPS))
            eager = math.ceil(covering / 2)
            if not may_be_lazy or eager <= _WIDEST_EAGER * batch:
                # Twice that hides the cost of the features better, if it leaves enough steps.
                batch = max(batch, eager, min(2 * eager, matrix.n_rows // _FEWEST_STEPS))
        batch = min(batch, matrix.n_rows)
        lazy = may_be_lazy and _LAZY_COST * batch < covering
        inner = self.inner or math.ceil(matrix.n_rows / batch)
        return Plan(batch, inner, lazy, accelerated, self.sampling == "lipschitz", self.share)


def objection_to_rows(method: Method, parts: Parts) -> str | None:
    """Why the objective cannot be taken a row at a time, if it cannot."""
    if parts.loss.kind != "loss":
        return f"{method.label} samples rows of data, and {parts.loss.label} has none; use method 'gradient'"
    if not parts.loss.separable_rows:
        return f"{method.label} samples rows, and {parts.loss.label} couples them; use method 'auto' or 'gradient'"
    return None
