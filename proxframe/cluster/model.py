"""The objective of a linear model whose rows are on the workers."""

import collections
import math
import uuid
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.cluster import sums
from proxframe.cluster.block import Question, Setup, gram_rows
from proxframe.cluster.sample import RemoteSample
from proxframe.cluster.steps import Ledger, Step
from proxframe.contracts import Loss
from proxframe.engine import objective as seam
from proxframe.engine.columns import NEARLY_CONSTANT, Columns
from proxframe.engine.linear import LinearModel, RowWeights
from proxframe.engine.objective import Objective, Request

_REMEMBERED = 6  # replies
# A Gram matrix on this many features costs about one pass, so one on fewer takes every row.
_FEATURES_PER_PASS = 12


class NoRoomForGram(Exception):
    """A working set has outgrown the Gram matrix that may travel, and its columns cannot."""


class RemoteModel:
    """What stands for a `LinearModel` on the client. Rounds are the cost, so it asks nothing twice."""

    def __init__(self, sample: RemoteSample, loss: Loss, intercept: bool) -> None:
        self.sample, self.loss, self.intercept = sample, loss, intercept
        rows = sample.matrix
        self.shape = rows.n_columns, sample.outputs
        self.size = (rows.n_columns + intercept) * sample.outputs
        self.objective = Objective(request=Request(), answer=self._answer)
        self._ledger = Ledger(loss.diagonal_hessian)
        self._replies: collections.OrderedDict[Hashable, Vector] = collections.OrderedDict()
        self._setup = Setup("", sample.loss, sample.schema, rows.n_columns, rows.heaviest, rows.weight)
        self._publish(classes=sample.classes, intercept=intercept)

    def survey(self, centred: bool) -> Columns:
        """The columns of all the rows, from each block's own means and variances."""
        means, _, variances = np.split(self._sum("moments", 0.0), 3)
        if self.intercept:
            # Measured from the first estimate, the spread between the blocks cancels no digits.
            error, squares, variances = np.split(self._sum("moments", means), 3)
            between = squares - error * error
            means, variances = means + error, variances + np.where(between > 1e-12 * squares, between, 0.0)
        cancelling = np.flatnonzero((variances > 0) & (variances < NEARLY_CONSTANT * means * means))
        if centred:
            self._setup = replace(self._setup, cancelling=cancelling)
        return Columns(means, variances, cancelling)

    def set_coordinates(self, centre: Vector, gain: Vector) -> None:
        self._publish(coordinates=(centre, gain))

    def curvature_totals(self) -> Vector:
        return self._ask(_totals(self._ledger))

    def restricted(self, features: Indices, by_columns: bool = False) -> "_Restricted":
        return _Restricted(self, features)

    def charge(self, part: "_Restricted") -> None:
        """Its work went through this model's objective, and is counted."""

    def columns(self) -> None:
        raise NoRoomForGram

    def gram(
        self, weights: RowWeights, output: int, out: Table, first: int = 0, features: Indices | None = None
    ) -> None:
        """As `LinearModel.gram`. A larger sample of the rows than was asked for saves rounds."""
        size = (self.shape[0] if features is None else features.size) + self.intercept
        share = max(weights.sample / self.sample.matrix.n_rows, _FEATURES_PER_PASS / size) if weights.sample else 0.0
        arguments = features, weights.floor, share, output, first
        reads = {seam.CURVATURES: self._ledger.sources[seam.CURVATURES]}
        rows = self._sum("answer", [Question(function=gram_rows, arguments=arguments, reads=reads)])
        lower = np.tri(size - first, size, first, bool)
        out[first:size, :size][lower] = out.T[first:size, :size][lower] = rows

    def _publish(self, **changes: Any) -> None:
        self._setup = replace(self._setup, token=uuid.uuid4().hex, **changes)
        self._shared = self.sample.matrix.workers.share(self._setup)

    def _sum(self, method: str, *arguments: Any) -> Vector:
        total = self.sample.matrix.workers.round(sums.add, self.sample.threads, method, self._shared, *arguments)
        return sums.as_total(total).rounded()

    def _answer(self, x: Vector, out: Vector) -> None:
        request = self.objective.request
        step = self._ledger.record(request.action, request.slot, request.other, request.weight, x)
        multiplies = x[: math.prod(self.shape)].any()
        request.passes = float(multiplies or out.size == self.size)
        if request.action == seam.CURVATURE:  # it needs no reply, so it travels with the first request that reads it
            return
        if x.size and not multiplies and request.action in (seam.VALUE, seam.GRADIENT) and not request.weight:
            reply = self._ask(*self._about_intercepts(step, out.size))
        else:
            reply = self._ask(_question(step, out.size))
        request.value, request.extra = reply[:2]
        out[:] = reply[reply.size - out.size :]

    def _about_intercepts(self, step: Step, length: int) -> list[tuple[Hashable, Question]]:
        """With zero coefficients no data is read, so fetch all that a Newton step on the intercepts will want."""
        ahead = self._ledger.copy()
        gradient = ahead.record(seam.GRADIENT, step.slot, step.slot, 0.0, step.x)
        ahead.record(seam.CURVATURE, step.slot, step.slot, 0.0, seam.NOTHING)
        return [_question(gradient, max(length, self.shape[1] * self.intercept)), _totals(ahead)]

    def _ask(self, *questions: tuple[Hashable, Question]) -> Vector:
        """The reply to the first. If that takes a round, the others go with it, to be remembered."""
        replies, (wanted, _) = self._replies, questions[0]
        if wanted not in replies:
            lengths = [2 + question.length if question.step else self.shape[1] for _, question in questions]
            found = np.split(self._sum("answer", [question for _, question in questions]), np.cumsum(lengths)[:-1])
            replies.update(zip([name for name, _ in questions], found, strict=True))
        replies.move_to_end(wanted)
        while len(replies) > _REMEMBERED:
            replies.popitem(last=False)
        return replies[wanted]


class _Restricted:
    """The model on some of its columns. Nothing is copied: the others get coefficients of zero."""

    def __init__(self, whole: RemoteModel, features: Indices) -> None:
        self.whole, self.features = whole, features
        self.sample, self.loss, self.intercept = whole.sample, whole.loss, whole.intercept
        self.shape = features.size, (outputs := whole.shape[1])
        own = (features[:, np.newaxis] * outputs + np.arange(outputs)).ravel()
        self.places = np.concatenate([own, np.arange(math.prod(whole.shape), whole.size)])
        self.size, self.columns = self.places.size, whole.columns
        self.objective = Objective(request=Request(), answer=self._answer)

    def gram(self, weights: RowWeights, output: int, out: Table, first: int = 0) -> None:
        self.whole.gram(weights, output, out, first, self.features)

    def _answer(self, x: Vector, out: Vector) -> None:
        request, objective = self.objective.request, self.whole.objective
        padded, full = (np.zeros(self.whole.size if given.size else 0) for given in (x, out))
        padded[self.places[: x.size]] = x
        request.value = objective.ask(request.action, request.slot, request.other, request.weight, padded, full)
        request.extra = objective.request.extra
        out[:] = full[self.places[self.size - out.size :]]


def _question(step: Step, length: int) -> tuple[Hashable, Question]:
    return (step.name, length), Question(step, length)


def _totals(ledger: Ledger) -> tuple[Hashable, Question]:
    step = ledger.sources[seam.CURVATURES]
    return ("totals", step.name), Question(function=LinearModel.curvature_totals, reads={seam.CURVATURES: step})
