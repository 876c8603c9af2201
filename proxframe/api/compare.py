"""`compare`: run several choices of parts on one problem, and rank them."""

import contextlib
import functools
import itertools
import math
import numbers
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe import text
from proxframe.api.choose import choose_parts, named_method
from proxframe.api.options import listener, number, time_limit, whole
from proxframe.api.solve import solve
from proxframe.contracts import Plugin, QuadraticMirror
from proxframe.engine.certificates.yardstick import SHARE_OF_DECREASE
from proxframe.engine.driver import State
from proxframe.engine.parts import ROLES
from proxframe.errors import ConvergenceWarning, InputError, SpecError, warn
from proxframe.io.schema import UNNAMED, Dataset
from proxframe.registry import Spec, as_prox, plugin
from proxframe.results.comparison import Comparison, Entry
from proxframe.results.result import Result

MAX_RUNS = 10_000
_SECONDS, _ITERATIONS = 10.0, 100_000  # the budget, where none is given
_REFERENCE_TOL, _ACCURACY = 1e-12, 1e-6
_SCORED = 100  # so many iterations of each run are scored on the test data, and up to as many of the first ones
_BRIEF = 0.3  # seconds: a run that is shorter is timed again, as the first in a process pays some 15 ms more
_DATASET = "pf.Dataset(X, y, sample_weight=..., offset=...)"

Specs = Spec | Iterable[Spec | None] | None


class Candidate(NamedTuple):
    label: str
    choices: dict[str, Any]  # as in Entry
    keywords: dict[str, Any]  # for `solve`
    confined: bool  # its mirror has a domain, in which the shared start must lie


def compare(
    X: Any,
    y: Any = None,
    loss: Spec = "squared",
    prox: Spec = "none",
    ridge: float = 0.0,
    *,
    method: Specs = "auto",
    step: Specs = None,
    momentum: Specs = None,
    restart: Specs = None,
    mirror: Specs = None,
    seed: int | Iterable[int] = 0,
    test: Any = None,
    optimum: float | None = None,
    tol: float = 1e-6,
    max_passes: float | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    x0: Any = None,
    progress: Callable[[str], Any] | None = None,
    **shared: Any,
) -> Comparison:
    """Solve one problem with every combination of the parts that are given as lists.

    All runs share a start, a budget (10 seconds each unless `max_passes`, `max_iter` or `max_time` is given) and a
    reference optimum, which is found by a tight solve unless `optimum` gives it. Combinations that do not fit are
    skipped, and listed. `test` is held-out data: a Dataset or a pair (X, y). Other keywords go to `solve`.
    """
    lists = {"method": method, "step": step, "momentum": momentum, "restart": restart, "mirror": mirror, "seed": seed}
    problem = {"loss": plugin(loss, "loss"), "prox": as_prox(prox or None), "ridge": ridge}
    chosen, skipped = candidates(lists, **problem)
    listener("progress", progress)
    budget = _Budget.of(max_passes, max_iter, max_time)
    if optimum is not None and not (isinstance(optimum, numbers.Real) and math.isfinite(optimum)):
        raise InputError(f"optimum must be a finite number, not {optimum!r:.60}")
    held_out = () if test is None else tuple(test) if isinstance(test, tuple | list) else (test,)
    if len(held_out) > 2:
        raise InputError(f"test must be a pair (X, y), or {_DATASET}")

    def fit(**keywords: Any) -> Result:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the table has each status
            return solve(X, y, **{**problem, **shared, "tol": tol, **keywords})

    start = fit(**max(chosen, key=lambda candidate: candidate.confined).keywords, x0=x0, max_iter=0)
    if held_out:
        _require_offset(held_out[0], start)
        start.evaluate(*held_out)  # bad test data fails now, and not after the first run
    results: list[Result] = []
    curves: list[dict[str, NDArray]] = []
    try:
        for place, candidate in enumerate(chosen, 1):
            if progress:
                progress(f"run {place} of {len(chosen)}: {candidate.label}")
            keywords = candidate.keywords | {"x0": start}
            results.append(budget.spend(fit, keywords))
            curves.append(_test_curve(fit, keywords, results[-1], held_out) if held_out else {})
            if interrupted := results[-1].status == "interrupted":
                break
    except KeyboardInterrupt:  # outside a run's loop, where the driver would have turned it into a status
        if not results:
            raise
        interrupted = True
        curves += [{}] * (len(results) - len(curves))
    source = "given"
    if optimum is None:
        optimum, source = _reference(fit, [start, *results], interrupted)
    accuracy, scale = tol or _ACCURACY, max(abs(optimum), SHARE_OF_DECREASE * (start.objective - optimum), 1e-300)
    if (lowest := min(result.objective for result in results)) < optimum - accuracy * scale:
        message = f"a run reached {lowest:.10g}, below the optimum that was given, {optimum:.10g}"
        warn(message)
    runs = [_entry(*run, optimum, scale, accuracy) for run in zip(chosen, results, curves, strict=False)]
    runs.sort(key=lambda run: (run.reached.get("seconds", math.inf), run.error))
    return Comparison(runs, optimum, source, accuracy, str(budget), skipped, interrupted)


