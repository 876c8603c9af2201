"""The objective of a linear model whose rows are on the workers."""

import collections
import math
import uuid
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from proxframe.arrays import Indices, Table, Vector
from proxframe.cluster import sums
from proxframe.cluster.block import Question, Setup, gram_rows
from proxframe.cluster.sample import RemoteSample
from proxframe.cluster.steps import Ledger, Step
from proxframe.contracts import Loss
from proxframe.engine import objective as seam
from proxframe.engine.linear.columns import NEARLY_CONSTANT, Columns
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.objective import Objective, Request
from proxframe.fusion import Team

_REMEMBERED = 6  # replies
# A Gram matrix on this many features costs about one pass, so one on fewer takes every row.
_FEATURES_PER_PASS = 12
_CANCELS = 1e-3  # a variance below this share of the squared mean is taken with more care

Name = tuple[Hashable, Hashable]
Named = tuple[Name, Question]


class NoRoomForGram(Exception):
    """A working set has outgrown the Gram matrix that may travel, and its columns cannot."""


class Surveyed(NamedTuple):
    """A point at which the survey has taken f and its gradient."""

    raw: Vector  # on the columns as they are stored
    x: Vector  # in the engine's coordinates, as is the gradient
    value: float
    gradient: Vector
    gram: Table | None  # about the Hessian there, from a sample of the rows


class _Caller:
    """Turns requests into rounds. Those are the cost, so it asks nothing twice.

    It is apart from the model so that no cycle of references keeps the workers' memory after a fit.
    """

    def __init__(self, sample: RemoteSample, loss: Loss, intercept: bool) -> None:
        self.sample, self.request, self.ledger = sample, Request(), Ledger(loss.diagonal_hessian)
        self.replies: collections.OrderedDict[Name, Vector] = collections.OrderedDict()
        self.values: dict[Hashable, float] = {}  # f at the last point
        self.surveyed: Surveyed | None = None
        self.by_class = sample.by_class and LinearModel(sample.by_class, loss, intercept, Team.of(1))
        rows = sample.matrix
        self.setup = self.shared = Setup(
            token=uuid.uuid4().hex,
            loss=sample.loss,
            schema=sample.schema,
            n_features=rows.n_columns,
            heaviest=rows.heaviest,
            weight=rows.weight,
            classes=sample.classes,
            intercept=intercept,
        )

    def total(self, method: str, *arguments: Any) -> Vector:
        """One round: the sum of a method of the blocks."""
        found = self.sample.matrix.workers.round(sums.add, self.sample.threads, method, *arguments, shared=self.shared)
        return sums.as_total(found).rounded()

    def answer(self, x: Vector, out: Vector) -> None:
        request, outputs = self.request, self.sample.outputs
        coefficients = self.setup.n_features * outputs
        if self._recall_survey(x, out):
            return
        step = self.ledger.record(request.action, request.slot, request.other, request.weight, x)
        multiplies = x[:coefficients].any()
        request.passes = float(multiplies or out.size >= coefficients + self.setup.intercept * outputs)
        if request.action == seam.CURVATURE:  # it needs no reply, so it travels with the first request that reads it
            return
        if not out.size and step.point and (value := self.values.get(step.point)) is not None:
            request.value = request.extra = value  # the point was only being put in another slot
            return
        questions: list[Named] = [((step.name, out.size), Question(step, out.size))]
        if x.size and not multiplies and request.action in (seam.VALUE, seam.GRADIENT):
            # This is the fit of the null model, which wants the curvature next. It costs no pass.
            ahead = self.ledger.copy()
            questions.append(_totals(ahead.record(seam.CURVATURE, step.slot, step.slot, 0.0, seam.NOTHING)))
            if self.by_class and step.point and not request.passes:
                self._ask_classes(self.by_class, step, out.size, questions[1][0])
        reply = self.ask(*questions)
        request.value, request.extra, out[:] = reply[0], reply[1], reply[2:]
        if step.point:
            self.values = {step.point: request.value}

    def _recall_survey(self, x: Vector, out: Vector) -> bool:
        """Answer a request for the gradient that the survey took, if this is one."""
        request, known = self.request, self.surveyed
        plain = request.action == seam.GRADIENT and not request.weight and out.size == x.size
        if not (known and plain and np.array_equal(x, known.x)):
            return False
        self.ledger.place_surveyed(request.slot, known.raw)
        self.ledger.record(seam.GRADIENT, request.slot, request.slot, 0.0, seam.NOTHING)
        request.value, request.extra, request.passes, out[:] = known.value, known.value, 0.0, known.gradient
        return True

    def _ask_classes(self, model: LinearModel, step: Step, length: int, totals: Name) -> None:
        """Remember the replies at zero coefficients, for which a row for each class is as good as all the rows."""
        point, out = step.x[-model.size :], np.empty(length)
        value = model.objective.gradient(point, step.slot, out)
        model.objective.fix_curvature(step.slot)
        self.replies.update({(step.name, length): np.append([value, value], out), totals: model.curvature_totals()})

    def ask(self, *questions: Named) -> Vector:
        """The reply to the first. If that takes a round, the others go with it, to be remembered."""
        replies, (names, asked) = self.replies, zip(*questions, strict=True)
        if names[0] not in replies:
            ends = np.cumsum([question.length + 2 * bool(question.step) or self.sample.outputs for question in asked])
            replies.update(zip(names, np.split(self.total("answer", asked), ends[:-1]), strict=True))
        replies.move_to_end(names[0])
        while len(replies) > _REMEMBERED:
            replies.popitem(last=False)
        return replies[names[0]]


