"""The proximal method of multipliers, for a linear model with a separable g.

The loss and g are replaced by their Moreau envelopes around the dual estimates. Newton's method minimises that
smooth function, and its slopes are the next estimates. As the envelopes tighten, only the rows at a kink of the
loss have curvature, so the systems shrink. On a piecewise linear problem the method ends at the exact solution.
"""

import math
from typing import Any, cast

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import SeparableProx
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.objective import PROBED
from proxframe.engine.parts import Run
from proxframe.engine.problem import Problem
from proxframe.engine.saddle.couplings import DataCoupling, Iterate
from proxframe.engine.saddle.dust import without_dust
from proxframe.engine.saddle.last_digits import rounded_together
from proxframe.engine.saddle.moving_columns import MovingColumns
from proxframe.engine.saddle.round_function import Envelopes
from proxframe.maths import dot
from proxframe.matrix.normal_equations import NormalEquations, product_cost

_NEWTON_STEPS = 8  # in one iteration
_MANY = 0.1  # a round that lacked this share of its columns is followed by another as loose
_DEAR_FACTOR, _DEAR_STEP = 300, 50  # products: with the rows and columns in play, and with them all
# A round ends unsolved after this many Newton steps. Under a weak penalty each was stopped by the next kink, so the
# envelopes of later rounds are softer.
_LONGEST_ROUND, _SOFTER = 80, 200.0
_TETHER = 0.01  # the first pull towards the last round's x, relative to the loss's curvature
_INEXACTNESS = 0.01  # a round may end once its Newton decrement is this share of its progress
_TIGHTEST = 1e11  # beyond this, rounding in the scores swamps the envelopes' slopes
_SETTLED = 1e6  # before this, the tether may be what holds x still
_FREEST = 1e14  # the tether goes on slackening until this tightness
_SOFTEST = 1e8  # by which settled envelopes are eased, before they start again from the tightest
_FAINT, _FAINTEST = 1e-2, 1e-12  # the duals' size, over its largest so far