def _require_offset(test: Any, fitted: Result) -> None:
    """A named offset is looked for by its name. Without any other, the scores would be wrong."""
    if fitted.schema.offset == UNNAMED and not (isinstance(test, Dataset) and test.offset is not None):
        raise InputError(f"the fit has an offset, so the test data needs one too; pass {_DATASET}")


def candidates(lists: dict[str, Any], loss: Plugin, prox: Spec, ridge: float) -> tuple[list[Candidate], dict[str, str]]:
    """The combinations that can run, and why each other one cannot. Raises SpecError if none can."""
    options = {name: _options(name, given) for name, given in lists.items()}
    if math.prod(map(len, options.values())) > MAX_RUNS:
        raise InputError(f"the lists make too many combinations; the limit is {MAX_RUNS:,}")
    varied = [name for name in options if len(options[name]) > 1]
    chosen, skipped = [], {}
    for combination in itertools.product(*options.values()):
        keywords = dict(zip(options, combination, strict=True))
        choices = {name: _shown(keywords[name]) for name in varied}
        label = ", ".join(f"{name} {value}" for name, value in choices.items())
        try:
            parts = choose_parts(loss, prox, ridge, keywords["method"], **{role: keywords[role] for role in ROLES})
        except SpecError as error:
            skipped[label] = str(error)
            continue
        confined = not isinstance(parts.mirror, QuadraticMirror | None)
        chosen.append(Candidate(label or _lone_label(keywords), choices, keywords, confined))
    if not chosen:
        raise SpecError(next(iter(skipped.values())))
    return chosen, skipped


def _lone_label(keywords: dict[str, Any]) -> str:
    """Where nothing varies, the parts that the user named."""
    named = [f"{name} {_shown(keywords[name])}" for name in ("method", *ROLES) if keywords[name] is not None]
    return ", ".join(named) or "method auto"


