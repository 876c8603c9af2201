"""The suite must catch each of these, at the check that its class names."""

import math
import os
from dataclasses import dataclass

import numpy as np
import pytest
from numba import njit

import proxframe as pf
from proxframe.checks import check_plugins
from proxframe.contracts import (
    ACCEPT,
    Array,
    Function,
    Loss,
    Mirror,
    Momentum,
    Prox,
    QuadraticMirror,
    Restart,
    SeparableProx,
    Step,
)
from proxframe.contracts.mirror import BregmanProx
from proxframe.maths import entry, soft_threshold
from proxframe.testing import check_plugin

# (the class, words from the title of a check that must fail, words from its message)
WRONG = []


def caught_by(title, detail=""):
    return lambda cls: WRONG.append((cls, title, detail)) or cls


@caught_by("square of the coupling")
class LooselyCoupled(type(pf.plugin("multinomial"))):
    @njit
    def block_coupling(self, labels, z, out, start, stop):
        for c in range(out.shape[0]):
            for i in range(start, stop):
                out[c, i] = 0.1


class Square(Loss):
    value = njit(lambda self, z, y: 0.5 * (z - y) ** 2)
    derivative = njit(lambda self, z, y: z - y)


@caught_by("derivative matches", "given = ")
class DerivativeOffInOneTail(Square):
    derivative = njit(lambda self, z, y: (z - y) * (1.001 if z > 3 else 1.0))


@caught_by("second derivatives")
@caught_by("Fenchel-Young", "at u = f'(z)")
@caught_by("curvature_bound", "too low")
@caught_by("prox beats")
@caught_by("misspelt", "Did you mean 'attains_minimum'")
class WrongExtras(Square):
    curvature_bound = 0.9
    attain_minimum = True
    second_derivative = njit(lambda self, z, y: 1.01)
    conjugate = njit(lambda self, u, y: u * (0.5 * u - y))
    prox = njit(lambda self, z, step, y: (z + y) / (1 + step))


@caught_by("continuous", "set smooth = False")
@caught_by("Fenchel-Young", "must be math.inf")
class KinkAndNoDomain(Loss):
    value = njit(lambda self, z, y: abs(z - y))
    derivative = njit(lambda self, z, y: math.copysign(1.0, z - y))
    conjugate = njit(lambda self, u, y: u * y)


@caught_by("convex", "set convex = False")
@caught_by("quadratic", "not quadratic")
class Cauchy(Loss):
    quadratic = True
    value = njit(lambda self, z, y: math.log1p((z - y) ** 2))
    derivative = njit(lambda self, z, y: 2 * (z - y) / (1 + (z - y) ** 2))


@caught_by("derivative matches", "Uncompilable.derivative does not compile")
class Uncompilable(Square):
    @njit
    def derivative(self, z, y):
        return self.missing


@dataclass(frozen=True)
class Lasso(SeparableProx):
    alpha: float = 1.0
    value_at = njit(lambda self, x, j: self.alpha * abs(x))
    prox_at = njit(lambda self, x, step, j: soft_threshold(x, step * self.alpha))


@caught_by("brute-force", "alpha=1.25")
class ForgetsAlpha(Lasso):
    prox_at = njit(lambda self, x, step, j: soft_threshold(x, step))


@caught_by("three-point", "set convex = False")
class HardThreshold(Lasso):
    value_at = njit(lambda self, x, j: 1.0 * (x != 0))
    prox_at = njit(lambda self, x, step, j: x if x * x > 2 * step else 0.0)


@caught_by("concave_in_size")
class ClaimsConcavity(Lasso):
    concave_in_size = True
    subgradient_at = njit(lambda self, x, v, j: 2 * self.alpha)


@caught_by("absorbs_intercept")
class ClaimsNoLevel(type(pf.plugin("squared"))):
    absorbs_intercept = True


@caught_by("subgradients", "set smooth = False")
@caught_by("strong_convexity", "too high")
class ClaimsCurvature(Lasso):
    strong_convexity = 0.1
    smooth = True
    subgradient_at = njit(lambda self, x, v, j: self.alpha * np.sign(x) if x else min(max(v, -self.alpha), self.alpha))


@caught_by("lands", "outside an array")
@dataclass(frozen=True)
class EntryPastTheEnd(Lasso):
    weights: Array = (1.0, 2.0, 3.0)
    value_at = njit(lambda self, x, j: entry(self.weights, j + 1, 1.0) * abs(x))


@njit
def neighbour(x, j):
    return x[j + 1]


@caught_by("lands", "outside an array")
class HelperPastTheEnd(Prox):
    value = njit(lambda self, x: 0.0 * neighbour(x, x.size - 1))
    prox = njit(lambda self, x, step: None)


@caught_by("brute-force")
@caught_by("sparsifying", "it is not sparsifying")
class RescalesInsteadOfProjecting(Prox):
    """It lands on the simplex, but not at the nearest point."""

    sparsifying = True
    value = njit(lambda self, x: 0.0 if x.min() >= 0 and abs(x.sum() - 1) < 1e-12 else math.inf)

    @njit
    def prox(self, x, step):
        for j in range(x.size):
            x[j] = max(x[j], 1e-9)
        total = x.sum()
        for j in range(x.size):
            x[j] /= total


