"""The objective of a linear model held in this process."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Loss
from proxframe.data import Sample
from proxframe.engine import objective as seam
from proxframe.engine.linear.across import AcrossServer, goes_across, sweep_across
from proxframe.engine.linear.chords import ChordActions, needs_chords
from proxframe.engine.linear.grams import Grams
from proxframe.engine.linear.server import Server, sweep_over
from proxframe.engine.linear.sweep import MOMENTS, RowActions
from proxframe.engine.objective import NOTHING, Objective, Request
from proxframe.fusion import Link, Team, available_threads, lazy
from proxframe.maths import dot
from proxframe.matrix import Matrix, Sparse
from proxframe.matrix.reshape import in_order, take_columns
from proxframe.matrix.rows import Rows, rows_of

# Waking a thread takes tens of microseconds, and handing it a part about one.
_ENTRIES_PER_THREAD, _ENTRIES_PER_PART = 100_000, 20_000
_MOSTLY = 0.5

# Freeing one large block makes glibc keep freed memory up to twice that size, where it would otherwise hand each
# step's buffers back to the system and fault them in again. Those faults took a third of a medium fit's time.
np.empty(30 * 2**20, np.uint8)


def team_for(sample: Sample, threads: int | None) -> Team:
    """As many threads as the work can keep busy, within the user's limit."""
    busy = _work(sample) // _ENTRIES_PER_THREAD
    return Team.of(min(threads or available_threads(), busy) if busy > 1 else 1)


def _work(sample: Sample) -> int:
    return (sample.matrix.entries + 8 * sample.matrix.n_rows) * sample.outputs


class Moments(NamedTuple):
    """Of the raw columns."""

    squares: Vector  # weighted means
    means: Vector | None  # taken only if the model `has_level`
    gradient: Vector  # of f, at the point in the CHECKED slot


