"""`minimize`: an objective with no data matrix."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.api.choose import choose_parts
from proxframe.api.composite import composite_method
from proxframe.api.fit import report, run
from proxframe.api.functions import as_function, compiled, matrix_behind
from proxframe.api.options import stopping_rule, whole
from proxframe.api.solve import solve
from proxframe.contracts import Plugin
from proxframe.data.targets import require
from proxframe.engine.driver import State
from proxframe.engine.function import function_problem
from proxframe.engine.recheck import Rechecked
from proxframe.errors import InputError
from proxframe.fusion import clock
from proxframe.matrix.convert import as_numbers
from proxframe.registry import Spec
from proxframe.results.model import Model
from proxframe.results.result import Result


def minimize(
    f: Any,
    x0: Any,
    prox: Spec = "none",
    ridge: float = 0.0,
    *,
    composite: tuple[Any, Any] | None = None,
    y: Any = None,
    loss: Spec | None = None,
    method: Spec = "auto",
    step: Spec | None = None,
    momentum: Spec | None = None,
    restart: Spec | None = None,
    mirror: Spec | None = None,
    tol: float = 1e-6,
    max_iter: int | None = None,
    max_time: float | None = None,
    seed: int = 0,
    callback: Callable[[State], Any] | None = None,
    progress: Callable[[State], Any] | None = None,
) -> Result:
    """Minimise f(x) + g(x) + ridge |x|^2 / 2 from x0, a vector or a matrix; `composite=(h, K)` adds h(K x).

    f is one of:
    - a function plugin or its spec, or None for f = 0;
    - a callable: f(x) returns (value, gradient), or f(x, gradient) fills the gradient and returns the value.
      One that is decorated with @njit runs in the compiled loop;
    - a SciPy LinearOperator A, for the mean of loss((A x)_i, y_i), which is the squared loss by default.

    The other keywords are those of `solve`. Unless f is known to be convex, `converged` speaks of a local minimum.
    """
    started = clock()
    start = _as_start(x0)
    function = as_function(f, start, y, loss)
    if loss and composite is None and (matrix := matrix_behind(function, start)) is not None:
        roles = {"step": step, "momentum": momentum, "restart": restart, "mirror": mirror}
        limits = {"tol": tol, "max_iter": max_iter, "max_time": max_time, "callback": callback, "progress": progress}
        given: dict[str, Any] = {"method": method, "intercept": False, "x0": start, "seed": seed, **roles, **limits}
        return solve(matrix, y, loss, prox, ridge, **given)
    if composite is not None:
        method = composite_method(composite, method, start.size)
    parts = choose_parts(function, prox, ridge, method, step=step, momentum=momentum, restart=restart, mirror=mirror)
    stopping, seed = stopping_rule(parts.method, tol, max_iter, max_time, callback, progress), whole("seed", seed)
    parts = replace(parts, loss=compiled(function, start.ravel()))
    with np.errstate(all="ignore"):
        problem = function_problem(parts, start)
    running = replace(parts, method=Rechecked(parts.method, composite is None)) if function.smooth else parts
    result = report(problem, parts, run(problem, running, problem.null.copy(), stopping, seed, started), started)
    return result if isinstance(f, str | Plugin | type) else replace(result, loss=None)  # a callable may not pickle


def _as_start(x0: Any) -> NDArray:
    start = np.array(as_numbers(x0.x if isinstance(x0, Model) else x0, "x0"), np.float64, order="C", ndmin=1)
    if start.ndim > 2 or start.size == 0:
        raise InputError(f"x0 must be a vector or a matrix with at least one entry, but its shape is {start.shape}")
    require(np.isfinite(start), start, "x0", "finite")
    return start
