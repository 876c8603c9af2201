"""The quadratic model of f on a working set, in either form, and its minimisation with the penalty."""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.cholesky import Cholesky
from proxframe.engine.linear import LinearModel, RowWeights
from proxframe.engine.objective import Objective
from proxframe.engine.problem import Problem
from proxframe.engine.working_set.costs import Costs
from proxframe.engine.working_set.cycle import EPOCHS, NO_TRAIL, BlockCycle, CoordinateCycle, Cycle
from proxframe.engine.working_set.extrapolation import extrapolate_round
from proxframe.engine.working_set.face import Face
from proxframe.engine.working_set.gram_form import GramForm, largest_eigenvalues, learn_secant
from proxframe.engine.working_set.residual_form import ResidualForm
from proxframe.engine.working_set.selection import WorkingSet

_GRAM_ACCURACY, _QUADRATIC_ACCURACY, _RESIDUAL_ACCURACY = 1e-3, 1e-4, 1e-2
_SLOW = 0.05
_MAX_ROUNDS = 200
# No coordinate's curvature counts as less than this share of its typical one.
_LEAST_BEND = 1e-13


class Subproblem:
    """Its vectors hold the intercepts, then the set's coordinates. `model` holds just the set's features."""

    form: Any
    cycle: Cycle

    def __init__(self, problem: Problem, chosen: WorkingSet, model: LinearModel) -> None:
        self.problem, self.chosen, self.model = problem, chosen, model
        self.outputs = outputs = chosen.outputs
        self.lead = lead = outputs * model.intercept
        self.positions, self.output_of = chosen.layout[1], chosen.coordinates % outputs
        own = self.positions * outputs + self.output_of
        # Where its entries are in a vector of the whole problem, and in one of `model`.
        self.places = np.concatenate([np.arange(lead) + problem.penalty.size, chosen.coordinates])
        self.model_places = np.concatenate([np.arange(model.size - lead, model.size), own])
        self.least_bends = _LEAST_BEND * problem.curvatures[self.places]
        self.built = False
        self._mixing: tuple[Cholesky, Vector] | None = None

    def _make_cycle(self, lead: int) -> Cycle:
        penalty, chosen = self.problem.penalty, self.chosen
        values, origin, bends, spare = np.empty((4, lead + chosen.coordinates.size))
        fields: dict[str, Any] = {"form": self.form, "prox": penalty.prox, "ridge": penalty.ridge, "lead": lead}
        fields |= {"units": chosen.units, "values": values, "origin": origin, "bends": bends, "trail": NO_TRAIL}
        if chosen.starts is None:
            return CoordinateCycle(landings=spare, **fields)
        return BlockCycle(starts=chosen.starts, buffer=spare, **fields)

    def retarget(self, problem: Problem) -> None:
        """Go on under another strength of the same penalty."""
        self.problem, self.cycle.prox = problem, problem.penalty.prox

    def renew(self, objective: Objective, slot: int, floor: float) -> None:
        """Bring the model's Hessian up to date with the point in `slot`."""
        if not (self.built and self.model.loss.quadratic):
            objective.fix_curvature(slot)
            self._build(floor)
            self.built = True

    def _build(self, floor: float) -> None:
        raise NotImplementedError

    def accuracy(self, covered: bool) -> float:
        """By what factor to cut the model's stationarity, given whether the set holds all that it should."""
        return _RESIDUAL_ACCURACY

    def observe(self, move: Vector, change: Vector, decrease: float, length: float) -> None:
        """Hear of a step: its change of gradient, its decrease of F and its share of the proposal."""

    def stationarity(self, values: Vector, slopes: Vector) -> float:
        """`Penalty.step`'s measure, on the set alone."""
        x, gradient, stepped = np.zeros((3, self.problem.null.size))
        x[self.places], gradient[self.places] = values, slopes
        return self.problem.penalty.step(x, gradient, 1.0, stepped)

    def minimise(self, values: Vector, slopes: Vector, target: float) -> Vector:
        """The minimiser of the model at `values`, to where an epoch gains less than `target`."""
        raise NotImplementedError

    def penalty(self, values: Vector) -> float:
        """The part of g that the set carries."""
        return self.cycle.penalty(values[self.lead - self.cycle.lead :])

    def _set_bends(self, diagonal: Vector) -> None:
        cycle = self.cycle
        np.maximum(diagonal, self.least_bends[self.lead - cycle.lead :], out=cycle.bends)
        if self.chosen.starts is not None:
            own = cycle.bends[cycle.lead :]
            own[:] = np.repeat(self._block_bends(own, self.chosen.starts), np.diff(self.chosen.starts))
        if cycle.ridge:
            cycle.bends[cycle.lead :] += cycle.ridge

    def _block_bends(self, diagonal: Vector, starts: Indices) -> Vector:
        """A bound on the largest eigenvalue of each block: the largest trace within one output."""
        block = np.repeat(np.arange(starts.size - 1), np.diff(starts))
        traces = np.bincount(block * self.outputs + self.output_of, diagonal, (starts.size - 1) * self.outputs)
        return traces.reshape(-1, self.outputs).max(axis=1)

    def _descend(self, values: Vector, target: float) -> Vector:
        cycle = self.cycle
        cycle.values[:] = cycle.origin[:] = values
        for _ in range(_MAX_ROUNDS):
            first = cycle.round(target)
            if not first > target:
                break
            if cycle.epochs == EPOCHS:
                self._accelerate(first, target)
        return cycle.values.copy()

    def _accelerate(self, first: float, target: float) -> None:
        cycle = self.cycle
        if cycle.trail.size and self._mixing:
            if cycle.last_decrease > target:
                extrapolate_round(cycle, *self._mixing)
        else:
            cycle.trail = np.empty((EPOCHS, cycle.values.size + self.form.state.size))
            self._mixing = Cholesky.with_room(EPOCHS), np.empty(EPOCHS)