class LinearModel(Grams):
    """f(x) = sum_i w_i loss(a_i.x + b + offset_i, y_i), and the buffers and threads that compute it."""

    def __init__(self, sample: Sample, loss: Loss, intercept: bool, team: Team) -> None:
        self.loss, self.intercept, self.team = loss.bind(sample.labels), intercept, team
        self.slots = np.empty((seam.SLOTS, sample.outputs, sample.matrix.n_rows))
        offset = np.empty((0, 0)) if sample.offset is None else sample.offset
        self._actions = (ChordActions if needs_chords(self.loss) else RowActions)(
            loss=self.loss, labels=sample.labels, request=Request(), slots=self.slots, offset=offset
        )
        self._set_columns(sample, np.zeros(sample.matrix.n_columns), np.ones(sample.matrix.n_columns))

    def _set_columns(self, sample: Sample, centre: Vector, gain: Vector) -> None:
        self.sample, self.centre, self.gain = sample, centre, gain
        self.shape = centre.size, sample.outputs
        self.size = (centre.size + self.intercept) * sample.outputs
        self._part: tuple[Indices, LinearModel] | None = None

    @property
    def offset(self) -> Table:
        """As kernels take it: empty if there is none."""
        return self._actions.offset

    @lazy
    def _server(self) -> Server:
        parts = max(1, min(self.team.size, _work(self.sample) // _ENTRIES_PER_PART))
        across = goes_across(self.sample.matrix, self.sample.outputs)
        sweep = (sweep_across if across else sweep_over)(self.sample.matrix, self._actions, parts)
        return (AcrossServer if across else Server)(
            sweep=sweep,
            task=Link(sweep.run),
            team=self.team,
            centre=self.centre,
            gain=self.gain,
            intercept=self.intercept,
            centred=self.has_level,
            separable_rows=self.loss.separable_rows,
        )

    @lazy
    def objective(self) -> Objective:
        return Objective(request=self._actions.request, answer=Link(self._server.answer))

    def moments(self, point: Vector) -> Moments:
        """One pass, which also takes the gradient at `point`. Ask before setting the coordinates."""
        sweep, gradient = self._server.sweep, np.empty(self.size)
        sweep.moments = count = 1 + self.has_level
        self.objective.gradient(point, seam.CHECKED, gradient)
        sweep.moments = 0
        sums = sweep.sums[:, -MOMENTS:, : self.shape[0]][:, :count]
        self.squares, *means = np.add.reduce(sums)
        return Moments(self.squares, means[0] if means else None, gradient)

    @lazy
    def squares(self) -> Vector:
        """Each raw column's weighted mean square, if `moments` has not been asked."""
        return self.squares_under(self.sample.labels.weights)

    def squares_under(self, weights: Vector) -> Vector:
        """Each raw column's sum of squares under these row weights, which are left in the DIRECTION slot."""
        self.slots[seam.DIRECTION] = weights
        self.objective.multiply(NOTHING, np.empty(self.size), squared=True)
        return self._server.sweep.first_sums()[: self.shape[0]].copy()

    def moments_under(self, bends: Vector) -> tuple[Vector, Vector]:
        """For one output and these row weights: the sum of each coordinate's column, and of its squares."""
        squares, sums, size = self.squares_under(bends), np.empty(self.size), self.shape[0]
        self.objective.multiply(NOTHING, sums)
        diagonal, shift = np.full(self.size, total := bends.sum()), self.centre * self.gain
        diagonal[:size] = squares * self.gain * self.gain - shift * (2 * sums[:size] + shift * total)
        return sums, diagonal

    def set_coordinates(self, centre: Vector, gain: Vector) -> None:
        self.centre[:], self.gain[:] = centre, gain

    def curvature_totals(self) -> Vector:
        """Each intercept's entry on the diagonal of the Hessian, after `Objective.fix_curvature`."""
        if self.shape[1] == 1 and (request := self._actions.request).action == seam.CURVATURE:
            return np.array([request.value])
        return np.add.reduce(self.slots[seam.CURVATURES], axis=1)

    def write_couplings(self, out: Table) -> None:
        """`RowLoss.block_coupling` on every row, after `Objective.fix_curvature`."""
        loss: Any = self.loss
        loss.block_coupling(self.sample.labels, self.slots[self._actions.curved_at], out, 0, out.shape[1])

    def is_mostly_straight(self, slot: int) -> bool:
        """Whether the loss does not curve on most rows, at the point in `slot`. It is then all but one with a kink.

        So it is with Huber's where the residuals dwarf its delta, and a squared hinge on nearly separable classes.
        """
        self.objective.fix_curvature(slot)
        return dot((self.slots[seam.CURVATURES] == 0).mean(axis=0), self.sample.labels.weights) > _MOSTLY

    def restricted(self, features: Indices, by_columns: bool = False) -> LinearModel:
        """The model on a copy of some columns. It shares the slots, so either can go on from the other's point.

        Taking sparse columns from rows reads every entry, so `by_columns` takes them from one kept transposition.
        """
        if self._part is None or self._part[0] is not features:
            sample, earlier = self.sample, self._part and (self._part[0], self._part[1].sample.matrix)
            source = self._by_columns if by_columns and isinstance(sample.matrix, Sparse) else sample.matrix
            part = LinearModel.__new__(LinearModel)
            part.loss, part.intercept, part.team = self.loss, self.intercept, self.team
            part.slots, part._actions = self.slots, self._actions
            if "squares" in vars(self):
                part.squares = self.squares[features]
            if isinstance(source, Sparse) and source.by_rows:
                part._rising = self._rising and bool((features[1:] > features[:-1]).all())
            matrix = take_columns(source, features, self.team, earlier)
            part._set_columns(replace(sample, matrix=matrix), self.centre[features], self.gain[features])
            self._part = features, part
        return self._part[1]

    def share_of(self, part: LinearModel) -> float:
        """Of a pass, that one over a `restricted` model counts as."""
        return part.sample.matrix.entries / max(self.sample.matrix.entries, 1)

    def columns(self) -> Rows:
        self._part = None  # whatever needs every column has no use for a copy of some
        return rows_of(self._by_columns.transposed())

    @lazy
    def _by_columns(self) -> Matrix:
        return in_order(self.sample.matrix, False, self.team)
