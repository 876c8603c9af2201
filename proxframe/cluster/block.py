"""One partition on its worker, and what the client can ask of it."""

import contextlib
import functools
import math
import pickle
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.cluster import storage
from proxframe.cluster.steps import SURVEYED, Step, restore
from proxframe.cluster.tally import Tally, few_labels, tally
from proxframe.data import check_sample
from proxframe.data.sample import check_weights
from proxframe.data.targets import as_finite, as_labels
from proxframe.engine.linear.columns import shifted, survey
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.objective import CHECKED, DIRECTION, SLOTS
from proxframe.errors import InputError, PluginError
from proxframe.fusion import Team
from proxframe.io.inputs import conform
from proxframe.io.schema import Dataset, Schema
from proxframe.matrix import as_matrix

_unpickling = threading.Lock()


class Outline(NamedTuple):
    """What the client learns of a partition."""

    name: str
    shape: tuple[int, int]
    entries: int
    heaviest: float  # row weight
    weight: float  # the sum of the weights, over the heaviest
    y_columns: int
    dropped: int  # rows, for their missing values
    schema: Schema
    has_offset: bool
    labels: Tally | None  # if y holds one or two numbers, which saves a round
    warnings: Sequence[str] = ()  # from reading it


@dataclass(frozen=True)
class Skipped:
    """Stands for the block and the outline of a partition that has no rows left."""

    dropped: int = 0

    def describe(self, _: None) -> list[Skipped]:
        return [self]


@dataclass(frozen=True)
class Setup:
    """What all the blocks of one fit agree on."""

    token: str  # names the fit. Only the last two fields change, once
    loss: tuple[str, bytes]  # its label and its pickle: a plugin that a worker lacks must fail where we can say so
    schema: Schema
    n_features: int
    heaviest: float
    weight: float
    classes: NDArray | None = None
    intercept: bool = False
    coordinates: tuple[Vector, Vector] | None = None  # the centre and the gain
    cancelling: Indices | None = None  # columns to shift by their centre beforehand


class Question(NamedTuple):
    """A request and the length of its `out`, or else a function of the model, its arguments and what it reads."""

    step: Step | None = None
    length: int = 0
    function: Callable[..., Vector] | None = None
    arguments: tuple[Any, ...] = ()
    reads: dict[int, Step] | None = None


class _Workspace(NamedTuple):
    model: LinearModel
    held: dict[int, Hashable]  # names for what its slots hold


class _Survey(NamedTuple):
    token: str
    means: Vector
    squares: Vector


class Block:
    """A partition with rows. Its weights sum to 1, and its replies are scaled by its share of the whole."""

    def __init__(self, name: str, data: Dataset, warnings: Sequence[str] = ()) -> None:
        self.name, self._lock = name, threading.Lock()
        self._stage = "", False
        self._workspace: _Workspace | None = None
        self._survey: _Survey | None = None
        with self._named():
            outline, data = _checked(name, data)
        self.outline = outline._replace(warnings=warnings)
        self._size = storage.size_of(data)
        # The slots and the labels, and a copy of X if its columns may need recoding.
        recoded = data.schema.index_base is not None or any(column.levels for column in data.schema.columns or ())
        workspace = 8 * (SLOTS + 3) * self.outline.shape[0] * max(self.outline.y_columns, 1) + self._size * recoded
        self._data = data if storage.reserve(self, workspace) else storage.OnDisk(data)

    def __reduce__(self) -> Any:
        return Block, (self.name, self._load(), self.outline.warnings)

    def __sizeof__(self) -> int:
        return 4096 if isinstance(self._data, storage.OnDisk) else self._size

    def describe(self, _: None) -> list[Outline]:
        return [self.outline]

    def labels(self, _: None, loss: tuple[str, bytes]) -> list[Tally]:
        data, rows = self._load(), self.outline.shape[0]
        with self._named():
            labels = as_labels(unpickled(*loss), data.y, rows)
        return [tally(labels, data.sample_weight)]

    def survey(self, setup: Setup, point: Vector) -> Vector:
        """The columns' means, their squares and the variances, and then the gradient and f at `point`."""
        with self._opened(setup) as (model, held):
            held.clear()
            moments, value = model.moments(point), model.objective.request.value
            held[CHECKED] = SURVEYED
            means, variances, _ = survey(model, moments if math.isfinite(value) else None)
            self._survey = _Survey(setup.token, means, model.squares)
            return self._share(setup) * np.concatenate([means, means * means, variances, moments.gradient, [value]])

    def spread(self, setup: Setup, about: Vector) -> Vector:
        """The columns' means less `about`, and the squares of those."""
        with self._lock:
            distances = self._surveyed(setup).means - about
        return self._share(setup) * np.concatenate([distances, distances**2])

    def answer(self, setup: Setup, questions: Sequence[Question]) -> Vector:
        """The replies, end to end. That to a request is its two numbers and then its `out`."""
        replies: list[Any] = []
        with self._opened(setup) as (model, held):
            for step, length, function, arguments, reads in questions:
                if step:
                    out = np.empty(length)
                    step.run(model, held, out)
                    replies += [(model.objective.request.value, model.objective.request.extra), out]
                elif function:
                    if function is gram_rows:  # the sample of the rows must not depend on how these were found
                        model.squares = self._surveyed(setup).squares
                    restore(model, held, reads or {})
                    replies.append(function(model, *arguments))
                    held.pop(DIRECTION, None)  # the model's scratch space
            return self._share(setup) * np.concatenate(replies)

    def _share(self, setup: Setup) -> float:
        return self.outline.heaviest / setup.heaviest * self.outline.weight / setup.weight

    def _load(self) -> Dataset:
        return self._data.load() if isinstance(self._data, storage.OnDisk) else self._data

    def _surveyed(self, setup: Setup) -> _Survey:
        """A block that was made again after a failure has missed the survey."""
        if self._survey is None or self._survey.token != setup.token:
            model = _build(self._load(), replace(setup, coordinates=None))
            self._survey = _Survey(setup.token, survey(model).means, model.squares)
        return self._survey

    @contextlib.contextmanager
    def _opened(self, setup: Setup) -> Iterator[_Workspace]:
        """A block on disk keeps nothing between rounds."""
        with self._lock, self._named(), np.errstate(all="ignore"):  # a round that was given up may still be running
            stage = setup.token, setup.coordinates is not None
            if self._workspace is None or self._stage != stage:
                self._prepare(setup)
                self._stage = stage
            elif len(self._workspace.held) > SLOTS // 2:
                storage.mark_used(self)
            assert self._workspace
            try:
                yield self._workspace
            finally:
                if isinstance(self._data, storage.OnDisk):
                    self._workspace = None

    def _prepare(self, setup: Setup) -> None:
        if self._workspace is None or self._stage[0] != setup.token or setup.cancelling is not None:
            self._workspace = None
            self._workspace = _Workspace(_build(self._load(), setup), {})
        elif setup.coordinates:
            model, held = self._workspace
            model.set_coordinates(*setup.coordinates)
            self._workspace = _Workspace(model, {slot: name for slot, name in held.items() if name == SURVEYED})

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise type(error)(f"{self.name}: {error}") from None


