"""Checks on the smooth part f: losses, through the block kernels that the engine calls, and functions."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

from proxframe.api.minimize import minimize
from proxframe.api.solve import solve
from proxframe.arrays import Table, Vector
from proxframe.checks.suite import (
    CONVERGES,
    RIDGE,
    Skip,
    Suite,
    bound_forms,
    check,
    close,
    require,
    require_gradient,
    require_optimum,
)
from proxframe.contracts import Labels
from proxframe.data import check_sample
from proxframe.data.generated import generated_problem
from proxframe.data.targets import has_classes


class Case(NamedTuple):
    """f as a function of one flat vector z."""

    size: int
    value: Callable[[Vector], float]
    gradient: Callable[[Vector], Vector]
    given: dict[str, Any]  # what else a message must show


class SmoothPartSuite(Suite):
    def cases(self) -> list[Any]:
        raise NotImplementedError

    def inside(self, case: Any, count: int = 24) -> list[Vector]:
        """Points at which f is finite. A domain may lie on the positive side only."""
        found = []
        for point in self.points(case.size, count):
            for z in point, np.abs(point):
                value = case.value(z)
                require(value > -math.inf, "outside its domain the value must be math.inf", z=z, value=value)
                if value < math.inf:
                    found.append(z)
                    break
        require(found, "the value is infinite at every point tried", **case.given)
        return found

    def pairs(self) -> Iterator[tuple[Any, Vector, Vector]]:
        for case in self.cases():
            for a, b in itertools.pairwise(self.inside(case)):
                yield case, a, b
                yield case, a, a + 0.02 * (b - a)

    @check("the derivative matches differences of the value")
    def derivative(self) -> None:
        for case in self.cases():
            for z in self.inside(case):
                require_gradient(case.value, z, case.gradient(z), "the derivative is off", z=z, **case.given)

    @check("it is convex, as its trait says")
    def convex(self) -> None:
        if not self.is_convex:
            raise Skip("convex is false")
        for case, a, b in self.pairs():
            value, tangent = case.value(b), case.value(a) + case.gradient(a) @ (b - a)
            claim = "f(b) lies below the tangent at a; if that is meant, set convex = False"
            require(value >= tangent or close(value, tangent), claim, a=a, b=b, **case.given)

    @property
    def is_convex(self) -> bool:
        return self.plugin.convex

    @check("the derivative is continuous, as `smooth` says")
    def smooth(self) -> None:
        if not self.plugin.smooth:
            raise Skip("smooth is false")
        for case, a, b in itertools.islice(self.pairs(), 0, None, 6):
            # Halving towards the larger change closes in on a jump, and shrinks any other change to nothing.
            at_a, at_b = case.gradient(a), case.gradient(b)
            size = np.abs(at_a).max() + np.abs(at_b).max()
            for _ in range(45):
                at_middle = case.gradient(middle := (a + b) / 2)
                if np.abs(at_middle - at_a).max() > np.abs(at_middle - at_b).max():
                    b, at_b = middle, at_middle
                else:
                    a, at_a = middle, at_middle
            jumps = np.abs(at_a - at_b).max() > 1e-3 * size + 1e-12
            require(not jumps, "it jumps; set smooth = False", z=a, **case.given, one_side=at_a, other_side=at_b)


class Rows:
    """The loss of some rows, as a function of their scores, flat."""

    def __init__(self, loss: Any, labels: Labels, outputs: int) -> None:
        self.loss, self.labels, self.count = loss.bind(labels), labels, labels.weights.size
        self.size, self.given = outputs * self.count, {"y": labels.targets}

    def table(self, z: Vector) -> Table:
        return z.reshape(-1, self.count).copy()

    def value(self, z: Vector) -> float:
        return self.loss.block_value(self.labels, self.table(z), 0, self.count)

    def written(self, kernel: Any, z: Vector) -> Table:
        kernel(self.labels, self.table(z), out := np.full_like(self.table(z), np.nan), 0, self.count)
        return out

    def gradient(self, z: Vector) -> Vector:
        return self.written(self.loss.block_gradient, z).ravel()

    def hessian_sides(self, z: Vector, v: Vector) -> Table:
        """The Hessian times v, by a backward and a forward difference."""
        length = 1e-6 * (np.abs(z).max() + 0.01)
        return np.diff([self.gradient(z + side * length * v) for side in (-1, 0, 1)], axis=0) / length

    def conjugate(self, u: Vector) -> float:
        return self.loss.block_conjugate(self.labels, self.table(u), 1.0, 0, self.count)


class LossSuite(SmoothPartSuite):
    @functools.cached_property
    def problem(self) -> tuple[Any, Any]:
        target = self.plugin.target
        X, y = generated_problem(target, 0, rows=60, features=4)
        return X, y.round(1) if y is not None and target == "survival" else y  # with ties

    def rows(self, chosen: Any, weights: Vector) -> Rows:
        sample = check_sample(*self.problem, self.plugin)
        labels = Labels(targets=np.ascontiguousarray(sample.labels.targets[:, chosen]), weights=weights)
        return Rows(self.plugin, labels, sample.outputs)

    def weighted(self) -> Rows:
        weights = np.array([3.0, 1, 0, 2, 1, 1, 4, 2, 1, 1])
        return self.rows(np.arange(weights.size), weights / weights.sum())

    def cases(self) -> list[Rows]:
        """Single rows where the loss allows, so that a message can point at one score and one target."""
        if self.plugin.separable_rows:
            return [self.rows([row], np.ones(1)) for row in range(12)]
        return [self.weighted()]

    @check("a block of rows gives the weighted sum of its rows")
    def blocks(self) -> None:
        whole = self.weighted()
        for z in self.inside(whole, 4):
            table, out = whole.table(z), np.full_like(whole.table(z), np.nan)
            spans = [(0, 3), (3, whole.count)] if self.plugin.separable_rows else [(0, whole.count)]
            total = sum(whole.loss.block_gradient(whole.labels, table, out, *span) for span in spans)
            require(close(total, whole.value(z)), "the gradient's kernel returns another value", z=z, returned=total)
            require_gradient(whole.value, z, out.ravel(), "the weighted derivative is off", z=z)
            if self.plugin.separable_rows:
                rows = [self.rows([row], np.ones(1)).value(table[:, row]) for row in range(whole.count)]
                require(close(total, whole.labels.weights @ rows), "the weights are misapplied", z=z, value=total)

    @check("second derivatives match differences of the first")
    def curvature(self) -> None:
        loss = self.plugin
        diagonal = any(
            map(loss.provides, ["second_derivative", "row_hessian_product", "joint_curvature", "block_curvature"])
        )
        product = any(loss.provides(f"{form}_hessian_product") for form in ("row", "joint", "block"))
        if not (diagonal or product):
            raise Skip("it provides none")
        for case in self.cases():
            for z in self.inside(case, 12):
                bends = case.written(case.loss.block_curvature, z)
                for j, unit in enumerate(np.eye(z.size) if diagonal else ()):
                    sides = np.maximum(case.hessian_sides(z, unit)[:, j], 0.0)
                    _require_between(bends.flat[j], sides, "the second derivative is off", case, z)
                if product:
                    out = case.table(v := self.rng.normal(size=z.size))
                    case.loss.block_hessian_product(case.labels, case.table(z), bends, out, 0, case.count)
                    _require_between(out.ravel(), case.hessian_sides(z, v), "the Hessian product is off", case, z)

    @check("the Hessian is a diagonal less the square of the coupling")
    def coupling(self) -> None:
        if not self.plugin.has_coupling:
            raise Skip("it provides no `block_coupling`")
        for case in self.cases():
            loss: Any = case.loss
            for z in self.inside(case, 12):
                bends, couplings = case.written(loss.block_curvature, z), case.written(loss.block_coupling, z)
                table = case.table(v := self.rng.normal(size=z.size))
                product = (bends + couplings**2) * table - couplings * (couplings * table).sum(axis=0)
                _require_between(product.ravel(), case.hessian_sides(z, v), "the coupling is off", case, z)

    @check("`curvature_bound` and `quadratic` hold")
    def bounds(self) -> None:
        loss = self.plugin
        if loss.curvature_bound == math.inf and not loss.quadratic:
            raise Skip("it claims neither")
        for case, a, b in self.pairs():
            at_a, at_b = case.gradient(a), case.gradient(b)
            curvature = (at_b - at_a) @ (b - a) / ((b - a) @ (b - a))
            within = curvature <= loss.curvature_bound * (1 + 1e-7) + 1e-9
            require(within, "curvature_bound is too low", z=a, **case.given, curvature=curvature)
            straight = not loss.quadratic or close(case.gradient((a + b) / 2), (at_a + at_b) / 2)
            require(straight, "the curvature varies, so it is not quadratic", a=a, b=b, **case.given)

    @check("`shift_invariant` and `absorbs_intercept` hold")
    def shifts(self) -> None:
        loss = self.plugin
        if not (loss.shift_invariant or loss.absorbs_intercept):
            raise Skip("it claims neither")
        for case in self.cases():
            for z in self.inside(case, 12):
                shift = self.rng.normal(size=case.count if loss.shift_invariant else 1)
                same = close(case.value((case.table(z) + shift).ravel()), case.value(z))
                require(same, "a shift of the scores changes the loss", z=z, shift=shift, **case.given)

    @check("`mean` and `probabilities` take an array of scores")
    def predictions(self) -> None:
        loss, outputs = self.plugin, check_sample(*self.problem, self.plugin).outputs
        scores = self.rng.uniform(0.1, 2, size=(7, outputs) if loss.several_scores else 7)
        means, chances = loss.mean(scores), loss.probabilities(scores)
        require(np.shape(means) == scores.shape, "`mean` must keep the shape of the scores", shape=np.shape(means))
        if chances is not None and has_classes(loss):
            claim, shape = "`probabilities` must be rows by classes, and sum to 1 in each row", np.shape(chances)
            require(shape == (7, max(outputs, 2)) and close(chances.sum(axis=1), 1.0), claim, shape=shape)

    @check("the conjugate meets Fenchel-Young")
    def conjugate(self) -> None:
        if not (self.plugin.has_conjugate and self.plugin.convex):
            raise Skip("it provides none, or is not convex")
        for case in self.cases():
            points = self.inside(case)
            points += [30 * z for z in points if case.value(30 * z) < math.inf]
            values = np.array([case.value(z) for z in points])
            for z, value in zip(points[:12], values, strict=False):
                u = case.gradient(z)
                given, expected = case.conjugate(u), u @ z - value
                claim = "f*(u) is not u z - f(z) at u = f'(z)"
                require(close(given + value, u @ z, 1e-7), claim, z=z, **case.given, given=given, expected=expected)
                for other in 2 * u, -u, u + self.rng.normal(size=u.size):
                    given, floor = case.conjugate(other), (np.array(points) @ other - values).max()
                    claim = "f*(u) is below u z - f(z) for some z; outside its domain it must be math.inf"
                    require(given >= floor or close(given, floor, 1e-7), claim, u=other, **case.given, given=given)

    @check("its prox beats a search")
    def prox(self) -> None:
        if not self.plugin.provides("prox"):
            raise Skip("it provides none")
        for case in self.cases():
            for z, step in zip(self.points(1, 6), itertools.cycle([0.3, 1.0, 7.0])):
                p = np.array([case.loss.prox(z[0], step, case.labels.targets[0, 0])])
                rivals = p + np.outer(np.geomspace(1e-4, 30, 12), [-1, 1]).reshape(-1, 1)
                found, *others = [case.value(v) + (v - z)[0] ** 2 / (2 * step) for v in (p, *rivals)]
                best = found <= min(others) + 1e-10 * (1 + abs(found)) < math.inf
                require(best, "another point is better", z=z, step=step, **case.given, prox=p)

    @check(CONVERGES, varies=False)
    def converges(self) -> None:
        """SciPy, started from the engine's answer, must find nothing better."""
        X, y = self.problem
        rows = self.rows(np.arange(len(X)), np.full(len(X), 1 / len(X)))
        start = None
        if rows.value(np.zeros(rows.size)) == math.inf:
            X, start = np.abs(X), np.ones(X.shape[1] * rows.size // rows.count)
        result = solve(X, y, self.plugin, ridge=RIDGE, intercept=False, x0=start)

        def objective(x: Vector) -> tuple[float, Vector]:
            z = (X @ x.reshape(X.shape[1], -1)).T.ravel()
            gradient = X.T @ rows.table(rows.gradient(z)).T
            return rows.value(z) + 0.5 * RIDGE * float(x @ x), gradient.ravel() + RIDGE * x

        require_optimum(result, _polished(objective, result))


class FunctionSuite(SmoothPartSuite):
    @functools.cached_property
    def forms(self) -> list[tuple[int, Any]]:
        return bound_forms(self.plugin, [5, 2], int)

    @property
    def is_convex(self) -> bool:
        return self.forms[0][1].convex

    def cases(self) -> list[Case]:
        def case(size: int, function: Any) -> Case:
            def gradient(x: Vector) -> Vector:
                function.value_and_gradient(x, out := np.full(size, np.nan))
                return out

            return Case(size, lambda x: function.value_and_gradient(x, np.empty(size)), gradient, {})

        return [case(*form) for form in self.forms]

    @check(CONVERGES, varies=False)
    def converges(self) -> None:
        if not self.plugin.smooth:
            raise Skip("a function that is not smooth has no certificate")
        case = self.cases()[0]
        result = minimize(self.plugin, self.inside(case)[0], ridge=RIDGE)
        optimum = _polished(
            lambda x: (case.value(x) + 0.5 * RIDGE * float(x @ x), case.gradient(x) + RIDGE * x), result
        )
        require_optimum(result, optimum)


def _polished(objective: Callable[[Vector], tuple[float, Vector]], result: Any) -> float:
    actual = objective(result.x.ravel())[0]
    require(close(result.objective, actual), "F is misreported", reported=result.objective, actual=actual)
    return scipy.optimize.minimize(objective, result.x.ravel(), jac=True, method="BFGS", tol=1e-10).fun


def _require_between(given: Any, sides: Any, claim: str, case: Rows, z: Vector) -> None:
    """`sides` are two one-sided differences of the gradient. They disagree only at a kink."""
    if np.isfinite(sides).all():
        slack = 1e-4 * np.abs(sides).max() + 1e-8 * (1 + np.abs(case.gradient(z)).max()) / (np.abs(z).max() + 0.01)
        inside = np.all((sides.min(axis=0) - slack <= given) & (given <= sides.max(axis=0) + slack))
        require(inside, claim, z=z, **case.given, given=given, difference=sides.mean(axis=0))
