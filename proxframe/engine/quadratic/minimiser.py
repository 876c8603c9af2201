"""Minimising a quadratic model plus the penalty: rounds of cycling, with exact solves or momentum if those are slow.

With momentum, each epoch goes in a new random order and starts from Nesterov's extrapolation of the last two. A fixed
order can be slow on correlated columns, and its errors spiral, which defeats momentum. On sparse text this takes a
fifth of the epochs that a fixed order with Anderson extrapolation does.
"""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.quadratic.cycle import Cycle
from proxframe.engine.quadratic.face import Face
from proxframe.fusion import Given, Record, kernel
from proxframe.matrix.sampling import shuffle
from proxframe.matrix.vectors import copy, extrapolate_in_place

_EPOCHS, _ROUNDS = 6, 300  # in one round, and for one model
_EPOCHS_PER_SOLVE = 6
_BRISK = 1e-3  # a round whose epochs' gains fall by this factor needs no momentum
# No coordinate's curvature counts as less than this share of its typical one.
LEAST_BEND = 1e-13
# A Hessian of seven digits is trusted down to this pivot. Below it, a model is worth only a few rounds.
_ROUGH_PIVOT, _DOUBTFUL_ROUNDS = 1e-5, 3
_ONE_RUN = np.array([0, 2**62])


