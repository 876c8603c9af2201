"""Checks on mirror maps, and on the proxes that are taken in their geometry."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from proxframe.api.choose import bregman_for
from proxframe.arrays import Vector
from proxframe.checks.proxes import STEPS, TOLERANCE, rivals
from proxframe.checks.suite import (
    CONVERGES,
    SIZE,
    Broken,
    Skip,
    Suite,
    check,
    close,
    require,
    require_gradient,
    require_optimum,
)
from proxframe.contracts import QuadraticMirror
from proxframe.errors import ProxframeError
from proxframe.registry import catalogue, plugin


def _mapped(kernel: Any, given: Vector) -> Vector:
    kernel(seen := given.copy(), out := np.full_like(given, np.nan))
    require(np.array_equal(seen, given, equal_nan=True), "a map changes its input", before=given, after=seen)
    return out


def _drawn_in(mirror: Any, x: Vector) -> Vector:
    """x, moved towards the mirror's start until it lies in the domain."""
    start = mirror.start(SIZE)
    require(np.shape(start) == (SIZE,) and np.all(mirror.contains(start)), "its start is not inside", start=start)
    while not np.all(mirror.contains(x)):
        x = (x + start) / 2
    return x


def _installed(kind: str) -> Iterator[Any]:
    """Those that can be built with no parameters."""
    for entry in catalogue().entries(kind):
        with contextlib.suppress(ProxframeError):
            yield plugin(entry.plugin)


class _GeometrySuite(Suite):
    def inside(self, mirror: Any, count: int = 12) -> list[Vector]:
        if isinstance(mirror, QuadraticMirror):
            raise Skip("it is quadratic")
        points = [np.abs(x) if mirror.positive else x for x in self.points(SIZE, count)]
        return [_drawn_in(mirror, x) for x in points]

    def require_pair_converges(self, mirror: Any, prox: Any) -> None:
        # Nearly equal entries keep the minimiser off the edge of the domain, which some mirrors approach slowly.
        near = _drawn_in(mirror, self.rng.uniform(2.95, 3.05, SIZE))
        require_optimum(*self.solve_planted(prox, near, mirror=mirror))


class MirrorSuite(_GeometrySuite):
    @check("its metric is positive")
    def metric(self) -> None:
        if not isinstance(self.plugin, QuadraticMirror):
            raise Skip("it is not quadratic")
        for curvatures in np.exp(list(self.points(SIZE, 4))):
            weights = np.asarray(self.plugin.metric(curvatures.copy()))
            fits = weights.shape == curvatures.shape and np.all((weights > 0) & np.isfinite(weights))
            require(fits, "it must give one positive weight a coordinate", curvatures=curvatures, given=weights)

    @check("`to_dual` matches differences of the value")
    def gradient(self) -> None:
        for x in self.inside(self.plugin):
            require(np.isfinite(self.plugin.value(x)), "h is not finite; if it needs x > 0, set positive = True", x=x)
            require_gradient(self.plugin.value, x, _mapped(self.plugin.to_dual, x), "it is not h's gradient", x=x)

    @check("`to_primal` inverts `to_dual`")
    def inverse(self) -> None:
        for x in self.inside(self.plugin):
            back = _mapped(self.plugin.to_primal, _mapped(self.plugin.to_dual, x))
            require(close(back, x), "x does not come back", x=x, back=back)

    @check("its Bregman distance is right, and positive")
    def distance(self) -> None:
        h = self.plugin
        for x, far in itertools.pairwise(self.inside(h)):
            for y in far, x + 0.003 * (far - x):
                x_dual, y_dual = _mapped(h.to_dual, x), _mapped(h.to_dual, y)
                given, expected = h.distance(x, x_dual, y, y_dual), h.value(x) - h.value(y) - y_dual @ (x - y)
                require(expected > 0, "h is not strictly convex", x=x, y=y)
                agrees = abs(given - expected) <= 1e-3 * expected + 1e-13 * (abs(h.value(x)) + 1)
                require(agrees, "it is not h(x) - h(y) - grad h(y).(x - y)", x=x, y=y, given=given, expected=expected)

    @check(CONVERGES, varies=False)
    def converges(self) -> None:
        if isinstance(self.plugin, QuadraticMirror):
            return require_optimum(*self.solve_planted(mirror=self.plugin))
        for bregman, prox in itertools.product(catalogue().entries("bregman"), _installed("prox")):
            if bregman.plugin.suits(self.plugin, prox):
                return self.require_pair_converges(self.plugin, prox)
        raise Broken("no installed prox can be taken in its geometry")


class BregmanSuite(_GeometrySuite):
    def pair(self) -> tuple[Any, Any]:
        for mirror, prox in itertools.product(_installed("mirror"), _installed("prox")):
            if not isinstance(mirror, QuadraticMirror) and self.plugin.suits(mirror, prox):
                return mirror, prox
        raise Broken(f"no installed mirror and prox answer to {self.plugin.name!r} with their default parameters")

    @check("it beats a brute-force search, and leaves the dual point of its answer")
    def minimises(self) -> None:
        h, prox = self.pair()
        g = self.plugin.restricted(prox).bind((SIZE, 1))
        for x, step in zip(self.inside(h), itertools.cycle([*STEPS, 0.0])):
            dual = _mapped(h.to_dual, x)
            self.plugin.prox(h, g, left := dual.copy(), step, p := np.full(SIZE, np.nan))
            require(np.isfinite(g.value(p) + h.value(p)), "g or h is not finite at the answer", x=x, prox=p)
            require(close(left, _mapped(h.to_dual, p), 1e-7), "dual is not grad h(out)", out=p, dual=left)
            own = step * g.value(p) + h.value(p) - dual @ p
            for u, value in zip(*rivals(g, x, p, self.rng), strict=True):
                better = np.all(h.contains(u)) and step * value + h.value(u) - dual @ u < own - TOLERANCE * (
                    1 + abs(own)
                )
                require(not better, "step g(u) + h(u) - dual.u is lower at u", dual=dual, step=step, prox=p, u=u)

    @check(CONVERGES, varies=False)
    def converges(self) -> None:
        mirror, prox = self.pair()
        if type(bregman_for(mirror, prox)) is not type(self.plugin):
            raise Skip("the engine finds a Bregman prox by name, so it must be registered")
        self.require_pair_converges(mirror, prox)