def _options(name: str, given: Any) -> list[Any]:
    """A misspelt spec is an error, where parts that do not fit are only skipped."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    values = list(itertools.islice(given, MAX_RUNS + 1)) if several else [given]
    if not values:
        raise InputError(f"the list for {name} is empty")
    if name == "seed":
        return [whole(name, value) for value in values]
    if name == "method":
        return [named_method(value) for value in values]
    return [None if value is None else plugin(value, name) for value in values]


def _shown(value: Any) -> Any:
    return value.spec if isinstance(value, Plugin) else "auto" if value is None else value


class _Budget(NamedTuple):
    passes: float | None
    iterations: int
    seconds: float

    @classmethod
    def of(cls, passes: Any, iterations: Any, seconds: Any) -> _Budget:
        if passes is None and iterations is None and seconds is None:
            seconds = _SECONDS
        return cls(
            None if passes is None else number("max_passes", passes),
            _ITERATIONS if iterations is None else whole("max_iter", iterations),
            time_limit(seconds),
        )

    def spend(self, fit: Callable[..., Result], keywords: dict[str, Any]) -> Result:
        iterations, passes = self.iterations, self.passes
        if passes is not None:
            # A callback slows a run, so a first one only counts the iterations for the one that is timed.
            pilot = fit(**keywords, max_iter=iterations, max_time=self.seconds, callback=lambda s: s.passes >= passes)
            if pilot.status == "interrupted":
                if pilot.history["passes"].max(initial=0) < passes:
                    return pilot
                iterations = pilot.iterations
        timed = functools.partial(fit, **keywords, max_iter=iterations, max_time=self.seconds)
        result = timed()
        return timed() if passes is None and result.seconds < _BRIEF and result.status != "interrupted" else result

    def __str__(self) -> str:
        limits = [
            self.passes is not None and f"{self.passes:g} passes",
            text.counted(self.iterations, "iteration"),
            self.seconds < math.inf and f"{self.seconds:g} s",
        ]
        return " or ".join(limit for limit in limits if limit) + " a run"


def _test_curve(
    fit: Callable[..., Result], keywords: dict[str, Any], result: Result, held_out: tuple[Any, ...]
) -> dict[str, NDArray]:
    """Runs repeat exactly, so the scoring is done on a replay, which leaves the times clean."""
    stride, rows = math.ceil(result.iterations / _SCORED), {}

    def score(iteration: int, x: NDArray, intercept: Any) -> None:
        if np.abs(x).max() < 1e100:  # or it has diverged
            rows[iteration] = replace(result, x=x, intercept=intercept).evaluate(*held_out)

    def watch(state: State) -> None:
        if state.iteration % stride == 0 or state.iteration < min(stride, _SCORED):
            score(state.iteration, state.x, state.intercept)

    replays = result.iterations and result.status != "interrupted"
    if replays and fit(**keywords, max_iter=result.iterations, callback=watch).status == "interrupted":
        raise KeyboardInterrupt
    score(result.iterations, result.x, result.intercept)
    names = next(iter(rows.values()), ())
    scores = {name: np.array([row[name] for row in rows.values()]) for name in names}
    return scores and {"iteration": np.array(list(rows)), **scores}


def _reference(fit: Callable[..., Result], results: list[Result], interrupted: bool) -> tuple[float, str]:
    """The lowest objective that any run saw, or that a tight solve finds from the best of them."""
    best = min(results, key=lambda result: result.objective if math.isfinite(result.objective) else math.inf)
    # A mirror's domain becomes part of the prox. If every run had the same, so has the reference.
    confined = {"prox": best.prox} if all(result.prox == best.prox for result in results) else {}
    if not interrupted:
        with contextlib.suppress(KeyboardInterrupt):  # the runs are worth more than a tighter reference
            polished = fit(x0=best, **confined, tol=_REFERENCE_TOL, max_time=3 * _SECONDS)
            best = polished if polished.objective <= best.objective + _REFERENCE_TOL * abs(best.objective) else best
    seen = np.concatenate([[best.objective], *(result.history["objective"] for result in results)])
    source = f"the best found, with a {best.certificate_name} of {best.certificate:.1g}"
    return float(seen[np.isfinite(seen)].min()), source


def _entry(
    candidate: Candidate, result: Result, curve: dict[str, NDArray], optimum: float, scale: float, accuracy: float
) -> Entry:
    history = result.history
    with np.errstate(all="ignore"):
        errors = np.maximum(np.append(history["objective"], result.objective) - optimum, 0.0) / scale
    errors[np.isnan(errors)] = math.inf
    reached = {}
    if errors[-1] <= accuracy:  # a run that passed through the target and left it again does not count
        ends = {"iteration": result.iterations, "passes": history["passes"].max(initial=0), "seconds": result.seconds}
        first = int(np.argmax(errors <= accuracy))
        reached = {name: np.append(history[name], end)[first].item() for name, end in ends.items()}
    return Entry(candidate.label, candidate.choices, result, errors[:-1], float(errors[-1]), reached, curve)
