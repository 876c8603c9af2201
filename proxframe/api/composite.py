"""Checking `composite=(h, K)`, the term h(Kx) that `minimize` may add."""

from typing import Any

import numpy as np

from proxframe.api.choose import named_method
from proxframe.engine.methods.primal_dual import PrimalDual
from proxframe.errors import InputError, SpecError
from proxframe.matrix.convert import as_matrix, as_numbers, is_sparse
from proxframe.registry import Spec, plugin


def composite_method(composite: Any, method: Spec | None, size: int) -> PrimalDual:
    """The method that solves with this term, for an x of `size` entries."""
    if not (isinstance(composite, tuple | list) and len(composite) == 2):
        raise InputError("composite must be a pair (h, K): a prox, and a matrix or a LinearOperator")
    loop = named_method(method) or PrimalDual()
    if not isinstance(loop, PrimalDual):
        raise SpecError(f"{loop.label} cannot take a composite term; use method {PrimalDual.name!r}")
    outer, operator = plugin(composite[0], "prox"), _checked_operator(composite[1], size)
    if not outer.convex:
        raise SpecError(f"the h in composite must be convex, and {outer.label} is not")
    return loop.replace(composite=(outer.bind((operator.shape[0], 1)), operator))


def _checked_operator(given: Any, size: int) -> Any:
    is_operator = hasattr(given, "matvec")
    operator = given if is_operator or is_sparse(given) else as_numbers(given, "K")
    if len(operator.shape) != 2 or operator.shape[0] == 0 or operator.shape[1] != size:
        raise InputError(f"K has shape {operator.shape}, but it needs a column for each of the {size} entries of x")
    if not is_operator:
        operator = as_matrix(operator).unwrap().astype(np.float64, copy=False)
    rng = np.random.default_rng(0)
    x, u = rng.normal(size=size), rng.normal(size=operator.shape[0])
    try:
        image, back = as_numbers(operator @ x, "K").ravel(), as_numbers(operator.T @ u, "K").ravel()
    except NotImplementedError:
        raise InputError("K needs its adjoint: give the LinearOperator an rmatvec") from None
    if not (np.isfinite(image).all() and np.isfinite(back).all()):
        raise InputError("K must be finite, with no NaN or infinity")
    if abs(image @ u - x @ back) > 1e-4 * (np.linalg.norm(image) + np.linalg.norm(back)):
        raise InputError("the rmatvec of K is not the adjoint of its matvec: u.(K x) differs from x.(K' u)")
    return operator
