"""The rule behind method="auto". It looks at traits and shapes, never at names."""

import math
from typing import Any

from proxframe.contracts import Prox
from proxframe.data import Sample
from proxframe.engine.handover import Successor
from proxframe.engine.methods.gradient import Gradient
from proxframe.engine.methods.lbfgs import LBFGS
from proxframe.engine.methods.newton import Newton
from proxframe.engine.methods.primal_dual import PrimalDual
from proxframe.engine.methods.subgradient import Subgradient
from proxframe.engine.parts import Method, Parts
from proxframe.engine.quadratic.costs import GRADIENT_PASSES, SMOOTH_PASSES, factoring, newton_pays
from proxframe.engine.saddle.sifting import can_sift

# `lbfgs` gives way after this share of the passes that a factorisation is worth, and these few (more for several
# outputs). Its own passes are dearer, and once it has needed so many it tends to need far more.
_SHARE, _PASSES, _COUPLED_PASSES = 0.6, 12.0, 30.0
# Under a loss with a margin, Newton steps are cut short at each row that crosses it, so dual steps come first.
_SIFTED_FACTORS, _SIFTED_PASSES = 2.5, 60.0
_NEWTON, _YIELDING_NEWTON = Newton(), Newton(yields=True)
# Along a path Newton steps start from a prediction and share their matrices, while `lbfgs` starts afresh each time.
_PATH_PASSES, _LONG_PATH, _TALL = 50.0, 20, 4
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


def refine_method(parts: Parts, sample: Sample, fits: int) -> Method | None:
    """By the shape. Unless g picks out a working set, Newton steps need a Gram matrix of every feature or row.

    `fits` is how many points a path has.
    """
    prox = parts.prox
    if not isinstance(parts.method, Newton):
        return None
    if prox.has_gradient:
        tall = sample.outputs == 1 and sample.matrix.n_rows >= _TALL * sample.matrix.n_columns
        if newton_pays(sample, parts.loss, _PATH_PASSES if tall and fits >= _LONG_PATH else SMOOTH_PASSES):
            return None
        primal = _for_costly_steps(parts, sample)
        if sample.remote or sample.matrix.mapped or not can_sift(parts.loss, prox, parts.ridge, sample):
            return primal
        # What makes dual steps slow makes `lbfgs` slower still, so it follows them only where no factor fits.
        patience = _SIFTED_FACTORS * factoring(sample, parts.loss).passes + _SIFTED_PASSES
        return PrimalDual(successor=Successor(primal if primal and patience == math.inf else _NEWTON, patience))
    if prox.separable or prox.block_separable or prox.sparsifying:
        plain = prox.separable and parts.loss.diagonal_hessian
        return _YIELDING_NEWTON if prox.convex and not (plain or sample.remote) else None
    return None if not sample.remote and newton_pays(sample, parts.loss, GRADIENT_PASSES) else Gradient()


def _for_costly_steps(parts: Parts, sample: Sample) -> Method | None:
    if parts.loss.quadratic and not sample.remote:  # no method that has only gradients beats conjugate gradients
        return None
    if (passes := factoring(sample, parts.loss).passes) < math.inf:
        patience = _SHARE * passes + (_PASSES if sample.outputs == 1 else _COUPLED_PASSES)
        return LBFGS(successor=Successor(_NEWTON, patience))
    # Where x is far larger than the data, the stored steps would be most of the memory.
    size = sample.matrix.n_columns * sample.outputs
    return LBFGS(memory=3) if size > max(sample.matrix.entries, _HUGE) and not sample.remote else LBFGS()
