"""`solve`: fit a linear model."""

from collections.abc import Callable
from typing import Any

from proxframe.api.fit import recoded, report, run, starting_point
from proxframe.api.options import stopping_rule, whole
from proxframe.api.pose import Inputs, posed
from proxframe.engine.driver import State
from proxframe.fusion import clock
from proxframe.registry import Spec
from proxframe.results.result import Result


def solve(
    X: Any,
    y: Any = None,
    loss: Spec = "squared",
    prox: Spec = "none",
    ridge: float = 0.0,
    *,
    method: Spec = "auto",
    step: Spec | None = None,
    momentum: Spec | None = None,
    restart: Spec | None = None,
    mirror: Spec | None = None,
    intercept: bool | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    standardize: bool = False,
    x0: Any = None,
    tol: float = 1e-6,
    max_iter: int | None = None,
    max_time: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    callback: Callable[[State], Any] | None = None,
    progress: Callable[[State], Any] | None = None,
) -> Result:
    """Minimise sum_i w_i loss(a_i.x + b + offset_i, y_i) / sum_i w_i + g(x) + ridge |x|^2 / 2.

    X is a NumPy array or a SciPy sparse matrix, rows by features. `loss`, `prox` (which is g), `method`, `step`,
    `momentum`, `restart` and `mirror` are specs such as "l1:0.01", or plugin instances. `intercept=None` fits
    b if the loss allows one. `standardize` penalises the coefficients of unit-variance columns. `x0` is a
    starting x, or an earlier result.

    The run ends when its certificate, relative to the objective, is at most `tol`. Any other ending warns.
    `callback(state)` runs after each iteration and stops the run by returning True; `progress(state)` runs
    between slices of work, and so does not slow it.
    """
    started = clock()
    inputs = Inputs(X, y, intercept, sample_weight, offset, standardize, threads)
    roles = {"step": step, "momentum": momentum, "restart": restart, "mirror": mirror}
    with posed(inputs, loss, prox, ridge, method, **roles) as (problem, parts, schema):
        stopping = stopping_rule(parts.method, tol, max_iter, max_time, callback, progress)
        start = starting_point(problem, parts, recoded(x0, schema))
        outcome = run(problem, parts, start, stopping, whole("seed", seed), started)
    return report(problem, parts, outcome, started, schema)
