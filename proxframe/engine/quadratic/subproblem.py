"""The quadratic model of f on a working set, and its minimisation with the penalty."""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.objective import Objective
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.cycle import BlockCycle, CoordinateCycle, Cycle, for_cycle
from proxframe.engine.quadratic.extrapolation import Extrapolation
from proxframe.engine.quadratic.selection import WorkingSet
from proxframe.fusion import lazy

_MAX_ROUNDS = 300
_EPOCHS_PER_SOLVE = 6
# No coordinate's curvature counts as less than this share of its typical one.
_LEAST_BEND = 1e-13


class Subproblem:
    """Its vectors hold the intercepts, then the set's coordinates."""

    form: Any
    cycle: Cycle
    extrapolates = True
    work = 0.0  # nanoseconds spent cycling, roughly, since it was last asked

    def __init__(self, problem: Problem, chosen: WorkingSet) -> None:
        self.problem, self.chosen, self.model = problem, chosen, problem.model
        self.quadratic, self.outputs = self.model.loss.quadratic, chosen.outputs
        self.lead = chosen.outputs * self.model.intercept
        # Where its entries are in a vector of the whole problem.
        self.places = self._with_intercepts(chosen.coordinates, problem.penalty.size)
        self.least_bends = _LEAST_BEND * problem.curvatures[self.places]
        self.built = False
        self.epochs = 0.0  # that the hardest model so far took, or would have taken without exact solves

    def _with_intercepts(self, places: Indices, first: int) -> Indices:
        return np.concatenate([np.arange(first, first + self.lead), places]) if self.lead else places

    @lazy
    def part(self) -> Any:
        """The model on the set's features alone."""
        return self.model if self.chosen.features is None else self.model.restricted(self.chosen.features)

    @lazy
    def part_places(self) -> Indices:
        """Where its entries are in a vector of `part`."""
        chosen = self.chosen
        return self._with_intercepts(chosen.positions * self.outputs + chosen.output_of, self.part.size - self.lead)

    def _make_cycle(self, lead: int) -> Cycle:
        penalty, chosen = self.problem.penalty, self.chosen
        vectors = np.empty((4, lead + chosen.coordinates.size))
        order = np.arange(vectors.shape[1] if chosen.starts is None else chosen.starts.size - 1)
        fields: dict[str, Any] = {
            "form": self.form,
            "prox": for_cycle(penalty.prox),
            "ridge": penalty.ridge,
            "lead": lead,
        }
        fields.update(units=chosen.units, values=vectors[0], origin=vectors[1], bends=vectors[2], order=order)
        if chosen.starts is None:
            return CoordinateCycle(landings=vectors[3], **fields)
        return BlockCycle(starts=chosen.starts, buffer=vectors[3], **fields)

    def retarget(self, problem: Problem) -> None:
        """Go on under another strength of the same penalty."""
        self.problem, self.cycle.prox = problem, for_cycle(problem.penalty.prox)

    def renew(self, objective: Objective, slot: int, floor: float) -> None:
        """Bring the Hessian up to date with the point in `slot`. No second derivative counts as below `floor`."""
        if not (self.built and self.quadratic):
            objective.fix_curvature(slot)
            self._build(floor)
            self.built = True

    def _build(self, floor: float) -> None:
        raise NotImplementedError

    def accuracy(self, covered: bool) -> float:
        """How far to solve the model, given whether the set holds all that it should."""
        raise NotImplementedError

    def observe(self, move: Vector, change: Vector, decrease: float, length: float) -> None:
        """Hear of a step: its change of gradient, its decrease of F and its share of the proposal."""

    def minimise(self, values: Vector, slopes: Vector, accuracy: float, enough: float) -> Vector:
        """The minimiser of the model at `values`, to where an epoch gains `accuracy` times the first's, or `enough`."""
        raise NotImplementedError

    def penalty(self, values: Vector) -> float:
        """The part of g that the set carries."""
        return self.cycle.penalty(values[self.lead - self.cycle.lead :])

    def stationarity(self, values: Vector, slopes: Vector) -> float:
        """What a step of each unit on its own would gain, summed."""
        skipped = self.lead - self.cycle.lead
        return self.cycle.stationarity(values[skipped:], slopes[skipped:])

    def _set_bends(self, diagonal: Vector) -> None:
        cycle, starts = self.cycle, self.chosen.starts
        np.maximum(diagonal, self.least_bends[self.lead - cycle.lead :], out=cycle.bends)
        if starts is not None:
            own = cycle.bends[cycle.lead :]
            own[:] = self._block_bends(own, starts).repeat(starts[1:] - starts[:-1])
        if cycle.ridge:
            cycle.bends[cycle.lead :] += cycle.ridge

    def _block_bends(self, diagonal: Vector, starts: Indices) -> Vector:
        """About the largest eigenvalue of each block's Hessian, and more than half of it."""
        raise NotImplementedError

    def _descend(self, values: Vector, accuracy: float, enough: float) -> Vector:
        """One plain round, which is all that an easy model needs, and then extrapolated ones."""
        cycle = self.cycle
        cycle.values[:] = cycle.origin[:] = values
        cycle.target, cycle.epochs, plain, solves = enough, 0, True, 0
        updates = cycle.updates
        for _ in range(_MAX_ROUNDS):
            first = cycle.round(accuracy) if plain else self._extrapolation.round(cycle)
            target, accuracy = cycle.target, 0.0
            if not first > target:
                break
            if not target < cycle.last_decrease < math.inf:
                continue
            if self._solve_outright(first, target):
                plain, solves = True, solves + 1
            elif plain and self.extrapolates:
                plain, self._extrapolation.rho = False, 0.0
        self.epochs = max(self.epochs, cycle.epochs + _EPOCHS_PER_SOLVE * solves)
        self.work += (cycle.updates - updates) * self._update_cost()
        return cycle.values.copy()

    def _update_cost(self) -> float:
        return 15 + 0.15 * self.form.state.size / self.outputs

    def _solve_outright(self, first: float, target: float) -> bool:
        """After a round that began by gaining `first` and is still above `target`. Returns whether it tried."""
        return False

    @lazy
    def _extrapolation(self) -> Extrapolation:
        return Extrapolation(values=np.zeros(self.cycle.values.size), state=np.zeros(self.form.state.size))