class GramSubproblem(Subproblem):
    """Under a quadratic loss the outputs share one Gram matrix. Otherwise it spans all the coordinates.

    With `costs`, it samples rows, makes secant updates and solves faces exactly, where they say that it pays.
    """

    def __init__(self, problem: Problem, chosen: WorkingSet, model: LinearModel, costs: Costs | None) -> None:
        super().__init__(problem, chosen, model)
        lead, count = int(model.intercept), self.places.size
        self.feature_rows = np.concatenate([np.zeros(self.lead, np.int64), self.positions + lead])
        self.every_output = np.concatenate([np.arange(self.lead), self.output_of])
        self.shared = model.loss.quadratic or self.outputs == 1
        size = model.shape[0] + lead if self.shared else count
        rows = self.feature_rows if self.shared else np.arange(count)
        bases = self.every_output * (size * self.shared)
        self.slots = bases + rows
        state = np.zeros(size * (self.outputs if self.shared else 1))
        self.form = GramForm(gram=NO_TRAIL, size=size, rows=rows, bases=bases, state=state, slopes=np.empty(count))
        self.cycle = self._make_cycle(self.lead)
        self.costs, self.rows_sampled = costs, costs.rows_sampled if costs else 0.0
        self.exact = costs is not None and chosen.starts is None and problem.penalty.prox.convex
        self.age, self.last_decrease = 0, math.inf
        self.secant: tuple[Vector, Vector] | None = None  # for the next renewal, if that is to be an update
        self.face: Face | None = None
        self._spent = 0

    def renew(self, objective: Objective, slot: int, floor: float) -> None:
        if self.secant is None:
            self.age = 0
            super().renew(objective, slot, floor)
        else:
            learn_secant(self.form.gram, *self.secant, np.empty(self.form.size))
            self._changed()

    def accuracy(self, covered: bool) -> float:
        return (
            1e-12
            if covered and self.model.loss.quadratic
            else _QUADRATIC_ACCURACY
            if self.model.loss.quadratic
            else _GRAM_ACCURACY
        )

    def observe(self, move: Vector, change: Vector, decrease: float, length: float) -> None:
        if self.costs is None or self.model.loss.quadratic:
            return
        slow, self.last_decrease = decrease > _SLOW * self.last_decrease, decrease
        if length < 1 and self.age == 0:
            self.rows_sampled *= 4  # even a fresh matrix misjudged the step
        self.age += 1
        patience = self.costs.steps_per_gram * (1 if slow else 3) + 3 * (not self.model.loss.diagonal_hessian)
        self.secant = (move, change) if self.age < patience and length > 0.3 else None

    def _build(self, floor: float) -> None:
        form, size, weights = self.form, self.form.size, RowWeights(floor, self.rows_sampled)
        if not form.gram.size:
            form.gram = np.empty((size, size))
        if self.shared:
            self.model.gram(weights, 0, form.gram)
        else:
            form.gram[:] = 0.0
            gram = np.empty((self.model.size // self.outputs,) * 2)
            for output in range(self.outputs):
                own = (self.every_output == output).nonzero()[0]
                self.model.gram(weights, output, gram)
                form.gram[np.ix_(own, own)] = gram[np.ix_(self.feature_rows[own], self.feature_rows[own])]
        self._changed()

    def inherit(self, previous: "GramSubproblem", features: Indices | None) -> None:
        """Reuse the matrix of a quadratic loss. The set begins with these `features` of the last, or all of them."""
        form, old, kept = self.form, previous.form.gram, None
        if features is not None:
            lead, known = int(self.model.intercept), previous.chosen.layout[0]
            order = known.argsort()
            kept = np.concatenate([np.arange(lead), lead + order[known.searchsorted(features, sorter=order)]])
        first = previous.form.size if kept is None else kept.size
        if kept is None and form.size <= len(old):
            form.gram = old
        else:
            form.gram = np.empty((form.size + form.size // 2,) * 2)
            form.gram[:first, :first] = old[:first, :first] if kept is None else old[kept][:, kept]
        if first < form.size:
            self.model.gram(RowWeights(), 0, form.gram, first)
        self.built = True
        self._changed()
        if kept is None and previous.face and previous.face.order.size >= self.places.size:
            self.face = previous.face

    def _changed(self) -> None:
        self._set_bends(self.form.gram.diagonal()[self.form.rows])
        if self.face:
            self.face.forget()

    def _block_bends(self, diagonal: Vector, starts: Indices) -> Vector:
        bends = np.empty(starts.size - 1)
        largest_eigenvalues(self.form, starts + self.lead, bends, np.empty((2, int(np.diff(starts).max()))))
        return np.maximum(bends, np.maximum.reduceat(diagonal, starts[:-1]))

    def minimise(self, values: Vector, slopes: Vector, target: float) -> Vector:
        self.form.slopes[:] = self.form.state[self.slots] = slopes
        self._spent = self.cycle.updates
        return self._descend(values, target)

    def _accelerate(self, first: float, target: float) -> None:
        cycle = self.cycle
        if self.exact and cycle.last_decrease > target:
            free = np.count_nonzero(cycle.values)
            known = min(self.face.factor.size, free) if self.face else 0
            # Costs in coordinate updates. At its present rate, descent needs this many more.
            rate = min(cycle.last_decrease / first, 0.99)
            needed = free * (EPOCHS - 1) * math.log(target / cycle.last_decrease) / math.log(rate)
            cost = (6 * free**2 + 0.04 * (free**3 - known**3)) / self.form.size
            if cost < needed + cycle.updates - self._spent:
                self.face = self.face or Face.with_room(self.places.size + self.places.size // 2)
                self.face.solve(cycle, 20 + free // 10)
                self._spent = cycle.updates
                return
        if not self.exact or self.places.size > 200:
            super()._accelerate(first, target)


class ResidualSubproblem(Subproblem):
    """The intercepts are eliminated, so the cycle has none."""

    def __init__(self, problem: Problem, chosen: WorkingSet, model: LinearModel) -> None:
        super().__init__(problem, chosen, model)
        height, count = model.sample.matrix.n_rows, chosen.coordinates.size
        self.form = ResidualForm(
            columns=model.columns(),
            weights=NO_TRAIL,
            rows=self.positions,
            outputs=self.output_of,
            gains=model.gain[self.positions],
            means=np.empty(count),
            totals=np.full(self.outputs, math.inf),
            state=np.empty(self.outputs * (height + 1)),
            slopes=np.empty(count),
        )
        self.cycle = self._make_cycle(0)
        self._accelerate(0.0, 0.0)

    def _build(self, floor: float) -> None:
        form = self.form
        form.weights = self.model.row_curvatures(floor)
        form.uniform = self.model.loss.quadratic and form.weights.min() == form.weights.max()
        if self.lead:
            form.totals[:] = np.maximum(form.weights.sum(axis=1), self.least_bends[: self.lead])
        form.measure(diagonal := np.empty(form.means.size))
        self._set_bends(diagonal)

    def minimise(self, values: Vector, slopes: Vector, target: float) -> Vector:
        form, lead = self.form, self.lead
        form.state.fill(0.0)
        if not lead:
            form.slopes[:] = slopes
            return self._descend(values, target)
        coupling = (form.means - self.model.centre[self.positions]) * form.gains
        form.slopes[:] = slopes[lead:] - coupling * slopes[self.output_of]
        own = self._descend(values[lead:], target)
        pulled = np.bincount(self.output_of, coupling * (own - values[lead:]), lead)
        return np.concatenate([values[:lead] - slopes[:lead] / form.totals - pulled, own])
