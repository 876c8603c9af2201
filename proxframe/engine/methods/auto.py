"""The rule behind method="auto". It looks at traits and shapes, never at names."""

from typing import Any

from proxframe.contracts import Prox
from proxframe.data import Sample
from proxframe.engine.methods.gradient import Gradient
from proxframe.engine.methods.lbfgs import LBFGS
from proxframe.engine.methods.newton import Newton
from proxframe.engine.methods.primal_dual import PrimalDual
from proxframe.engine.methods.subgradient import Subgradient
from proxframe.engine.parts import Method, Parts
from proxframe.engine.quadratic.costs import newton_pays

_LBFGS_PASSES, _GRADIENT_PASSES = 10.0, 100.0  # that a Newton step is worth
_NEWTON = Newton()
_HUGE = 10**6  # coefficients


def choose_method(loss: Any, prox: Prox, roles_named: bool) -> Method:
    """By the traits. If the user named a step, momentum, restart or mirror, it is the method that runs them."""
    if not loss.smooth:
        exact = PrimalDual()
        return Subgradient() if roles_named or exact.objection(Parts(loss, prox, 0.0, exact)) else exact
    if roles_named:
        return Gradient()
    if loss.kind == "loss" and (prox.separable or prox.block_separable or prox.convex):
        return _NEWTON
    return LBFGS() if prox.has_gradient else Gradient()


def _lbfgs_for(sample: Sample) -> LBFGS:
    """Where x is far larger than the data, the stored steps would be most of the memory."""
    size = sample.matrix.n_columns * sample.outputs
    return LBFGS(memory=3) if size > max(sample.matrix.entries, _HUGE) and not sample.remote else LBFGS()


def refine_method(parts: Parts, sample: Sample) -> Method | None:
    """By the shape. Unless g picks out a working set, Newton steps need a Gram matrix of every feature."""
    prox = parts.prox
    if not isinstance(parts.method, Newton):
        return None
    if prox.has_gradient:
        return None if newton_pays(sample, parts.loss, _LBFGS_PASSES) else _lbfgs_for(sample)
    if prox.separable or prox.block_separable or prox.sparsifying:
        return None
    return None if not sample.remote and newton_pays(sample, parts.loss, _GRADIENT_PASSES) else Gradient()
