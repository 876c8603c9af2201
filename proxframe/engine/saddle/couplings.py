"""The term h(Kx) that a primal-dual method splits off: a loss of the scores, or a user's composite term."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.contracts import Labels, Loss, Prox
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.certificates.tangent import reach
from proxframe.engine.certificates.yardstick import FINEST
from proxframe.engine.objective import AHEAD, DERIVATIVES, NOTHING
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.preconditioner import gram_preconditioner
from proxframe.engine.saddle.dual_point import DualPoints
from proxframe.fusion import kernel
from proxframe.maths import dot


class Iterate(NamedTuple):
    """A primal and dual estimate, which is optimal if K x = image and K'u + slopes = 0."""

    x: Vector
    slopes: Vector  # a subgradient, at x, of everything but h
    image: Vector
    u: Vector  # a subgradient of h at `image`


class Coupling:
    """K, which may be affine, and h."""

    problem: Problem
    row_metric: Vector  # each row's share of the dual step

    def forward(self, x: Vector) -> Vector:
        raise NotImplementedError

    def linear(self, x: Vector) -> Vector:
        """`forward`, without a constant term."""
        return self.forward(x)

    def backward(self, u: Vector) -> Vector:
        raise NotImplementedError

    def shrink(self, image: Vector, step: float) -> None:
        """The prox of h, in place, with step / row_metric for each row."""
        raise NotImplementedError

    def value(self, image: Vector) -> float:
        raise NotImplementedError

    def value_at(self, x: Vector) -> tuple[float, Vector]:
        """h(Kx) and Kx."""
        image = self.forward(x)
        return self.value(image), image

    def smooth_part(self, x: Vector, gradient: Vector) -> float:
        """f(x), writing its gradient. There is none by default, and the gradient stays zero."""
        return 0.0

    def leading_far(self, residual: Vector) -> Vector:
        """The entries of K'u + slopes, for the last u, that may lead along a direction which K hardly sees.

        It is asked only of a linear model.
        """
        raise NotImplementedError

    def natural_curvature(self) -> float:
        """A first guess at the dual step: the size of u over the size of Kx, in the rows' metric."""
        return 1.0

    def assess(self, certifier: Certifier, at: Iterate, settled: bool) -> Assessment:
        """Without a gap: what the optimality conditions leave open, if the optimum is no further off than 0 is.

        Near x = 0 that says little, so it counts only once the run is `settled`.
        """
        problem, scales = self.problem, self.problem.penalty.scales
        (value, image), tangent_value = self.value_at(at.x), self.value(at.image)
        rest, miss = self.smooth_part(at.x, np.empty(at.x.size)) + problem.penalty.value(at.x), image - at.image
        if value < math.inf:
            objective, slack, outside = rest + value, abs(value - tangent_value - dot(at.u, miss)), 0.0
        else:  # h is a constraint, which Kx meets only in the limit
            objective, slack = rest + tangent_value, dot(np.abs(at.u), np.abs(miss))
            size = np.abs(at.image).max() + 1e-3 * np.abs(self.linear(at.x * np.cos(np.arange(at.x.size) ** 2))).max()
            outside = np.abs(miss).max() / (size + 1e-300)
        residual = self.backward(at.u) + at.slopes
        steep, extent = dot(residual, scales * residual), dot(at.x, at.x / scales)
        scale, tangled = certifier.scale(objective), problem.model is not None and not problem.penalty.separable
        if tangled and math.sqrt(steep * extent) < certifier.tol * scale:
            # Collinear columns can put the optimum as far off as a weak penalty allows.
            farthest = reach(problem, at.x, scale)
            if farthest > 1e12 * extent:
                real = self.leading_far(residual)
                slack += math.sqrt(dot(real, scales * real) * min(farthest, 1e22 * extent))
            extent = max(extent, min(farthest, 1e12 * extent))
        estimate = (slack + math.sqrt(steep * extent) + steep) / scale + outside
        trusted = settled and estimate < math.inf
        return Assessment(objective, max(estimate, FINEST) if trusted else math.inf, "stationarity")


