"""The alphas of a path. They are found through the prox's own kernel, so any prox with an `alpha` has them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from proxframe.api.choose import alternatives, choose_parts, refined
from proxframe.api.fit import run
from proxframe.api.options import number, whole
from proxframe.arrays import Vector
from proxframe.contracts import Prox
from proxframe.contracts.parameters import parameters_of
from proxframe.engine.driver import Outcome, Stopping
from proxframe.engine.objective import CHECKED
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Problem
from proxframe.engine.strengths import Strengths
from proxframe.errors import InputError, SpecError
from proxframe.fusion import clock
from proxframe.matrix.convert import as_numbers
from proxframe.registry import Spec, plugin

MAX_ALPHAS = 100_000
# Further down, a wide problem only interpolates its rows, at great cost.
_RATIO, _WIDE_RATIO, _MANY_FEATURES = 1e-3, 1e-2, 1000
_REACH = 1e40  # how far from the size of the gradient an alpha is looked for
_SHARP = 1e-12
_PAST_A_TIE = 1.002  # at a threshold where x jumps, it is not unique
_TIME_SHARE = 0.25
# A penalty that never holds x still is followed from where it leaves this share of a step to where it takes that.
_LEFT, _TAKEN = 1e-3, 1e-4


class Span(NamedTuple):
    """The alphas over which the solution changes."""

    high: float  # 0 if it never changes
    low: float | None  # None if `high` is exact: the solution is the same there and above
    start: Vector  # that solution, or else the null model


class GridRequest(NamedTuple):
    alphas: Vector | None
    size: int
    ratio: float | None


def tunable(prox: Spec) -> Prox:
    """The plugin, if it has an alpha to vary."""
    found = plugin(prox, "prox")
    if "alpha" not in found.parameters:
        others = alternatives("prox", lambda other: "alpha" in parameters_of(other))
        cure = "proxframe.scale gives a penalty one, but leaves a constraint as it is"
        raise SpecError(f"{found.label} has no alpha to vary; use {others}. {cure}")
    return found


def check_grid(alphas: Any, n_alphas: Any, alpha_ratio: Any) -> GridRequest:
    count = whole("n_alphas", n_alphas, least=1)
    if alpha_ratio is not None and not 0 < number("alpha_ratio", alpha_ratio) < 1:
        raise InputError(f"alpha_ratio must lie between 0 and 1, not {alpha_ratio!r}")
    if alphas is not None:
        alphas = as_numbers(alphas, "alphas").astype(np.float64)
        if alphas.ndim != 1 or alphas.size == 0:
            raise InputError("alphas must be a list of one or more numbers; to choose how many, use n_alphas")
        if not (valid := (alphas >= 0) & (alphas < math.inf)).all():
            place = valid.argmin()
            raise InputError(f"alphas must be finite and not negative, but entry {place} is {alphas[place]}")
        count = alphas.size
    if count > MAX_ALPHAS:
        raise InputError(f"{count:,} alphas are too many; the limit is {MAX_ALPHAS:,}")
    return GridRequest(alphas, count, alpha_ratio)


def make_grid(problem: Problem, parts: Parts, request: GridRequest, max_time: float) -> tuple[Vector, Span | None]:
    """The user's alphas, or a falling geometric grid and the span that it covers, which gets a share of `max_time`."""
    if request.alphas is not None:
        return request.alphas, None
    span = find_span(problem, parts, _TIME_SHARE * max_time)
    high = span.high or 1.0
    wide = problem.coordinates.shape[0] > max(problem.model.sample.matrix.n_rows, _MANY_FEATURES)
    ratio = request.ratio or (span.low / high if span.low else _WIDE_RATIO if wide else _RATIO)
    return high * ratio ** np.linspace(0, 1, request.size), span


def find_span(problem: Problem, parts: Parts, max_time: float = math.inf) -> Span:
    """x is the solution from an alpha upwards if a prox-gradient step from x is the same for all those alphas."""
    search = _Search(problem, parts, max_time)
    span = search.span_at(problem.null)
    if span.low is not None or not span.high:
        return span
    if not parts.loss.smooth:
        return search.by_objectives(span.high) if parts.prox.convex else search.by_supports(span.high)
    for _ in range(30 * search.moves_freely):
        # The coordinates that no alpha holds still are fitted first, and that changes the gradient of the rest.
        alpha = 4 * span.high
        span = search.span_at(search.solve(alpha, span.start, 1e-13).x)
        if span.high <= alpha:
            break
    return span if parts.prox.convex or parts.loss.quadratic else search.past_jumps(span)