class Multipliers(Run):
    """An iteration is a few Newton steps, which end with new dual estimates once the round's function is solved."""

    patience = 150
    easing = softening = 1.0
    largest_duals = 0.0

    def __init__(self, problem: Problem, x: Vector) -> None:
        self.problem, self.coupling = problem, DataCoupling(problem)
        self.columns = MovingColumns(problem, self.coupling.duals)
        model, penalty, n = problem.model, problem.penalty, problem.model.sample.matrix.n_rows
        self.envelopes = self._make_envelopes(
            loss=model.loss,
            labels=model.sample.labels,
            ridge=penalty.ridge,
            size=penalty.size,
            metric=self.coupling.column_spreads(),
            anchor=x.copy(),
            row_duals=np.zeros(n),
            x=x.copy(),
            scores=self.coupling.forward(x),
            move=np.zeros(x.size),
            score_move=np.zeros(n),
        )
        self.weights, self.ridges = model.sample.labels.weights, penalty.ridge * (np.arange(x.size) < penalty.size)
        self.points, self.slopes, self.bends = np.zeros((3, x.size))
        self.row_points, self.row_slopes, self.row_bends = np.zeros((3, n))
        self.natural, self.tightness, self.steps_in_round = self.coupling.natural_curvature(), 1.0, 0
        self.iterating, self.rounds = True, 0
        self._x = x.copy()
        self._tighten(1.0)
        self.latest = Iterate(self._x, np.zeros(x.size), self.row_points, np.zeros(n))
        if self.columns.ranking:
            self._choose_columns()
            self._expand()

    def _make_envelopes(self, **fields: Any) -> Any:
        prox = cast(SeparableProx, self.problem.penalty.prox)
        return Envelopes(prox=prox, duals=np.zeros(fields["x"].size), **fields)

    @property
    def x(self) -> Vector:
        return self._x

    def advance(self, iterations: int, log: Log) -> bool:
        problem = self.problem
        for _ in range(iterations):
            length, solved = self._descend()
            self._x = np.append(self.points[: self.envelopes.size], self.envelopes.x[self.envelopes.size :])
            if solved:
                self._next_round()
            value = self.coupling.value_at(self._x)[0] + problem.penalty.value(self._x)
            log.add(value, length, solved, problem.objective)
        return True

    def assess(self, certifier: Certifier) -> Assessment:
        settled = self.tightness >= _SETTLED
        found = self.coupling.assess(certifier, self.latest._replace(x=self._x), settled)
        if found.precise and settled and found.certificate > 0.1 * certifier.tol:
            rows, free = np.flatnonzero(self.row_bends > 0), np.flatnonzero(self.bends[: self.envelopes.size] == 0)
            x = rounded_together(certifier.rounding, self._x, free, rows, self.row_points[rows])
            if certifier.rounding.precise_value(x, PROBED) + self.problem.penalty.value(x) < found.objective:
                self._x = x
                return self.coupling.assess(certifier, self.latest._replace(x=x), settled)
        if found.certificate <= certifier.tol:
            self._x, found = without_dust(certifier, self._x, found, self.envelopes.metric * self.natural)
        return found

    def is_dear(self) -> bool:
        """Whether so many rows and columns are in play that one Newton step costs dozens of passes."""
        if self.rounds <= 1 or (system := self.system).budget <= _DEAR_FACTOR:
            return False
        return system.spent * product_cost(system.block) > _DEAR_STEP * product_cost(self.problem.model.sample.matrix)

    def _tighten(self, factor: float) -> None:
        if self.tightness == _FREEST:  # x has settled, and softer envelopes give its duals with less rounding
            self.easing = 10 * self.easing if self.easing < _SOFTEST else 1.0
        envelopes, self.tightness = self.envelopes, min(self.tightness * factor, _FREEST)
        # On collinear columns, x can be far larger than the scores, and so can its rounding.
        extent = self.natural * dot(envelopes.x, envelopes.metric * envelopes.x)
        excess = math.sqrt(extent / abs(self.problem.null_value)) if extent > abs(self.problem.null_value) > 0 else 1.0
        # Under a vanishing penalty the duals may vanish too, and that rounding must stay below them.
        duals = dot(self.weights, np.abs(envelopes.row_duals))
        self.largest_duals = max(self.largest_duals, duals)
        share = min(1.0, _FAINTEST + (duals + 1e-300) / (_FAINT * self.largest_duals + 1e-300))
        envelopes.stiffness = self.natural * min(
            self.softening * self.tightness, share * max(_TIGHTEST / excess / self.easing, 1.0)
        )
        envelopes.tether = _TETHER * share * self.natural / self.tightness**1.5
        self._expand()

    def _expand(self) -> None:
        """The envelopes' slopes and curvatures at the current point."""
        envelopes = self.envelopes
        envelopes.expand_rows(self.row_points, self.row_slopes, self.row_bends)
        self._expand_penalty()
        self.residual = self.coupling.backward(self.weights * self.row_slopes) + self.slopes + self.ridges * envelopes.x

    def _expand_penalty(self) -> None:
        self.envelopes.expand_coordinates(self.points, self.slopes, self.bends)

    def _system(self) -> NormalEquations:
        envelopes = self.envelopes
        self.curved = np.flatnonzero(self.row_bends > 0)
        extra = self.bends + self.ridges + envelopes.tether * envelopes.metric
        return NormalEquations(
            *self._weighted_rows(), extra[self.columns.places], self.problem.model.team, self.iterating
        )

    def _weighted_rows(self) -> tuple[Any, Vector]:
        return self.columns.design.rows(self.curved), self.row_bends[self.curved]

    def _search(self, first_slope: float) -> float:
        return self.envelopes.search(first_slope)

    def _penalty_progress(self) -> float:
        change = self.slopes - self.envelopes.duals
        return dot(change, change / self.envelopes.metric) / self.envelopes.stiffness

    def _renew_penalty(self) -> None:
        self.envelopes.duals[:] = self.slopes

    def _penalty_bend(self, move: Vector) -> Vector:
        """The Hessian of g's envelope times `move`."""
        return self.bends * move

    def _descend(self) -> tuple[float, bool]:
        """Returns the last step's length, and whether the round's function is solved well enough."""
        envelopes, columns, length = self.envelopes, self.columns, 0.0
        for _ in range(_NEWTON_STEPS):
            self.system = system = self._system()
            displacement = envelopes.x - envelopes.anchor
            gradient = self.residual + envelopes.tether * envelopes.metric * displacement
            envelopes.move[:] = -columns.spread(columns.design.centred(self._solve(gradient, 1e-3)))
            self.iterating &= system.factor is None or system.budget < 30
            decrement = -dot(gradient, envelopes.move)
            # After a short step the rows at a kink are still changing, and the decrement says little.
            if not decrement > _INEXACTNESS * (1.0 if length > 0.9 else 1e-4) * self._progress(displacement):
                return length, True
            envelopes.score_move[:] = self.coupling.linear(envelopes.move)
            length = self._search(-decrement)
            before = envelopes.x.copy()
            envelopes.x[:] += length * envelopes.move
            envelopes.scores[:] += length * envelopes.score_move
            self._expand()
            self.steps_in_round += 1
            moved = envelopes.x - before
            if dot(moved, envelopes.metric * moved) <= 1e-30 * dot(before, envelopes.metric * before):
                return length, True
        return length, self.steps_in_round >= _LONGEST_ROUND

    def _solve(self, gradient: Vector, accuracy: float) -> Vector:
        """With the last system, on the columns of its design."""
        return self.system.solve(self.columns.design.uncentred(gradient[self.columns.places]), accuracy)

    def _progress(self, displacement: Vector) -> float:
        """The squared distance that this round has moved the primal and dual estimates."""
        envelopes = self.envelopes
        rows = self.row_slopes - envelopes.row_duals
        duals = dot(rows, self.weights * rows) / envelopes.stiffness + self._penalty_progress()
        return duals + envelopes.tether * dot(displacement, envelopes.metric * displacement)

    def _next_round(self) -> None:
        envelopes = self.envelopes
        self.latest = self._polished()
        envelopes.row_duals[:], envelopes.anchor[:] = self.row_slopes, envelopes.x
        self._renew_penalty()
        self.rounds += 1
        missing = self._choose_columns()
        envelopes.scores[:] = self.coupling.forward(envelopes.x)
        if self.steps_in_round >= _LONGEST_ROUND:
            self.softening = max(self.softening / _SOFTER, 1e-12)
        self._tighten(1.0 if missing > _MANY else 5.0 if self.steps_in_round <= 10 else 2.0)
        self.steps_in_round = 0

    def _choose_columns(self) -> float:
        """Returns the share that was missing. Newcomers start from the subgradient that best meets their gradient."""
        columns, envelopes, penalty, x = self.columns, self.envelopes, self.problem.penalty, self._x
        if not columns.ranking:
            return 0.0
        gradient, stepped = self.residual - self.slopes - self.ridges * envelopes.x, np.empty(x.size)
        penalty.step(x, gradient, 1.0, stepped)
        outside = columns.left_out if self.rounds else slice(penalty.size)
        slopes = (x - stepped) / penalty.scales - gradient - self.ridges * x
        envelopes.duals[outside] = slopes[outside]
        self.latest.slopes[columns.left_out] = slopes[columns.left_out]
        missing = columns.choose(x, gradient, stepped)
        for vector in (envelopes.duals, envelopes.x, envelopes.anchor):
            vector[columns.left_out] = 0.0
        return missing

    def _polished(self) -> Iterate:
        """The dual estimates after Newton steps that remove what is left of X'u + slopes, down to rounding."""
        u, slopes, residual = (
            self.weights * self.row_slopes,
            self.slopes + self.ridges * self.envelopes.x,
            self.residual,
        )
        for _ in range(2 if self.rounds > 1 else 0):
            move = self._solve(residual, 1e-4)
            u[self.curved] -= self.system.weighted_image(move)[: self.curved.size]
            move = self.columns.spread(move)
            slopes -= self._penalty_bend(move) + self.ridges * move
            residual = self.coupling.backward(u) + slopes
        return Iterate(self._x, slopes, self.row_points.copy(), u)
