"""Building, updating and reusing the Gram form of a working set's model."""

import math
from collections.abc import Iterator

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.engine.linear.model import RowWeights
from proxframe.engine.objective import Objective
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.costs import Costs
from proxframe.engine.quadratic.cycle import EPOCHS, UNBUILT, CoordinateCycle
from proxframe.engine.quadratic.face import Face
from proxframe.engine.quadratic.gram_form import GramForm, largest_eigenvalues, learn_secant
from proxframe.engine.quadratic.selection import WorkingSet
from proxframe.engine.quadratic.subproblem import Subproblem

_ACCURACY, _QUADRATIC_ACCURACY = 1e-3, 1e-6
_SLOW = 0.05  # a step that gains more than this share of the last one's gain
_EXTRAPOLATED = 200  # coordinates, beyond which exact solves are too rare to do without it


class GramSubproblem(Subproblem):
    """Under a quadratic loss the outputs share one Gram matrix. Otherwise it spans all the coordinates.

    With `costs`, it samples rows, makes secant updates and solves faces exactly, where they say that it pays.
    """

    def __init__(self, problem: Problem, chosen: WorkingSet, costs: Costs | None) -> None:
        super().__init__(problem, chosen)
        count = size = self.places.size
        rows, bases, self.slots = np.arange(count), np.zeros(count, np.int64), slice(None)
        if self.outputs > 1 and self.quadratic:
            size, (rows, outputs) = chosen.n_features + self.model.intercept, self._rows_and_outputs()
            bases = outputs * size
            self.slots = bases + rows
        state = np.zeros(size * (self.outputs if self.quadratic else 1))
        self.form = GramForm(gram=UNBUILT, size=size, rows=rows, bases=bases, state=state, slopes=np.empty(count))
        self.cycle = self._make_cycle(self.lead)
        self.costs, self.rows_sampled = costs, costs.rows_sampled if costs else 0.0
        self.solves_faces = costs is not None and chosen.starts is None and problem.penalty.prox.convex
        self.extrapolates = not self.solves_faces or count > _EXTRAPOLATED
        loss = self.model.loss
        self.complete = loss.diagonal_hessian or (loss.separable_rows and not self.model.sample.remote)
        self.age, self.last_decrease = 0, math.inf
        self.secant: tuple[Vector, Vector] | None = None  # for the next renewal, if that is to be an update
        self.face: Face | None = None
        self._spent = 0

    def _rows_and_outputs(self) -> tuple[Indices, Indices]:
        """Each coordinate's row in its output's own Gram matrix, and that output."""
        rows = np.concatenate([np.zeros(self.lead, np.int64), self.chosen.positions + self.model.intercept])
        return rows, self._with_intercepts(self.chosen.output_of, 0)

    def renew(self, objective: Objective, slot: int, floor: float) -> None:
        if self.secant is None:
            self.age = 0
            super().renew(objective, slot, floor)
        else:
            learn_secant(self.form.gram, *self.secant, np.empty(self.form.size))
            self._changed()

    def accuracy(self, covered: bool) -> float:
        """The model of a quadratic loss is exact, so on a final set it is solved outright."""
        return _ACCURACY if not self.quadratic else 1e-12 if covered else _QUADRATIC_ACCURACY

    def observe(self, move: Vector, change: Vector, decrease: float, length: float) -> None:
        if self.costs is None or self.quadratic:
            return
        slow, self.last_decrease = decrease > _SLOW * self.last_decrease, decrease
        if length < 1:
            self.rows_sampled *= 3  # the rows that it left out may be why the step overshot
        self.age += 1
        # What the matrix leaves out of the Hessian, only secants can tell, so then they are kept for longer.
        steps = self.costs.steps_per_gram * (1 if slow else 3) + 10 * (not self.complete)
        self.secant = (move, change) if self.age < steps and length == 1 else None

    def _build(self, floor: float) -> None:
        form, features, weights = self.form, self.chosen.features, RowWeights(floor, self.rows_sampled)
        if not form.gram.size:
            form.gram = np.empty((form.size, form.size))
        if self.outputs == 1 or self.quadratic:
            self.model.gram(weights, 0, form.gram, 0, features)
        else:
            form.gram.fill(0.0)
            rows, outputs = self._rows_and_outputs()
            own = [(outputs == output).nonzero()[0] for output in range(self.outputs)]
            for c, d, gram in self._blocks(weights):
                block = gram.take(rows[own[c]], 0).take(rows[own[d]], 1)
                form.gram[own[c][:, np.newaxis], own[d]], form.gram[own[d][:, np.newaxis], own[c]] = block, block.T
        self._changed()

    def _blocks(self, weights: RowWeights) -> Iterator[tuple[int, int, Table]]:
        if self.complete and not self.model.loss.diagonal_hessian:
            yield from self.model.coupled_grams(weights, self.chosen.features)
            return
        gram = np.empty((self.chosen.n_features + self.model.intercept,) * 2)
        for output in range(self.outputs):
            self.model.gram(weights, output, gram, 0, self.chosen.features)
            yield output, output, gram

    def inherit(self, previous: "GramSubproblem", kept: Indices | None) -> None:
        """Reuse the matrix of a quadratic loss. The set begins with these features of the last, or all of them."""
        form, old, first = self.form, previous.form.gram, previous.form.size
        if kept is not None:
            kept = np.concatenate([np.zeros(int(self.model.intercept), np.int64), kept + self.model.intercept])
            old, first = old.take(kept, 0).take(kept, 1), kept.size
        if form.size <= len(old):
            form.gram = old
        else:
            form.gram = np.empty((form.size + form.size // 2,) * 2)
            form.gram[:first, :first] = old[:first, :first]
        if first < form.size:
            self.model.gram(RowWeights(), 0, form.gram, first, self.chosen.features)
        self.built = True
        self._changed()
        self.adopt_face(previous, forget=kept is not None)

    def adopt_face(self, previous: "GramSubproblem", forget: bool) -> None:
        if previous.face and previous.face.order.size >= self.places.size:
            self.face = previous.face
            if forget:
                self.face.forget()

    def _changed(self) -> None:
        diagonal = self.form.gram.diagonal()
        self._set_bends(diagonal[self.form.rows])
        if self.face:
            self.face.forget()

    def _block_bends(self, diagonal: Vector, starts: Indices) -> Vector:
        bends = np.empty(starts.size - 1)
        largest_eigenvalues(self.form, starts + self.lead, bends, np.empty((2, diagonal.size)))
        return np.maximum(bends, np.maximum.reduceat(diagonal, starts[:-1]))

    def minimise(self, values: Vector, slopes: Vector, accuracy: float, enough: float) -> Vector:
        self.form.slopes[:] = self.form.state[self.slots] = slopes
        self._spent = self.cycle.updates
        return self._descend(values, accuracy, enough)

    def _solve_outright(self, first: float, target: float) -> bool:
        cycle = self.cycle
        if not (self.solves_faces and isinstance(cycle, CoordinateCycle)):
            return False
        free, known = int(np.count_nonzero(cycle.values)), self.face.factor.size if self.face else 0
        # Beyond the rank of the data, each coordinate has to be pinned on its own.
        surplus = max(free - self.model.sample.matrix.n_rows * self.outputs, 0)
        # Costs in coordinate updates: of the solve, and of descent at its present rate.
        cost = ((6 + 2 * surplus) * free**2 + 0.04 * max(free**3 - known**3, 0)) / self.form.size
        rate = min(cycle.last_decrease / first, 0.99) + 1e-300
        needed = free * (EPOCHS - 1) * math.log(target / cycle.last_decrease) / math.log(rate)
        if cost > needed + cycle.updates - self._spent:
            return False
        self.face = self.face or Face.with_room(self.places.size + self.places.size // 2)
        self.face.solve(cycle, 20 + surplus + free // 10)
        self._spent = cycle.updates
        return True
