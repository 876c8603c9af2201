"""The quadratic model of f on a working set, and its minimisation with the penalty."""

import math
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.combinators.as_blocks import as_blocks
from proxframe.contracts import Prox
from proxframe.engine.linked_prox import LinkedBlocks
from proxframe.engine.objective import Objective
from proxframe.engine.penalty import Penalty
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.block_cycle import WIDEST, BlockCycle, widest_block
from proxframe.engine.quadratic.cycle import CoordinateCycle, Cycle, JumpingCycle
from proxframe.engine.quadratic.dwelling import FEW, Dwelling
from proxframe.engine.quadratic.face import Face
from proxframe.engine.quadratic.gram_form import GramForm
from proxframe.engine.quadratic.minimiser import LEAST_BEND, Minimiser
from proxframe.engine.quadratic.selection import WorkingSet
from proxframe.fusion import Link, clock, lazy
from proxframe.matrix import Sparse

_SPANS = 10.0  # times f at the start
_MOST_DOUBLINGS = 8
_EXTRAPOLATED = 200  # coordinates, beyond which exact solves are too rare to do without it


class Subproblem:
    """Its vectors hold the intercepts, then the set's coordinates."""

    compiled = False  # whether compiled code can call its `approximation`
    rough = False  # whether its Hessian is good to only seven digits
    built = False
    deadline = math.inf  # after which a minimisation ends with what it has

    def __init__(self, problem: Problem, chosen: WorkingSet) -> None:
        self.problem, self.chosen, self.model = problem, chosen, problem.model
        self.quadratic, self.outputs = self.model.loss.quadratic, chosen.outputs
        self.lead = chosen.outputs * self.model.intercept
        # Where its entries are in a vector of the whole problem.
        self.places = self._with_intercepts(chosen.coordinates, problem.penalty.size)

    def _with_intercepts(self, places: Indices, first: int) -> Indices:
        return np.concatenate([np.arange(first, first + self.lead), places]) if self.lead else places

    @property
    def approximation(self) -> Any:
        """What Newton steps call: `renew`, `propose`, `penalty` and `observe`."""
        return self

    @lazy
    def part(self) -> Any:
        """The model on the set's features alone."""
        return self.model if self.chosen.features is None else self.model.restricted(self.chosen.features)

    @lazy
    def part_places(self) -> Indices:
        """Where its entries are in a vector of `part`."""
        chosen = self.chosen
        return self._with_intercepts(chosen.positions * self.outputs + chosen.output_of, self.part.size - self.lead)

    def retarget(self, problem: Problem) -> None:
        """Go on under another strength of the same penalty."""
        self.problem = problem

    def release(self) -> None:
        """Free its matrices and columns, before the next one takes its own. It cannot be used again."""
        vars(self).clear()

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

    def propose(self, values: Vector, slopes: Vector, accuracy: float, enough: float, out: Vector) -> None:
        """`minimise` into `out`."""
        out[:] = self.minimise(values, slopes, accuracy, enough)

    def penalty(self, values: Vector) -> float:
        """The part of g that the set carries."""
        raise NotImplementedError

    def stationarity(self, values: Vector, slopes: Vector) -> float:
        """What a step of each unit on its own would gain, summed, if that is known."""
        return math.inf

    @property
    def epochs(self) -> float:
        """That the hardest model so far took, or would have taken without exact solves."""
        return 0.0

    @property
    def doubtful(self) -> bool:
        """Whether it is too `rough` for columns so nearly dependent."""
        return False

    def restrain(self, failures: int) -> None:
        """This many steps have failed, perhaps because a prox that is not convex jumped too far."""

    def take_work(self) -> float:
        """Nanoseconds spent cycling, roughly, since it was last asked."""
        return 0.0