@caught_by("Fenchel-Young", "too low")
class Norm(Prox):
    value = njit(lambda self, x: math.sqrt((x * x).sum()))
    dual_norm = njit(lambda self, v: 0.5 * self.value(v))

    @njit
    def prox(self, x, step):
        factor = max(1 - step / (self.value(x) + 1e-300), 0.0)
        for j in range(x.size):
            x[j] *= factor


@caught_by("flat_groups", "moving whole groups changes g")
class ClaimsFlat(Norm):
    def flat_groups(self, size):
        return np.zeros(size, np.int64)


@caught_by("separable", "it is not separable")
class ClaimsSeparable(Norm):
    separable = True


@caught_by("lengths", "positive and finite")
class Backwards(Step):
    propose = njit(lambda self, memory, search: -search.first)


@caught_by("lengths", "neither accepts nor gives up")
class NeverSatisfied(Step):
    propose = njit(lambda self, memory, search: search.first)
    judge = njit(lambda self, memory, search: search.length)


@caught_by("declares", "needs_secant = True")
class UndeclaredSecant(Step):
    propose = njit(lambda self, memory, search: search.ss / search.sr if search.iteration else search.first)


@caught_by("lengths", "outside an array")
class TooLittleMemory(Step):
    memory_size = 1
    propose = njit(lambda self, memory, search: memory[1] + search.first)


@caught_by("weights", "three_sequence")
class HeavyBallInDisguise(Momentum):
    weights = njit(lambda self, memory, ratio: (0.5, 0.0, 1.0))


@caught_by("answers", "True or False")
class AnswersWithANumber(Restart):
    fires = njit(lambda self, trend: trend.rise)


@caught_by("`to_dual` matches")
@caught_by("inverts")
class WrongMaps(Mirror):
    value = njit(lambda self, x: (x * x).sum())

    @njit
    def to_dual(self, x, out):
        for j in range(x.size):
            out[j] = x[j]

    @njit
    def to_primal(self, dual, out):
        for j in range(dual.size):
            out[j] = 0.5 * dual[j]


@caught_by("metric")
class NegativeMetric(QuadraticMirror):
    def metric(self, curvatures):
        return np.log(curvatures)


@caught_by("brute-force", "is lower at u")
class EuclideanAfterEntropy(BregmanProx):
    name = "entropy+l1"

    @njit
    def prox(self, mirror, penalty, dual, step, out):
        for j in range(dual.size):
            out[j] = max(math.exp(dual[j]) - step * penalty.alpha, 1e-9)
            dual[j] = math.log(out[j])


@caught_by("derivative matches")
class HalfTheGradient(Function):
    @njit
    def value_and_gradient(self, x, gradient):
        for j in range(x.size):
            gradient[j] = x[j]
        return (x * x).sum()


@caught_by("`mean`", "TypeError")
class MeanOfOneScore(Square):
    def mean(self, scores):
        return math.exp(scores)


@caught_by("`probabilities`", "rows by classes")
class OneProbability(Square):
    target = "binary"

    def probabilities(self, scores):
        return 1 / (1 + np.exp(-scores))


@caught_by("metric", "the process ended with status 7")
class Crashes(QuadraticMirror):
    def metric(self, curvatures):
        os._exit(7)


@caught_by("answers", "active is false")
class AfterTheCrash(Restart):
    active = False

    @njit
    def fires(self, trend):
        print("what a kernel prints does no harm")
        return True


def test_each_fault_is_caught_by_its_check():
    classes = list(dict.fromkeys(cls for cls, _, _ in WRONG))
    reports = dict(zip(classes, check_plugins(classes, quick=True), strict=True))
    missed = [
        f"{title!r} with {detail!r} in\n{reports[cls]}"
        for cls, title, detail in WRONG
        if not any(title in found.title and detail in found.detail for found in reports[cls].failures)
    ]
    assert not missed, "\n".join(missed)


def test_the_helper_fails_a_rule_that_does_not_converge():
    class TooLong(Step):
        propose = njit(lambda self, memory, search: 50.0 * search.first)
        judge = njit(lambda self, memory, search: ACCEPT)

    with pytest.raises(AssertionError, match=r"FAILED +it converges on a known problem\s+not converged"):
        check_plugin(TooLong)


def test_a_check_that_never_returns_is_stopped():
    class Hangs(QuadraticMirror):
        def metric(self, curvatures):
            while True:
                pass

    (report,) = check_plugins([Hangs], time_limit=1)
    assert "did not finish within 1 s" in report.failures[-1].detail


def test_minimal_unregistered_plugins_solve():
    X, y = np.sqrt(3) * np.eye(3), np.sqrt(3) * np.array([3.0, -2.0, 0.5])
    result = pf.solve(X, y, loss=Square(), prox=Lasso(1.0), intercept=False, tol=1e-12)
    np.testing.assert_allclose(result.x, [2, -1, 0], atol=1e-5)
