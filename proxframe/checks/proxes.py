"""Checks on a prox, against its own `value`."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.checks.suite import (
    CONVERGES,
    SIZE,
    Skip,
    Suite,
    bound_forms,
    check,
    close,
    prox_of,
    require,
    require_optimum,
)

STEPS = 1.0, 0.2, 4.0
# Relative to the terms compared. It allows for a constraint whose `value` forgives rounding.
TOLERANCE = 1e-8


def rivals(g: Any, x: Vector, p: Vector, rng: np.random.Generator) -> tuple[Table, Vector]:
    """Points that might beat p as the prox of x, where g is finite, with g at each."""
    units, reach = np.eye(p.size)[rng.permutation(p.size)[:SIZE]], np.abs(x).max() + np.abs(p).max()
    moves = np.concatenate([units, units - np.roll(units, 1, axis=0), rng.normal(size=(6, p.size)), [x - p, p]])
    lengths = np.outer([1e-4, 1e-2, 0.1, 0.4, 1.0], [-1, 1]).ravel()
    nearby = p + (lengths[:, None, None] * moves).reshape(-1, p.size)
    # Whatever a constraint's shape, the prox's other answers lie inside it.
    landed = [prox_of(g, u, step) for u in nearby[::7] for step in (1e-3, 1.0)]
    landed += [prox_of(g, x, step) for step in (1e-3, 0.5, 2.0, 1e3)]
    levels: list[Any] = [0.0, x, *np.linspace(-reach, reach, 8)]
    sweeps = [p * (1 - units) + units * level for level in levels]
    points = np.concatenate([nearby, landed, *sweeps, [x, 0 * x]])
    values = np.array([g.value(u) for u in points])
    return points[values < math.inf], values[values < math.inf]


class ProxSuite(Suite):
    def forms(self) -> list[tuple[tuple[int, int], Any]]:
        return bound_forms(self.plugin, [(SIZE, 1), (3, 3), (2, 4), (1, 1)], lambda size: (size, 1))

    def trials(self) -> Iterator[tuple[Any, Vector, float, Vector]]:
        """The bound plugin, x, a step, and prox(x, step)."""
        for shape, g in self.forms():
            size = math.prod(shape)
            ties = np.round(self.rng.normal(size=size))
            for x, step in zip([*self.points(size, 12), ties, 0 * ties], itertools.cycle(STEPS)):
                yield g, x, step, prox_of(g, x, step)

    def skip_unless_convex(self) -> None:
        if not self.plugin.convex:
            raise Skip("convex is false")

    @check("the prox lands where the value is finite")
    def lands(self) -> None:
        for g, x, step, p in self.trials():
            value = g.value(seen := p.copy())
            require(np.array_equal(seen, p, equal_nan=True), "`value` changes its argument", before=p, after=seen)
            claim = "g(prox) is not finite; a constraint's value must allow for rounding"
            require(np.isfinite(p).all() and math.isfinite(value), claim, x=x, step=step, prox=p, value=value)

    def require_best(
        self, g: Any, x: Vector, p: Vector, steps: Any, margin: Callable[[Table], Any], claim: str
    ) -> None:
        points, values = rivals(g, x, p, self.rng)
        own = g.value(p) + np.sum((p - x) ** 2 / (2 * steps))
        others = values + np.sum((points - x) ** 2 / (2 * steps), axis=1) - margin(points)
        if others.size:
            slack = TOLERANCE * (1 + abs(own) + np.sum((x * x + p * p) / steps))
            require(own <= others.min() + slack, claim, x=x, step=steps, prox=p, u=points[others.argmin()])

    @check("the prox beats a brute-force search")
    def minimises(self) -> None:
        claim = "g(u) + |u - x|^2 / (2 step) is lower at u than at the prox"
        for g, x, step, p in self.trials():
            self.require_best(g, x, p, step, lambda points: 0.0, claim)
            if g.provides("scaled_prox") or type(g).pool.__module__.partition(".")[0] != "proxframe":
                scales = 1 / g.pool(self.rng.uniform(0.2, 5, x.size))
                g.scaled_prox(p := x.copy(), step, scales)
                self.require_best(g, x, p, step * scales, lambda points: 0.0, "for scaled_prox, " + claim)

    @check("it is convex, and the three-point inequality holds")
    def three_points(self) -> None:
        self.skip_unless_convex()
        for g, x, step, p in self.trials():
            other = prox_of(g, self.rng.normal(size=x.size), 1e-3)
            middle, chord = g.value((p + other) / 2), (g.value(p) + g.value(other)) / 2
            claim = "g lies above its chord from a to b; if that is meant, set convex = False"
            require(middle <= chord or close(middle, chord), claim, a=p, b=other)
            claim = "u is not worse than the prox by |u - prox|^2 / (2 step): the prox is off, or g is not convex"
            self.require_best(g, x, p, step, lambda u, p=p, t=step: np.sum((u - p) ** 2, axis=1) / (2 * t), claim)  # type: ignore[misc]

    @check("`separable`, `sparsifying`, `strong_convexity` and `active` hold")
    def traits(self) -> None:
        for g, x, step, p in self.trials():
            require(g.active or g.value(x) == 0, "g is not zero, so it is active", x=x)
            if g.separable and x.size > 1:
                moved = prox_of(g, x + 5.0 * np.eye(1, x.size)[0], step)
                require(close(moved[1:], p[1:]), "it is not separable: entry 0 of x moves others of the prox", x=x)
            if g.sparsifying and x.size > 1:
                kept = np.arange(x.size) % 2 == 1
                whole, part = prox_of(g, x * kept, step), prox_of(g, x[kept], step)
                same = close(whole[kept], part) and close(g.value(whole), g.value(part)) and not whole[~kept].any()
                require(same, "it is not sparsifying: a part of x differs from x with the rest zero", x=x * kept)
            if np.any(g.strong_convexity):
                other = prox_of(g, self.rng.normal(size=x.size), 1e-3)
                sag = (g.value(p) + g.value(other)) / 2 - g.value((p + other) / 2)
                claimed = np.sum(g.strong_convexity * (p - other) ** 2) / 8
                require(sag >= claimed or close(sag, claimed), "strong_convexity is too high", a=p, b=other)

    @check("it lies below its tangents, as `concave_in_size` says")
    def tangents(self) -> None:
        if not getattr(self.plugin, "concave_in_size", False):
            raise Skip("concave_in_size is false")
        for g, x, _, p in self.trials():
            g.subgradient(np.abs(x), slopes := np.full(x.size, np.inf))
            moves = np.abs(p) - np.abs(x)
            tangent = g.value(x) + slopes[moves != 0] @ moves[moves != 0]  # a slope may be infinite
            below = g.value(p) <= tangent or close(g.value(p), tangent)
            require(below and slopes.min() >= 0, "g is above its tangent at x, or falls", x=x, at=p, slopes=slopes)

    @check("its subgradients agree with the prox and with `smooth`")
    def subgradient(self) -> None:
        if not (self.plugin.has_subgradient and self.plugin.convex):
            require(not self.plugin.smooth or self.plugin.has_subgradient, "a smooth prox must provide `subgradient`")
            raise Skip("it provides none" if self.plugin.convex else "convex is false")
        for g, x, step, p in self.trials():
            known, wanted = (x - p) / step, 3 * self.rng.normal(size=x.size)
            g.subgradient(p, nearest := wanted.copy())
            require(close(prox_of(g, p + nearest, 1.0), p, 1e-7), "it is no subgradient", x=p, given=nearest)
            g.subgradient(p, kept := known.copy())
            require(close(kept, known, 1e-6), "v is a subgradient, and so its own nearest", x=p, v=known, given=kept)
            unique = not g.smooth or close(nearest, known, 1e-6)
            require(unique, "g has two subgradients here; set smooth = False", x=p, one=nearest, other=known)

    @check("the conjugate and the dual norm meet Fenchel-Young")
    def conjugate(self) -> None:
        self.skip_unless_convex()
        if not self.plugin.has_conjugate:
            raise Skip("without either, the duality gap needs a ridge")
        if self.plugin.separable:
            raise Skip("the engine derives both from the prox")
        for g, x, step, p in self.trials():
            v = (x - p) / step
            norm = g.dual_norm(v)
            # On the edge of a cone, rounding alone can put v outside.
            require(norm <= 1 + 1e-6 or norm == math.inf, "dual_norm is above 1 at a subgradient", v=v, given=norm)
            if norm < math.inf:
                given, expected = g.conjugate(v), v @ p - g.value(p)
                claim = "g*(v) is not v.x - g(x) at a subgradient v"
                require(close(given + g.value(p), v @ p, 1e-7), claim, x=p, v=v, given=given, expected=expected)
            v = x / max(1.0, g.dual_norm(x))
            u = prox_of(g, 1e3 * v, 1e3)
            given, floor = g.conjugate(v), v @ u - g.value(u)
            claim = "g*(v) is below v.u - g(u): the conjugate or dual_norm is too low"
            require(given >= floor - 1e-7 * (1 + np.abs(v) @ np.abs(u)), claim, v=v, u=u, given=given)

    @check("g is flat along its `flat_groups`, and the dual norm holds across them")
    def flat_groups(self) -> None:
        trials = [
            (*trial, labels) for trial in self.trials() if (labels := trial[0].flat_groups(trial[1].size)) is not None
        ]
        if not trials:
            raise Skip("it has none")
        require(self.plugin.provides("dual_norm"), "flat groups give a duality gap only with a `dual_norm`")
        for g, x, step, p, labels in trials:
            moved = p + self.rng.normal(size=labels.max() + 1)[labels]
            require(close(g.value(moved), g.value(p), 1e-7), "moving whole groups changes g", x=p, moved=moved)
            v = (x - p) / step
            require(g.dual_norm(v) <= 1 + 1e-6, "dual_norm is above 1 at a subgradient", v=v, given=g.dual_norm(v))
            v = x - (np.bincount(labels, x) / np.bincount(labels))[labels]
            v /= max(1.0, g.dual_norm(v))
            u = prox_of(g, 1e3 * v, 1e3)
            floor = v @ u - g.value(u) - 1e-7 * (1 + np.abs(v) @ np.abs(u))
            require(g.conjugate(v) >= floor, "g*(v) is below v.u - g(u): dual_norm is too low", v=v, u=u)

    @check(CONVERGES, varies=False)
    def converges(self) -> None:
        sizes = [shape[0] for shape, _ in self.forms() if shape[1] == 1]
        if not sizes:
            raise Skip("it takes only matrices")
        result, optimum = self.solve_planted(self.plugin, 3 * self.rng.normal(size=sizes[0]))
        require_optimum(result, optimum if self.plugin.convex else math.inf)
