"""A first-order primal-dual loop for f(x) + g(x) + h(Kx), which needs only proxes, gradients and products.

A step is Yan's three-operator splitting (PD3O), which without f is Chambolle and Pock's method. Steps are
over-relaxed and drawn towards an anchor (Halpern). At each restart the anchor moves up, and the primal and dual step
lengths are rebalanced by how far each side has travelled.
"""

import math
from collections.abc import Callable

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.parts import Run
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.couplings import Coupling, Iterate
from proxframe.fusion import kernel
from proxframe.maths import dot
from proxframe.matrix.power import power_step, random_direction

_POWER_STEPS = 30


@kernel
def _blend(state: Vector, stepped: Vector, anchor: Vector, relaxation: float, pull: float) -> None:
    for j in range(state.size):
        relaxed = state[j] + relaxation * (stepped[j] - state[j])
        state[j] = relaxed + pull * (anchor[j] - relaxed)


@kernel
def _squared_distance(a: Vector, b: Vector, metric: Vector) -> float:
    total = 0.0
    for j in range(metric.size):
        total += metric[j] * (a[j] - b[j]) * (a[j] - b[j])
    return total


class Splitting(Run):
    """The state is z (x before its prox), then K'u, then u / row_metric, in one vector."""

    patience = 20_000
    lowest_is_best = False  # an early x may owe its low objective to breaking a constraint in h

    def __init__(self, problem: Problem, coupling: Coupling, x: Vector, rng: np.random.Generator) -> None:
        self.problem, self.coupling, self.rng, self.scales = problem, coupling, rng, problem.penalty.scales
        self.metric, self._x, self.gradient = 1 / self.scales, x.copy(), np.zeros(x.size)
        self.state, self.stepped, self.anchor = np.zeros((3, 2 * x.size + coupling.row_metric.size))
        self.z, self.pull, self.dual = np.split(self.state, [x.size, 2 * x.size])
        self.next_z, self.next_pull, self.next_dual = np.split(self.stepped, [x.size, 2 * x.size])
        self.image, self.subgradient = coupling.forward(x), np.zeros(x.size)
        squared_norm = self._largest_eigenvalue(lambda v: coupling.backward(coupling.row_metric * coupling.linear(v)))
        self.squared_norm = 1.05 * squared_norm or 1.0
        coupling.shrink(self.image, 1e-300)  # into the domain of h
        self.rest = coupling.smooth_part(x, self.gradient) + problem.penalty.value(x)
        self.lipschitz = self._local_lipschitz()
        self.balance = 1 / self.lipschitz if self.lipschitz else 1 / (coupling.natural_curvature() * self.squared_norm)
        self.steps_taken = self.since_restart = self.restarts = 0
        self._anchor_here()

    @property
    def x(self) -> Vector:
        return self._x

    def check_interval(self, iteration: int) -> int:
        return min(10 + iteration // 20, 200)

    def assess(self, certifier: Certifier) -> Assessment:
        slopes, u = self.gradient + self.subgradient, self.coupling.row_metric * self.next_dual
        return self.coupling.assess(certifier, Iterate(self._x, slopes, self.image, u), self.restarts > 3)

    def advance(self, iterations: int, log: Log) -> bool:
        for _ in range(iterations):
            too_long = self._step()
            residual = self._residual()
            if self.since_restart == 0:
                self.first_residual = self.last_residual = residual
            self.since_restart, self.steps_taken = self.since_restart + 1, self.steps_taken + 1
            restart = too_long or (
                self.since_restart >= 8
                and (
                    residual <= 0.2**2 * self.first_residual
                    or self.last_residual < residual <= 0.8**2 * self.first_residual
                    or self.since_restart >= 0.36 * self.steps_taken
                )
            )
            self.last_residual, outer = residual, self.coupling.value_at(self._x)[0]
            value = self.rest + (outer if outer < math.inf else self.coupling.value(self.image))
            log.add(value, self.length, restart, self.problem.objective)
            if too_long:
                self._anchor_here()
            elif restart:
                self._restart()
            else:
                _blend(self.state, self.stepped, self.anchor, self.relaxation, 1 / (self.since_restart + 1))
        return True

    def jump_to(self, x: Vector, subgradient: Vector, u: Vector) -> None:
        """Go on from another method's estimates: x, with a subgradient of g there, and the duals."""
        self._x, self.subgradient, self.image = x, subgradient, self.coupling.forward(x)
        self.next_dual[:], self.next_pull[:] = u / self.coupling.row_metric, self.coupling.backward(u)
        self.coupling.smooth_part(x, self.gradient)
        self._anchor_here()
        self.advance(1, Log.empty())  # `assess` needs the image at which the duals are a subgradient

    def _step(self) -> bool:
        """Fill `stepped`, unless f proves more curved than the step allows. Returns whether it did prove so."""
        coupling, penalty, steps = self.coupling, self.problem.penalty, self.steps
        x, gradient = self.z * self.shrinkage, np.zeros(self.z.size)
        penalty.prox.scaled_prox(x[: penalty.size], 1.0, self.prox_steps)
        value = coupling.smooth_part(x, gradient)
        if self._is_too_curved(x, value, gradient):
            return True
        self.rest = value + penalty.value(x)
        self._x, self.gradient, self.subgradient = x, gradient, (self.z - x) / steps
        descended = x - steps * gradient
        shifted = coupling.forward(descended - steps * (self.subgradient + self.pull)) + self.dual / self.dual_length
        self.image = shifted.copy()
        coupling.shrink(self.image, 1 / self.dual_length)
        np.multiply(shifted - self.image, self.dual_length, out=self.next_dual)
        self.next_pull[:] = coupling.backward(coupling.row_metric * self.next_dual)
        np.subtract(descended, steps * self.next_pull, out=self.next_z)
        return False

    def _is_too_curved(self, x: Vector, value: float, gradient: Vector) -> bool:
        """Whether the move to x shows the Lipschitz constant of f to be too low. If so, raise it."""
        change = _squared_distance(gradient, self.gradient, self.scales)
        if change == 0 and value < math.inf:
            return False
        moved = _squared_distance(x, self._x, self.metric)
        if not value + change < math.inf:
            self.lipschitz = 4 / self.length
            return True
        if change <= max((1.05 * self.lipschitz) ** 2, (0.01 / self.length) ** 2) * moved:
            return False
        if moved <= 1e-22 * dot(x, self.metric * x) or change < 1e-22 * dot(gradient, self.scales * gradient):
            return False  # rounding
        self.lipschitz = min(1.2 * math.sqrt(change / moved), 4 / self.length)
        return True

    def _residual(self) -> float:
        """The squared length of the step, in the norm in which steps never grow."""
        primal = _squared_distance(self.next_z, self.z, self.metric) / self.length
        dual = _squared_distance(self.next_dual, self.dual, self.coupling.row_metric) / self.dual_length
        return primal + dual - self.length * _squared_distance(self.next_pull, self.pull, self.scales)

    def _restart(self) -> None:
        primal = _squared_distance(self._x, self.anchor_x, self.metric)
        dual = _squared_distance(self.next_dual, self.anchor[2 * self.z.size :], self.coupling.row_metric)
        # A side that stands still is waiting for the other, which then needs the longer step.
        wanted = math.sqrt((primal + 1e-300) / (dual + 1e-300) / self.squared_norm)
        if primal + dual > 0:
            self.balance = self.length * min(max(math.sqrt(wanted / self.length), 0.1), 10.0)
        if self.lipschitz and self.since_restart > 4 * _POWER_STEPS:
            self.lipschitz = self._local_lipschitz()
        self.restarts += 1
        self._anchor_here()

    def _anchor_here(self) -> None:
        """Set the step lengths, and start afresh from the last step's estimates."""
        penalty = self.problem.penalty
        self.length = min(self.balance, 1 / self.lipschitz if self.lipschitz else math.inf)
        self.dual_length = 1 / (self.length * self.squared_norm)
        self.relaxation = 2 - 0.5 * self.length * self.lipschitz
        self.steps = self.length * self.scales
        self.shrinkage = 1 / (1 + penalty.ridge * self.steps * (np.arange(self.z.size) < penalty.size))
        self.prox_steps = self.steps * self.shrinkage
        self.state[:] = self.stepped
        self.z[:] = self._x + self.steps * self.subgradient
        self.anchor[:], self.anchor_x, self.since_restart = self.state, self._x, 0

    def _local_lipschitz(self) -> float:
        """The largest curvature of f near x, from differences of its gradient."""
        x, moved = self._x, np.zeros(self.z.size)
        reach = 1e-6 * (
            math.sqrt(dot(x, self.metric * x)) or math.sqrt(dot(self.gradient, self.scales * self.gradient)) or 1.0
        )

        def product(v: Vector) -> Vector:
            finite = math.isfinite(self.coupling.smooth_part(x + reach * v, moved))
            return (moved - self.gradient) / reach if finite else 0 * v

        return 1.05 * self._largest_eigenvalue(product)

    def _largest_eigenvalue(self, product: Callable[[Vector], Vector]) -> float:
        """In the coordinates' metric; 0 if a product vanishes or overflows."""
        last = power_step(_POWER_STEPS, product, random_direction(self.scales, self.rng), self.scales)
        return last.growth if last else 0.0