class Composite(Coupling):
    """h(Kx) beside the problem's own f. `operator` needs only `@` and `.T`; `outer` is h, bound to its rows."""

    def __init__(self, problem: Problem, outer: Prox, operator: Any, rng: np.random.Generator) -> None:
        self.problem, self.outer, self.operator, self.adjoint = problem, outer, operator, operator.T
        roots = np.sqrt(problem.penalty.scales)
        # Probing measures the rows of an operator too. Those within a factor of a few count as equal.
        probes = (self.forward(roots * rng.normal(size=roots.size)) ** 2 / 24 for _ in range(24))
        squares = sum(probes, np.zeros(operator.shape[0]))
        typical = np.median(squares[squares > 0]) if squares.any() else 1.0
        unusual = (squares > 0) & ((squares > 10 * typical) | (squares < typical / 10))
        self.row_steps = outer.pool(np.where(unusual, squares, typical))
        self.row_metric = 1 / self.row_steps

    def forward(self, x: Vector) -> Vector:
        return np.array(self.operator @ x, np.float64).ravel()

    def backward(self, u: Vector) -> Vector:
        return np.array(self.adjoint @ u, np.float64).ravel()

    def shrink(self, image: Vector, step: float) -> None:
        self.outer.scaled_prox(image, step, self.row_steps)

    def value(self, image: Vector) -> float:
        return self.outer.value(image)

    def smooth_part(self, x: Vector, gradient: Vector) -> float:
        return self.problem.objective.gradient(x, 0, gradient)


@kernel
def _shrink_scores(loss: Loss, labels: Labels, scores: Table, step: float) -> None:
    for c in range(scores.shape[0]):
        line, targets = scores[c], labels.targets[c]
        for i in range(line.size):
            point = loss.prox(line[i], step, targets[i])
            line[i] = point if labels.weights[i] > 0.0 else line[i]


class DataCoupling(Coupling):
    """The loss of a linear model: K gives the scores, outputs by rows and flat."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model, self.duals = problem, problem.model, DualPoints(problem)
        self.labels, self.shape = self.model.sample.labels, self.model.slots[0].shape
        self.row_metric = np.tile(self.labels.weights, self.shape[0])
        self._tried_zero = self._kinked = False

    def forward(self, x: Vector) -> Vector:
        return self.value_at(x)[1]

    def value_at(self, x: Vector) -> tuple[float, Vector]:
        return self.problem.objective.value(x, 0), self.model.slots[0].flatten()

    def linear(self, x: Vector) -> Vector:
        # A Hessian product leaves the scores of its direction, which have no offset, in AHEAD.
        self.problem.objective.hessian_product(x, NOTHING)
        return self.model.slots[AHEAD].flatten()

    def backward(self, u: Vector) -> Vector:
        return self.duals.transposed(u.reshape(self.shape))

    def leading_far(self, residual: Vector) -> Vector:
        return residual * ~self.duals.is_rounding(residual) * self._collinear

    @functools.cached_property
    def _collinear(self) -> bool:
        size = self.problem.null.size
        self.problem.objective.fix_curvature(0, 1.0)
        inverse = gram_preconditioner(self.problem, np.arange(size), np.zeros(size))
        return inverse is not None and not inverse.exact

    def shrink(self, image: Vector, step: float) -> None:
        _shrink_scores(self.model.loss, self.labels, image.reshape(self.shape), step)

    def value(self, image: Vector) -> float:
        return self.model.loss.block_value(self.labels, image.reshape(self.shape), 0, self.shape[1])

    def column_spreads(self) -> Vector:
        """Each coordinate's mean square: the problem's curvatures, without the loss's part in them."""
        curvatures, sizes = self.problem.curvatures, self.duals.column_sizes
        known = -1 if self.model.intercept else sizes.argmax()
        return curvatures * ((sizes[known] ** 2 or 1.0) / curvatures[known])

    def natural_curvature(self) -> float:
        objective = self.problem.objective
        value = objective.gradient(self.problem.null, 0, NOTHING)
        self._kinked = not self.model.loss.smooth or self.model.is_mostly_straight(0)
        if not self._kinked:
            bend = objective.fix_curvature(0)
        else:  # that of a parabola with the same height and slope
            bend = np.abs(self.model.slots[DERIVATIVES]).sum() ** 2 / abs(value)
        return float(bend) if 0 < bend < math.inf else 1.0

    def assess(self, certifier: Certifier, at: Iterate, settled: bool) -> Assessment:
        if self.model.loss.smooth:
            if self._kinked and self.duals.has_gap:  # the slopes at x are a poor dual point until the very end
                self.duals.assess(certifier, at.x, np.clip(at.u.reshape(self.shape), *self.duals.limits), at.slopes)
            return certifier.assess(at.x)
        if not self.duals.has_gap:
            # Polishing may have pushed u beyond the loss's slopes, where it would hide a residual.
            inside = self.duals.inside(at.u.reshape(self.shape)).ravel()
            return super().assess(certifier, at._replace(u=inside), settled)
        if not self._tried_zero:  # it proves a perfect fit, near which u is all rounding
            self._tried_zero = True
            self.duals.assess(certifier, at.x, np.zeros(self.shape))
        return self.duals.assess(certifier, at.x, at.u.reshape(self.shape), at.slopes)