class _Search:
    def __init__(self, problem: Problem, parts: Parts, max_time: float) -> None:
        self.problem, self.strengths = problem, Strengths(problem, parts.prox)
        self.started, self.max_time = clock(), max_time
        self.parts, sample = parts, problem.model.sample
        if not (parts.automatic or sample.remote):  # the user's method may be slow to reach a tight tolerance
            self.parts = refined(choose_parts(parts.loss, parts.prox, parts.ridge, "auto"), sample)
        self.moves_freely = False  # the last point looked at is not what an endless alpha would give

    def solve(self, alpha: float, start: Vector, tol: float) -> Outcome:
        problem, parts = self.strengths.at(alpha), replace(self.parts, prox=self.parts.prox.replace(alpha=alpha))
        start = parts.method.admit(problem, parts, start.copy(), False)
        outcome = run(problem, parts, start, Stopping(tol, parts.method.max_iter, self.max_time), 0, self.started)
        if outcome.status == "interrupted":
            raise KeyboardInterrupt
        return outcome

    def span_at(self, x: Vector) -> Span:
        problem, size = self.problem, self.problem.penalty.size
        value, gradient = problem.first_gradient(x, CHECKED)

        def step(alpha: float) -> Vector:
            self.strengths.at(alpha).penalty.step(x, gradient, 1.0, stepped := np.empty_like(x))
            return stepped[:size]

        guess = float(np.abs(gradient[:size]).max())
        if not 0 < guess < math.inf:
            return Span(0.0, None, x)
        least, most = max(guess * min(guess, 1.0) / _REACH, 1e-300), min(guess * max(guess, 1.0) * _REACH, 1e300)
        held = step(most)
        self.moves_freely = not np.array_equal(held, x[:size])
        pull = np.abs(step(least) - held)
        # What rounding leaves of the gradient, as when y is constant, is no reason for x to move.
        noise = 1e-28 * max(abs(problem.origin_value), abs(value))
        if not self.moves_freely and not (pull * (pull / problem.penalty.scales[:size])).sum() > noise:
            return Span(0.0, None, x)
        if np.array_equal(step(most / 1e6), held):
            high = _threshold(lambda alpha: np.array_equal(step(alpha), held), least, most, guess, _SHARP)
            return Span(high if pull.any() else 0.0, None, x)
        high = _threshold(lambda alpha: (np.abs(step(alpha) - held) <= _LEFT * pull).all(), least, most, guess, 1e-3)
        low = _threshold(
            lambda alpha: (np.abs(step(alpha) - held) < (1 - _TAKEN) * pull).any(), least, high, guess, 1e-3
        )
        return Span(high, low, x)

    def past_jumps(self, span: Span) -> Span:
        """Whether a prox jumps from zero depends on the curvature, which a method knows only roughly."""
        zeros = span.start[: self.problem.penalty.size] == 0
        for margin in _PAST_A_TIE, 1.02, 1.2, 2.0:
            if not self.solve(margin * span.high, span.start, 1e-6).x[: zeros.size][zeros].any():
                break
        return span._replace(high=margin * span.high)

    def by_supports(self, guess: float) -> Span:
        """For a loss with a kink and a prox that is not convex: where a fit from the null model leaves it."""
        size, null = self.problem.penalty.size, self.solve(1e3 * guess, self.problem.null, 1e-6).x

        def stays(alpha: float) -> bool:
            outcome = self.solve(alpha, null, 1e-6)
            return outcome.status != "max-time" and not outcome.x[:size][null[:size] == 0].any()

        high, least = 2 * guess, guess / 1e6
        while high > least and stays(high / 2):  # from above, where fits are sparse and quick
            high /= 2
        return Span(_threshold(stays, high / 2, high, high / 1.5, 0.02), None, null)

    def by_objectives(self, guess: float) -> Span:
        """At a kink of the loss, one subgradient decides nothing, so this goes by solving.

        Every x proves that the largest alpha is at least (F(null) - f(x)) / (g(x) / alpha). Dinkelbach's method
        solves there in turn.
        """
        null = self.solve(1e3 * guess, self.problem.null, 1e-9)
        top, alpha, x, bracketed = null.assessment.objective, guess, null.x, False
        for _ in range(40):
            x, found, *_ = self.solve(alpha, x, 1e-8)
            cost = self.strengths.at(alpha).penalty.prox.value(x[: self.problem.penalty.size])
            if cost > 0 and top - found.objective > 3e-8 * abs(top):
                alpha, bracketed = alpha * (1 + (top - found.objective) / cost), True
            elif bracketed:
                return Span(_PAST_A_TIE * alpha, None, null.x)
            else:
                alpha /= 2
        return Span(alpha * bracketed, None, null.x)


def _threshold(holds: Callable[[float], Any], low: float, high: float, guess: float, precision: float) -> float:
    """The least alpha at which `holds`, to a relative precision, by bisection that first tries around `guess`."""
    trials = [guess * (1 - precision / 3), guess * (1 + precision / 3)]
    while high > low * (1 + precision):
        trial = trials.pop() if trials else math.sqrt(low) * math.sqrt(high)
        if low < trial < high:
            low, high = (low, trial) if holds(trial) else (trial, high)
    return high