def _totals(curvature: Step) -> Named:
    return ("totals", curvature.name), Question(
        function=LinearModel.curvature_totals, reads={seam.CURVATURES: curvature}
    )


class RemoteModel:
    """What stands for a `LinearModel` on the client."""

    def __init__(self, sample: RemoteSample, loss: Loss, intercept: bool) -> None:
        self.sample, self.loss, self.intercept = sample, loss, intercept
        self.has_level = intercept
        self.shape, self.team = (sample.matrix.n_columns, sample.outputs), Team.of(1)
        self.size = math.prod(self.shape) + intercept * sample.outputs
        self._caller = caller = _Caller(sample, loss, intercept)
        self.objective = Objective(request=caller.request, answer=caller.answer)

    def survey(self, point: Vector, centred: bool) -> tuple[Columns, float, Vector]:
        """The columns of all the rows, from each block's own moments, and f and its gradient at `point`: one pass."""
        caller, features = self._caller, self.shape[0]
        means, squares, variances, rest = np.split(caller.total("survey", point), features * np.arange(1, 4))
        self.objective.passes += 1
        if (variances >= _CANCELS * squares).all():
            variances = variances + np.maximum(squares - means * means, 0.0)
        else:
            # Measured from the first estimate, the spread between the blocks cancels no digits.
            error, squares = np.split(caller.total("spread", means), 2)
            between = squares - error * error
            means, variances = means + error, variances + np.where(between > 1e-12 * squares, between, 0.0)
        cancelling = np.flatnonzero((variances > 0) & (variances < NEARLY_CONSTANT * means * means))
        if centred and cancelling.size:
            caller.setup = replace(caller.setup, cancelling=cancelling)
        return Columns(means, variances, cancelling), float(rest[-1]), rest[:-1]

    def remember(self, surveyed: Surveyed) -> None:
        """Let the survey answer for its point, unless the blocks have shifted their columns since."""
        if self._caller.setup.cancelling is None:
            self._caller.surveyed = surveyed

    def mean_of(self, function: Callable[..., Vector], *arguments: Any) -> Vector:
        """One round: `function(model, *arguments)` of every block, weighted by its share of the rows."""
        return self._caller.total("answer", [Question(function=function, arguments=arguments)])

    def set_coordinates(self, centre: Vector, gain: Vector) -> None:
        caller = self._caller
        caller.setup = replace(caller.setup, coordinates=(centre, gain))
        caller.shared = self.sample.matrix.workers.share(caller.setup)

    def curvature_totals(self) -> Vector:
        return self._caller.ask(_totals(self._caller.ledger.sources[seam.CURVATURES]))

    def gram(
        self, weights: RowWeights, output: int, out: Table, first: int = 0, features: Indices | None = None
    ) -> None:
        """As `LinearModel.gram`. A larger sample of the rows than was asked for saves rounds."""
        size = (self.shape[0] if features is None else features.size) + self.intercept
        known, curvature = self._caller.surveyed, self._caller.ledger.sources[seam.CURVATURES]
        at_survey = any(step.raw for step in curvature.reads.values())
        if known and known.gram is not None and at_survey and weights.sample and not weights.floor and features is None:
            out[:size, :size], self._caller.surveyed = known.gram, known._replace(gram=None)
            return
        share = max(weights.sample / self.sample.matrix.n_rows, _FEATURES_PER_PASS / size) if weights.sample else 0.0
        arguments = features, weights._replace(sample=share), output, first
        reads = {seam.CURVATURES: curvature}
        rows = self._caller.total("answer", [Question(function=gram_rows, arguments=arguments, reads=reads)])
        lower = np.tri(size - first, size, first, bool)
        out[first:size, :size][lower] = out.T[first:size, :size][lower] = rows

    def restricted(self, features: Indices) -> _Part:
        return _Part(self, features)

    def columns(self) -> None:
        raise NoRoomForGram


class _Part(NamedTuple):
    """Some of the columns. Only their Gram matrix can be had."""

    whole: RemoteModel
    features: Indices

    def gram(self, weights: RowWeights, output: int, out: Table) -> None:
        self.whole.gram(weights, output, out, 0, self.features)

    def columns(self) -> None:
        raise NoRoomForGram
