"""The quadratic model of f on a working set, and its minimisation with the penalty."""

from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.cholesky import Cholesky
from proxframe.engine.objective import Objective
from proxframe.engine.problem import Problem
from proxframe.engine.working_set.cycle import EPOCHS, NO_TRAIL, BlockCycle, CoordinateCycle, Cycle, for_cycle
from proxframe.engine.working_set.extrapolation import extrapolate_round
from proxframe.engine.working_set.selection import WorkingSet
from proxframe.fusion import lazy

_MAX_ROUNDS = 200
# No coordinate's curvature counts as less than this share of its typical one.
_LEAST_BEND = 1e-13


class Subproblem:
    """Its vectors hold the intercepts, then the set's coordinates."""

    form: Any
    cycle: Cycle

    def __init__(self, problem: Problem, chosen: WorkingSet) -> None:
        self.problem, self.chosen, self.model = problem, chosen, problem.model
        self.quadratic, self.outputs = self.model.loss.quadratic, chosen.outputs
        self.lead = chosen.outputs * self.model.intercept
        # Where its entries are in a vector of the whole problem.
        self.places = self._with_intercepts(chosen.coordinates, problem.penalty.size)
        self.least_bends = _LEAST_BEND * problem.curvatures[self.places]
        self.built = False
        self._mixing: tuple[Cholesky, Vector] | None = None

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
        fields: dict[str, Any] = {
            "form": self.form,
            "prox": for_cycle(penalty.prox),
            "ridge": penalty.ridge,
            "lead": lead,
        }
        fields.update(units=chosen.units, values=vectors[0], origin=vectors[1], bends=vectors[2], trail=NO_TRAIL)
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
        cycle = self.cycle
        cycle.values[:] = cycle.origin[:] = values
        cycle.target = enough
        for _ in range(_MAX_ROUNDS):
            first, target, accuracy = cycle.round(accuracy), cycle.target, 0.0
            if not first > target:
                break
            if cycle.last_decrease > target:
                self._accelerate(first, target)
        return cycle.values.copy()

    def _accelerate(self, first: float, target: float) -> None:
        """After a round whose `first` epoch gained this much, and whose last still gained more than `target`."""
        if self._mixing:
            extrapolate_round(self.cycle, *self._mixing)
        else:
            self._keep_trail()

    def _keep_trail(self) -> None:
        self.cycle.trail = np.empty((EPOCHS, self.cycle.values.size + self.form.state.size))
        self._mixing = Cholesky.with_room(EPOCHS), np.empty(EPOCHS)
