"""Penalties and constraints g, given by the prox: prox(x, t) = argmin_u g(u) + |u - x|^2 / (2t)."""

import math
from typing import Self

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.contracts.parameters import parameters_of
from proxframe.contracts.plugin import Plugin
from proxframe.errors import SpecError
from proxframe.fusion import kernel
from proxframe.maths import larger

# So far out that g(FAR) / FAR is g's slope at infinity. A power of two, so that the division is exact.
FAR = 2.0**400
# The prox with this many natural steps is, to rounding, the maximiser in the conjugate's definition.
_ENDLESS_STEP = 2.0**150


class Prox(Plugin):
    """g of the whole vector. `value` and `prox` are enough to solve.

    Kernels see x flat and without the intercept. A matrix, features by outputs, comes row after row.
    """

    kind = "prox"
    required_kernels = ("value", "prox")

    active = True  # false if g is zero
    convex = True
    smooth = False  # differentiable everywhere; such a plugin provides `subgradient`
    separable = False  # a sum over coordinates
    block_separable = False  # a sum over blocks of coordinates
    strong_convexity: float | Vector = 0.0  # the mu, or each mu_j, for which g(x) - sum mu_j x_j^2 / 2 is convex
    sparsifying = False  # it leaves many exact zeros; its kernels take any part of x, as if the rest were zero
    in_own_units = False  # it is a constraint that would mean something else for rescaled coefficients

    def value(self, x: Vector) -> float:
        """g(x): infinite outside a constraint, yet finite wherever `prox` lands, rounding included."""
        raise NotImplementedError

    def prox(self, x: Vector, step: float) -> None:
        """Replace x by prox(x, step)."""
        raise NotImplementedError

    @kernel
    def subgradient(self, x: Vector, v: Vector) -> None:
        """Optional: replace v by the subgradient of g at x that is nearest to it."""

    @kernel
    def dual_norm(self, v: Vector) -> float:
        """Optional: the least s >= 0 for which the conjugate is finite at v / s. For a norm, its dual norm."""
        return 0.0

    @kernel
    def conjugate(self, v: Vector) -> float:
        """Optional: sup_x v.x - g(x), asked only where `dual_norm(v)` <= 1. For a norm, 0.

        Either this or `dual_norm` unlocks the duality gap.
        """
        return 0.0

    @property
    def has_conjugate(self) -> bool:
        """Whether those two hold for every v."""
        everywhere = type(self).flat_groups is Prox.flat_groups
        return everywhere and (self.provides("conjugate") or self.provides("dual_norm"))

    def flat_groups(self, size: int) -> Indices | None:
        """Optional: a label from 0 up for each coordinate, if adding a number to all with one label never changes g.

        `dual_norm` is then asked only of a v that sums to zero over each label.
        """
        return None

    @property
    def has_subgradient(self) -> bool:
        return self.provides("subgradient")

    @property
    def has_gradient(self) -> bool:
        """Whether a method may treat g as part of the smooth term."""
        return self.smooth and self.has_subgradient

    def bind(self, shape: tuple[int, int]) -> Self:
        """The plugin made ready for x of `shape`, features by outputs. Raise SpecError if it does not fit.

        This one checks each `PerFeature` parameter and spreads it over the outputs.
        """
        spread = {}
        for name, parameter in parameters_of(type(self)).items():
            values = getattr(self, name)
            if not (parameter.per_feature and isinstance(values, np.ndarray)):
                continue
            if values.shape == shape:
                spread[name] = values.ravel()
            elif values.shape == shape[:1]:
                spread[name] = np.repeat(values, shape[1])
            elif values.shape != (shape[0] * shape[1],):
                count = " by ".join(map(str, values.shape))
                raise SpecError(f"{self.label}: {name} has {count} entries for {shape[0]} features")
        return self.replace(**spread)

    def on_factors(self, column_of: Indices, n_columns: int) -> Self:
        """The plugin for a table whose factors have a feature for each level, given each feature's column.

        This one spreads a `PerFeature` parameter that has an entry for each column over the levels.
        """
        given = {name: getattr(self, name) for name, one in parameters_of(type(self)).items() if one.per_feature}
        by_column = (name for name, values in given.items() if np.shape(values) == (n_columns,) != column_of.shape)
        return self.replace(**{name: given[name][column_of] for name in by_column})

    def standardised(self, deviations: Vector) -> Self:
        """The plugin to apply to x * deviations. Bounds on x should stay in its original units."""
        if self.in_own_units:
            raise SpecError(f"{self.label} constrains x in its own units, so it cannot be used with standardize")
        return self

    def pool(self, curvatures: Vector) -> Vector:
        """The coordinates' curvatures, made equal wherever `scaled_prox` needs one step for all."""
        return np.full_like(curvatures, curvatures.mean())

    @kernel
    def scaled_prox(self, x: Vector, step: float, scales: Vector) -> None:
        """The prox with step * scales[j] for coordinate j, where 1 / scales has been through `pool`."""
        self.prox(x, step * scales[0])

    @kernel
    def scaled_conjugate(self, v: Vector, scales: Vector) -> float:
        """`conjugate`, given the natural steps, from which a separable prox derives its own."""
        return self.conjugate(v)

    @kernel
    def mark_unbounded(self, out: Vector) -> None:
        """Set out[j] to 1 for each coordinate that can run off to infinity at no cost in g.

        Shrinking a dual point cannot make it feasible there, so the certificate solves for those coordinates.
        """


