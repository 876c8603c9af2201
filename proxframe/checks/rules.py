"""Checks on the parts that steer a loop: step rules, momentum, restarts, and the loops themselves."""

import itertools
import math
from typing import Any

import numpy as np

from proxframe.checks.suite import CONVERGES, Skip, Suite, check, close, require, require_optimum
from proxframe.contracts import ACCEPT, GIVE_UP, Search, Trend
from proxframe.contracts.mixing import Mixing
from proxframe.errors import SpecError

# The fields of a Search that the engine fills only for a rule with the trait.
_NEEDS = {
    "needs_secant": ("ss", "sr", "rr"),
    "needs_subgradient": ("subgradient_square",),
    "needs_lower_bound": ("lower_bound",),
    "needs_slope": ("start_slope", "slope"),
}
_CURVATURES = np.array([1.0, 3.0, 10.0])
_MAX_ATTEMPTS = 100


class StepSuite(Suite):
    def descend(self, first: float, withheld: tuple[str, ...] = ()) -> list[float]:
        """Every length that the rule tries in a few steps on f(x) = sum c_j x_j^2 / 2, without `withheld` fields."""
        rule, memory, search = self.plugin, np.zeros(self.plugin.memory_size), Search(first=first, last=first)
        x, tried, highest = np.array([3.0, -2.0, 1.0]), [], 0.0

        def tell(**fields: float) -> None:
            for name in fields.keys() - withheld:
                setattr(search, name, fields[name])

        for iteration in range(12):
            gradient = _CURVATURES * x
            value, square = gradient @ x / 2, gradient @ gradient
            if not 1e-12 < value < 1e12:
                break
            highest = max(highest, value)
            tell(iteration=iteration, objective=value, best=min(search.best, value), slack=highest - value)
            tell(lower_bound=0.0, subgradient_square=square, start_slope=-square, attempt=0)
            t = rule.propose(memory, search)
            for attempt in itertools.count():
                require(0 < t < math.inf, "a length must be positive and finite", iteration=iteration, length=t)
                require(attempt < _MAX_ATTEMPTS, f"judge neither accepts nor gives up in {_MAX_ATTEMPTS} trials")
                tried.append(t)
                excess = t * t * (_CURVATURES * gradient) @ gradient / 2
                tell(length=t, attempt=attempt, excess=excess, allowance=t * square / 2, predicted=-t * square)
                tell(change=excess - t * square, rise=excess - t * square, slope=2 * excess / t - square)
                if (verdict := rule.judge(memory, search)) in (ACCEPT, GIVE_UP):
                    break
                t = verdict
            if verdict == GIVE_UP:
                break
            move, change = -t * gradient, -t * _CURVATURES * gradient
            x = x + move
            tell(last=t, ss=move @ move, sr=move @ change, rr=change @ change)
        return tried

    @check("its lengths are positive, and its searches end")
    def lengths(self) -> None:
        for first in 0.1, 1e-3, 5.0:
            self.descend(first)

    @check("it declares what it needs")
    def needs(self) -> None:
        for (trait, fields), first in itertools.product(_NEEDS.items(), (0.1, 5.0)):
            if not getattr(self.plugin, trait):
                claim = f"it reads search.{' or search.'.join(fields)}, so it must set {trait} = True"
                informed = self.descend(first)
                try:
                    blind = self.descend(first, fields)
                except Exception:
                    blind = []
                require(blind == informed, claim)

    @check(CONVERGES, varies=False)
    def converges(self) -> None:
        result, optimum = self.solve_planted(step=self.plugin)
        if not (self.plugin.scheduled and close(result.objective, optimum, 1e-3)):  # a schedule may be slow by design
            require_optimum(result, optimum)


class MomentumSuite(Suite):
    @check("its weights agree with its traits")
    def weights(self) -> None:
        scheme, memory = self.plugin, np.zeros(self.plugin.memory_size)
        for step, ratio in enumerate(np.r_[np.ones(20), self.rng.uniform(0.5, 2, 20)], start=2):
            beta, gamma, theta = scheme.weights_at(memory, ratio, 0.01)
            seen = {"step": step, "beta": beta, "gamma": gamma, "theta": theta}
            require(0 <= beta < math.inf and math.isfinite(gamma), "a weight is negative or not finite", **seen)
            require(beta <= 1 or ratio != 1, "beta exceeds 1 although the length is steady", **seen)
            require(scheme.active or beta == gamma == 0, "active is false, yet a weight is not zero", **seen)
            claim = "three_sequence needs beta = gamma and theta in (0, 1]; otherwise set it to False"
            require(not scheme.three_sequence or (beta == gamma and 0 < theta <= 1), claim, **seen)

    @check("its mixing coefficients sum to 1")
    def mixes(self) -> None:
        if not isinstance(self.plugin, Mixing):
            raise Skip("it mixes no past points")
        for count in range(2, self.plugin.depth + 1):
            gradients = self.rng.normal(size=(count, 2 * count))
            self.plugin.coefficients(gradients @ gradients.T, out := np.full(count, np.nan))
            require(close(out.sum(), 1.0), "they do not", coefficients=out)

    @check(CONVERGES, varies=False)
    def converges(self) -> None:
        require_optimum(*self.solve_planted(momentum=self.plugin))


class RestartSuite(Suite):
    @check("it answers yes or no, and changes nothing")
    def answers(self) -> None:
        for fields in itertools.product([-1.0, 0.0, 1.0], [-1.0, 0.0, 1.0], [1, 2, 10**6]):
            seen: dict[str, Any] = dict(zip(("rise", "alignment", "age"), fields, strict=True))
            answer = self.plugin.fires(trend := Trend(**seen))
            require(isinstance(answer, bool), "`fires` must return True or False", **seen, returned=answer)
            require((trend.rise, trend.alignment, trend.age) == fields, "`fires` changes the trend", **seen)
            require(self.plugin.active or not answer, "active is false, yet it fires", **seen)

    @check(CONVERGES, varies=False)
    def converges(self) -> None:
        require_optimum(*self.solve_planted(restart=self.plugin))


class MethodSuite(Suite):
    @check(CONVERGES, varies=False)
    def converges(self) -> None:
        try:
            result, optimum = self.solve_planted(method=self.plugin)
        except SpecError as objection:
            raise Skip(str(objection)) from None
        # Some methods, such as those with a decaying step, approach the optimum too slowly to certify it.
        if result.converged or not close(result.objective, optimum, 1e-3):
            require_optimum(result, optimum)
