"""Fitting one random problem, and judging each fit by the reference."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import proxframe as pf
from proxframe.errors import ConvergenceWarning, SpecError
from soundness.problems import LOSSES, PROXES, Problem, draw

# With a budget of iterations for each, as the slower ones cannot finish the harder problems.
_METHODS = {
    "gradient": 5000,
    "lbfgs": 2000,
    "newton:updates=gram": None,
    "newton:updates=residual": None,
    "coordinate:updates=gram": 100,
    "coordinate:updates=residual": 100,
    "subgradient": 1000,
}
# These compile for each pair of loss and prox, so they meet only a few.
_FUSED = {"sgd": 60, "svrg": 100, "saga": 100, "sdca": 100, "primal-dual": 100}
_FUSED_LOSSES, _FUSED_PROXES = ("squared", "logistic"), ("none", "l1", "l2")
_REFERENCE_ERROR = 1e-9


class Trial(NamedTuple):
    seed: int
    method: str
    fault: str  # empty if there is none
    status: str
    ahead: bool  # the fit is clearly better than the reference, which therefore cannot judge it
    details: str

    def __str__(self) -> str:
        return f"seed {self.seed}, {self.method}: {self.fault} ({self.details})"


def trials(
    seed: int, methods: Sequence[str] | None = None, losses: tuple = LOSSES, proxes: tuple = PROXES
) -> Iterator[Trial]:
    """Without `methods`: auto, and two of the others that take the problem."""
    problem = draw(seed, losses, proxes)
    fused = problem.loss in _FUSED_LOSSES and problem.prox in _FUSED_PROXES
    others = np.random.default_rng(seed).permutation([*_METHODS, *(_FUSED if fused else ())]).tolist()
    results = {}
    for method in methods or ("auto", *others):
        if (methods or len(results) < 3) and (result := fit(problem, method)):
            results[method] = result
    optimum = problem.optimum()
    values = {method: objective_of(problem, result.x, result.intercept) for method, result in results.items()}
    best = min([optimum, *values.values()])
    scale = max(abs(best), 1e-6 * (problem.null_value - best), 1e-300)
    for method, result in results.items():
        error = float((values[method] - best) / scale)
        details = f"{result.status}, {result.certificate_kind} {result.certificate:.1e}, error {error:.1e}"
        details += f", {result.iterations} iterations of {result.parts['method']}; {problem.description}"
        rounding = float(abs(result.objective - values[method]) / scale)
        fault = _fault(problem, method, result, error, best) or _gap_fault(result, error, rounding)
        yield Trial(seed, method, fault, result.status, bool(optimum - values[method] > 1e-7 * scale), details)


def fit(problem: Problem, method: str) -> pf.Result | None:
    """None if the method does not take these parts."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            return pf.solve(**problem.keywords, method=method, max_iter=(_METHODS | _FUSED).get(method))
        except SpecError:
            if method == "auto":
                raise
            return None


def objective_of(problem: Problem, x: NDArray, intercept: Any) -> float:
    return problem.objective(np.append(x, intercept if problem.keywords["intercept"] else []))


def _far_value(problem: Problem, result: pf.Result) -> float:
    """The objective far out along the coefficients that have no penalty weight."""
    weights = getattr(result.prox, "weights", None)
    x = result.x if weights is None else (result.x.T * (weights == 0)).T
    shares = problem.keywords["sample_weight"]
    mean_score = np.average(problem.keywords["X"] @ (result.x - x), axis=0, weights=shares)  # of those left out
    return objective_of(problem, 1e12 * x, 1e12 * (result.intercept + mean_score))


def _fault(problem: Problem, method: str, result: pf.Result, error: float, best: float) -> str:
    separable = problem.loss in ("logistic", "multinomial") and min(best, _far_value(problem, result)) < 1e-12
    if result.converged and not error <= problem.keywords["tol"] + _REFERENCE_ERROR:
        return "false success"
    if result.status == "no-minimiser":
        return "" if separable else "an optimum exists"
    return "auto failed" if method == "auto" and not result.converged and not separable else ""


def _gap_fault(result: pf.Result, error: float, rounding: float) -> str:
    """A gap is measured from the reported objective, which in double precision is out by `rounding`."""
    if result.converged and not rounding <= 1e-5:
        return "the reported objective is wrong"
    understated = result.certificate + rounding + _REFERENCE_ERROR < min(error, 1)
    return "the gap is no bound" if result.certificate_kind == "gap" and understated else ""