class SeparableProx(Prox):
    """g(x) = sum_j g_j(x_j). `value_at` and `prox_at` give every method and the duality gap."""

    required_kernels = ("value_at", "prox_at")
    separable = True
    concave_in_size = False  # g_j is a concave, rising function of |x|; such a plugin provides `subgradient_at`

    def value_at(self, x: float, j: int) -> float:
        """g_j(x)."""
        raise NotImplementedError

    def prox_at(self, x: float, step: float, j: int) -> float:
        """argmin_u g_j(u) + (u - x)^2 / (2 step)."""
        raise NotImplementedError

    @kernel(inline=True)
    def subgradient_at(self, x: float, v: float, j: int) -> float:
        """Optional: the subgradient of g_j at x that is nearest to v."""
        return v

    @property
    def has_conjugate(self) -> bool:
        return True

    @property
    def has_subgradient(self) -> bool:
        return self.provides("subgradient_at")

    def pool(self, curvatures: Vector) -> Vector:
        return curvatures

    @kernel
    def value(self, x: Vector) -> float:
        total = 0.0
        for j in range(x.size):
            total += self.value_at(x[j], j)
        return total

    @kernel
    def prox(self, x: Vector, step: float) -> None:
        for j in range(x.size):
            x[j] = self.prox_at(x[j], step, j)

    @kernel
    def scaled_prox(self, x: Vector, step: float, scales: Vector) -> None:
        for j in range(x.size):
            x[j] = self.prox_at(x[j], step * scales[j], j)

    @kernel
    def subgradient(self, x: Vector, v: Vector) -> None:
        for j in range(x.size):
            v[j] = self.subgradient_at(x[j], v[j], j)

    @kernel
    def dual_norm(self, v: Vector) -> float:
        largest = 0.0
        for j in range(v.size):
            slope = self.value_at(math.copysign(FAR, v[j]), j) * (1.0 / FAR)
            ratio = abs(v[j]) / (slope if slope > 0.0 else 0.0)
            largest = larger(largest, ratio if ratio > 0.0 else 0.0)  # passes over the 0 / 0 of an unpenalised entry
        return largest

    @kernel
    def mark_unbounded(self, out: Vector) -> None:
        for j in range(out.size):
            if self.value_at(FAR, j) < FAR**0.5 or self.value_at(-FAR, j) < FAR**0.5:
                out[j] = 1.0

    @kernel
    def scaled_conjugate(self, v: Vector, scales: Vector) -> float:
        total = errors = allowance = 0.0
        for j in range(v.size):
            value, error, allowed = self.derived_conjugate_at(v[j], scales[j], j)
            total, errors, allowance = total + value, errors + error, allowance + allowed
        return total if errors <= allowance else math.inf

    @kernel(inline=True, reorders=False)
    def derived_conjugate_at(self, v: float, scale: float, j: int) -> tuple[float, float, float]:
        """g_j's conjugate at v, its error, and the error that is allowed. `scale` is a natural step.

        A prox that loses accuracy at an endless step would understate the gap. So the maximiser is verified: the
        error is how far a natural step moves it.
        """
        best = self.prox_at(_ENDLESS_STEP * scale * v, _ENDLESS_STEP * scale, j)
        pushed = best + scale * v
        miss = self.prox_at(pushed, scale, j) - best
        return v * best - self.value_at(best, j), miss * (miss / scale), 1e-16 * pushed * (pushed / scale)