class CycledSubproblem(Subproblem):
    """One that cyclic descent minimises."""

    form: Any
    cycle: Cycle
    minimiser: Minimiser
    _counted = 0  # updates

    def _make_minimiser(self, lead: int, exact: bool = False, last: Face | None = None) -> None:
        """The cycle has this many intercepts. With `exact` solves, it may take over the `last` face's factor."""
        problem, penalty, chosen = self.problem, self.problem.penalty, self.chosen
        values, origin, bends, spare, behind = np.zeros((5, lead + chosen.coordinates.size))
        order = np.arange(values.size if chosen.starts is None else chosen.starts.size - 1)
        fields: dict[str, Any] = {"form": self.form, "prox": _for_cycle(penalty), "ridge": penalty.ridge}
        fields.update(lead=lead, units=chosen.units, values=values, origin=origin, bends=bends, order=order)
        if chosen.starts is None and (penalty.prox.convex or self.quadratic):
            self.cycle = CoordinateCycle(landings=spare, **fields)
        elif chosen.starts is None:
            steepest = self.model.loss.curvature_bound / problem.bend
            bounds = problem.curvatures[self.places[self.lead - lead :]] * (steepest if steepest < math.inf else 1.0)
            self.cycle = JumpingCycle(landings=spare, bounds=bounds, stretches=np.empty(bounds.size), **fields)
        else:
            cost, (limits, steps) = self._update_cost(), np.empty((2, order.size))
            cheap = self.quadratic or isinstance(self.form, GramForm)
            widest = widest_block(cost, cheap) if self.outputs == 1 else WIDEST  # or they might outgrow the data
            hessians = np.empty((values.size, min(widest, int(np.diff(chosen.starts).max()))))
            fields.update(hessians=hessians, limits=limits, steps=steps, buffer=spare, work=np.empty((4, values.size)))
            self.cycle = BlockCycle(starts=chosen.starts, convex=penalty.prox.convex, update_cost=cost, **fields)
        face = Face.on(self.cycle, last) if exact and isinstance(self.cycle, CoordinateCycle) else None
        self.minimiser = Minimiser(
            cycle=self.cycle,
            face=face,
            solve_face=face and Link(face.solve_all),
            extrapolates=face is None or values.size > _EXTRAPOLATED,
            pauses=not self.compiled,
            rough=self.rough,
            rank=self.model.sample.matrix.n_rows * (1 if self.quadratic else self.outputs),
            span=math.inf if self.quadratic else _SPANS * (abs(problem.null_value) + abs(problem.origin_value)),
            typical=self.problem.curvatures,
            places=self.places[self.lead - lead :],
            behind=behind,
            state_behind=np.zeros(self.form.state.size),
        )

    @lazy
    def least_bends(self) -> Vector:
        return LEAST_BEND * self.problem.curvatures[self.places]

    def retarget(self, problem: Problem) -> None:
        self.problem, self.cycle.prox = problem, _for_cycle(problem.penalty)

    def minimise(self, values: Vector, slopes: Vector, accuracy: float, enough: float) -> Vector:
        out = np.empty(values.size)
        while not self.minimiser.minimise(values, slopes, accuracy, enough, out):
            if self.minimiser.rho > 1 and self._dwelling:
                self._dwelling.run()
            if clock() > self.deadline:
                self.minimiser.cut_short()
        return out

    @lazy
    def _dwelling(self) -> Dwelling | None:
        suits = isinstance(self.cycle, CoordinateCycle) and self.problem.penalty.prox.convex
        large = self.places.size > 6 * FEW and isinstance(self.model.sample.matrix, Sparse)
        return Dwelling.on(self.minimiser) if suits and large else None

    def penalty(self, values: Vector) -> float:
        return self.cycle.penalty(values[self.lead - self.cycle.lead :])

    def stationarity(self, values: Vector, slopes: Vector) -> float:
        skipped = self.lead - self.cycle.lead
        return self.cycle.stationarity(values[skipped:], slopes[skipped:])

    @property
    def epochs(self) -> float:
        return self.minimiser.hardest

    @property
    def doubtful(self) -> bool:
        return self.minimiser.doubtful

    def restrain(self, failures: int) -> None:
        if isinstance(self.cycle, JumpingCycle):
            is_bounded = self.model.loss.curvature_bound < math.inf
            self.cycle.restraint = 1.0 if is_bounded else 2.0 ** min(failures - 1, _MOST_DOUBLINGS)

    def take_work(self) -> float:
        before, self._counted = self._counted, self.cycle.updates
        return (self._counted - before) * self._update_cost()

    def _update_cost(self) -> float:
        return 15 + 0.15 * self.form.state.size / self.outputs


def _for_cycle(penalty: Penalty) -> Prox | LinkedBlocks:
    """A prox that is not separable is the only block of its cycle."""
    return penalty.prox if penalty.separable else LinkedBlocks.of(as_blocks(penalty.prox, penalty.size))