def gram_rows(model: LinearModel, features: Indices | None, weights: RowWeights, output: int, first: int) -> Vector:
    """The lower triangle of a Gram matrix from row `first` on. `weights.sample` is a share of the rows."""
    lead, weights = int(model.intercept), weights._replace(sample=weights.sample * model.sample.matrix.n_rows)
    size = lead + (model.shape[0] if features is None else features.size)
    gram = np.empty((size, size))
    # All of it: extending a matrix reads its old rows, and those are sums over every block.
    model.gram(weights, output, gram, 0, None if features is None else np.sort(features))
    if features is not None:
        order = np.concatenate([np.arange(lead), lead + features.argsort().argsort()])
        gram = gram[np.ix_(order, order)]
    return gram[first:][np.tri(size - first, size, first, bool)]


def _checked(name: str, data: Dataset) -> tuple[Outline, Dataset]:
    rows, features = data.X.shape
    entries = 0
    if features:  # a LIBSVM file of empty rows has none
        matrix = as_matrix(data.X)
        data, entries = replace(data, X=matrix.unwrap()), matrix.entries
    heaviest, weight = 1.0, float(rows)
    if data.sample_weight is not None:
        weights = as_finite(data.sample_weight, "sample_weight", rows)
        heaviest = float(np.abs(weights).max())
        weight = 1 / check_weights(weights, rows).max() if heaviest else 0.0
    y_columns = 0 if data.y is None else np.size(data.y) // rows
    dropped = 0 if data.kept is None else data.kept.size - rows
    labels, has_offset = few_labels(data) if weight and y_columns == 1 else None, data.offset is not None
    shape = rows, features
    return Outline(name, shape, entries, heaviest, weight, y_columns, dropped, data.schema, has_offset, labels), data


def _build(data: Dataset, setup: Setup) -> LinearModel:
    loss = unpickled(*setup.loss)
    data = conform(data, setup.schema, setup.n_features, None)
    y = replace(data, schema=setup.schema).target_for(loss)
    sample = check_sample(data.X, y, loss, data.sample_weight, data.offset, setup.classes)
    shift: Any = 0.0
    if setup.coordinates and setup.cancelling is not None:
        matrix, shift = shifted(sample.matrix, setup.cancelling, setup.coordinates[0][setup.cancelling])
        sample = replace(sample, matrix=matrix)
    model = LinearModel(sample, loss, setup.intercept, Team.of(1))
    if setup.coordinates:
        model.set_coordinates(setup.coordinates[0] - shift, setup.coordinates[1])
    return model


def unpickled(label: str, pickled: bytes) -> Any:
    with _unpickling:
        return _unpickled(label, pickled)


@functools.lru_cache(maxsize=16)
def _unpickled(label: str, pickled: bytes) -> Any:
    """Once a process: a class that travels by value compiles anew each time that it is unpickled."""
    try:
        return pickle.loads(pickled)
    except (ImportError, AttributeError) as error:
        raise PluginError(
            f"{label} cannot be loaded on a worker ({error}); install the same version of its package on every worker"
        ) from None