class Minimiser(Record):
    cycle: Cycle
    face: Face | None
    solve_face: Any  # a link to its `solve_all`
    extrapolates: Given[bool]
    pauses: Given[bool]  # after each round, so that Python can hear Ctrl-C
    rough: Given[bool]  # the Hessian was built in single precision
    rank: Given[int]  # of the data, at most, over the outputs that are solved together
    span: Given[float]  # far more than f can fall
    typical: Vector  # the curvature of each coordinate of the whole problem
    places: Indices  # of the cycle's coordinates among those
    behind: Vector  # the cycle's values, and its form's state, one epoch back
    state_behind: Vector
    runs: Indices = _ONE_RUN  # bounds within the cycle's order, which shuffles and exact solves keep to
    most_rounds: Given[int] = _ROUNDS
    keeps_face: bool = False  # the next refresh is of a Hessian that has only gained rows
    doubtful: bool = False  # a rough Hessian is nearly singular on the free coordinates
    hardest: float = 0.0  # the most epochs that a model took, or would have taken without exact solves
    # The present minimisation:
    rounds: int = 0
    epochs: int = 0
    target: float = 0.0  # it ends once an epoch over the whole set gains less
    last_decrease: float = 0.0  # of the last epoch
    solved_at: int = 0  # the cycle's count of updates, at the last exact solve
    rho: float = -1.0  # Nesterov's sequence: negative without momentum, and 0 until there is an epoch to go back to
    objective: float = 0.0
    random: int = 1

    @kernel
    def refresh(self) -> None:
        """Call it whenever the form's Hessian has changed."""
        cycle = self.cycle
        for t in range(cycle.bends.size):
            bend, least = cycle.form.bend(t), LEAST_BEND * self.typical[self.places[t]]
            cycle.bends[t] = least if bend < least else bend
        cycle.pool_bends()
        for t in range(cycle.lead, cycle.bends.size):
            cycle.bends[t] += cycle.ridge
        if not self.keeps_face:
            _forget(self.face)
        self.keeps_face = False

    @kernel
    def minimise(self, values: Vector, slopes: Vector, accuracy: float, enough: float, out: Vector) -> bool:
        """From `values`, until an epoch gains `accuracy` times the first's, or `enough`. False if it has paused."""
        cycle = self.cycle
        if self.rounds == 0:
            copy(values, cycle.values)
            copy(values, cycle.origin)
            cycle.form.begin(slopes)
            self.target, self.epochs, self.rho, self.solved_at = enough, 0, -1.0, cycle.updates
        while self.rounds < (_DOUBTFUL_ROUNDS if self.doubtful else self.most_rounds):
            first = self._round(0.0 if self.rounds else accuracy)
            self.rounds += 1
            if not first > self.target or self._promises_too_much():
                break
            if self.target < self.last_decrease < math.inf:
                if self._solve_outright(self.face, first):
                    self.rho, self.epochs, self.solved_at = -1.0, self.epochs + _EPOCHS_PER_SOLVE, cycle.updates
                elif self.rho < 0.0 and self.extrapolates and self.last_decrease > _BRISK * first:
                    self.rho, self.objective = 0.0, math.inf
            if self.pauses:
                return False
        self.rounds, self.hardest = 0, self.epochs if self.epochs > self.hardest else self.hardest
        copy(cycle.values, out)
        return True

    def go_by_outputs(self, output_of: Indices, outputs: int) -> None:
        """Given each coordinate's."""
        self.cycle.order = order = output_of.argsort(kind="stable")
        self.runs = output_of[order].searchsorted(np.arange(outputs + 1))

    def limit_epochs(self, epochs: float) -> None:
        self.most_rounds = min(int(epochs) // _EPOCHS + 1, _ROUNDS)

    def cut_short(self) -> None:
        """Have the next call of a paused `minimise` end it."""
        self.rounds = _ROUNDS

    @kernel
    def _promises_too_much(self) -> bool:
        """A model that falls by far more than f can has no minimum worth finding."""
        cycle = self.cycle
        return self.rounds > 2 and cycle.form.value(cycle.values, cycle.origin) < -self.span

    @kernel
    def _round(self, accuracy: float) -> float:
        """One epoch over the set and some over its non-zeros, until one gains less than the target.

        Returns what the first gained, and raises the target to `accuracy` times that.
        """
        first = 0.0
        for epoch in range(_EPOCHS):
            carried = self.rho >= 0.0 and self._carry_on()
            self.last_decrease = self.cycle.epoch(epoch > 0)
            self.epochs += 1
            if self.rho >= 0.0 and not self._keeps_epoch(carried):
                self.last_decrease = math.inf
            first = self.last_decrease if epoch == 0 else first
            self.target = accuracy * first if accuracy * first > self.target else self.target
            if not self.last_decrease > self.target:
                break
        return first

    @kernel
    def _carry_on(self) -> bool:
        """Extrapolate, and shuffle the order. Returns whether the point moved."""
        cycle, following = self.cycle, 0.5 + math.sqrt(0.25 + self.rho * self.rho)
        weight = (self.rho - 1.0) / following if self.rho > 1.0 else 0.0
        extrapolate_in_place(cycle.values, self.behind, weight)
        extrapolate_in_place(cycle.form.state, self.state_behind, weight)
        self.rho = following
        for run in range(self.runs.size - 1):
            self.random = shuffle(cycle.order[self.runs[run] : self.runs[run + 1]], self.random)
        return weight > 0.0

    @kernel
    def _keeps_epoch(self, carried: bool) -> bool:
        """One that raised the objective is undone, and the momentum dropped."""
        cycle, objective = self.cycle, self.cycle.objective()
        if carried and not objective <= self.objective + 1e-15 * abs(self.objective):
            copy(self.behind, cycle.values)
            copy(self.state_behind, cycle.form.state)
            self.rho = 1.0
            return False
        self.objective = objective
        return True

    @kernel
    def _solve_outright(self, face: Face | None, first: float) -> bool:
        """After a round that began by gaining `first` and is still above the target. Returns whether it tried."""
        if face is None:
            return False
        cycle, form, free = self.cycle, self.cycle.form, 0.0
        outputs = form.state.size // form.size  # that are solved apart, each from a new factor
        for t in range(cycle.values.size):
            free += cycle.values[t] != 0.0
        free, known = free / outputs, float(face.factor.size * (outputs == 1))
        # Beyond the rank of the data, each coordinate has to be pinned on its own.
        surplus, growth = free - self.rank if free > self.rank else 0.0, free * free * free - known * known * known
        # Costs in coordinate updates: of the solve, and of descent at its present rate.
        cost = ((6 + 2 * surplus) * free * free + 0.04 * (growth if growth > 0.0 else 0.0)) / form.size
        rate = self.last_decrease / first + 1e-300 if self.last_decrease < 0.99 * first else 0.99
        needed = free * (_EPOCHS - 1) * math.log(self.target / self.last_decrease) / math.log(rate)
        if cost > needed + (cycle.updates - self.solved_at) / outputs:
            return False
        pivot = self.solve_face(int(20 + surplus + free / 10), cycle.order, self.runs)
        self.doubtful = self.rough and pivot < _ROUGH_PIVOT
        return True


@kernel
def _forget(face: Face | None) -> None:
    if face is not None:
        face.forget()
