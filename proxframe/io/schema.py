"""How the columns of a file became the features of a model."""

import contextlib
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices
from proxframe.text import counted

UNNAMED = "@"  # a schema's name for an offset that was given as an array


class Column(NamedTuple):
    """A number, which is one feature, or a factor, which is one feature for each coded level."""

    name: str
    levels: tuple[str, ...] | None = None
    baseline: bool = False  # the first level has no feature: the intercept stands for it

    @property
    def keys(self) -> list[tuple[str, ...]]:
        """The name, and the level if there is one, of each of its features."""
        if self.levels is None:
            return [(self.name,)]
        return [(self.name, level) for level in self.levels[self.baseline :]]


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """By their values if all are numbers, and otherwise as text."""
    texts = sorted(levels)
    with contextlib.suppress(ValueError):
        if not any("_" in text for text in texts):  # Python would read 10_1 as 101
            return tuple(sorted(texts, key=float))
    return tuple(texts)


@dataclass(frozen=True)
class Schema:
    """What a model remembers of its training data, so that new data is read the same way."""

    columns: tuple[Column, ...] | None = None  # for a table
    index_base: int | None = None  # for LIBSVM text: the index of the first feature
    target: tuple[str, ...] = ()
    weight: str | None = None
    offset: str | None = None

    @property
    def feature_names(self) -> list[str] | None:
        return None if self.columns is None else ["=".join(key) for column in self.columns for key in column.keys]

    def names_of(self, features: Iterable[int]) -> list[str]:
        """Their names, or else their numbers as the file counted them."""
        names, base = self.feature_names, self.index_base or 0
        return [names[j] if names else str(j + base) for j in features]

    @property
    def width(self) -> int:
        """How many features the columns give."""
        return sum(len(column.keys) for column in self.columns or ())

    @property
    def column_of(self) -> Indices | None:
        """For each feature, the number of its column. None if each is a column of its own."""
        if not any(column.levels for column in self.columns or ()):
            return None
        widths = [len(column.keys) for column in self.columns or ()]
        return np.arange(len(widths)).repeat(widths)

    def with_baselines(self, dropped: bool = True) -> Schema:
        """Without a feature for the first level of each factor, or with it."""
        if self.columns is None:
            return self
        return replace(self, columns=tuple(c._replace(baseline=dropped and bool(c.levels)) for c in self.columns))


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `read_data` returns. It unpacks as `X, y`, and that X brings the weights, offsets and schema with it."""

    X: Any
    y: NDArray | None = None
    sample_weight: NDArray | None = None
    offset: NDArray | None = None
    schema: Schema = Schema()
    notes: tuple[str, ...] = ()  # what the reader skipped or decided
    kept: NDArray | None = None  # if rows were dropped, which of the file's rows were not

    def __iter__(self) -> Any:
        return iter((self.X, self.y))

    def __getitem__(self, position: int) -> Any:
        return (self.X, self.y)[position]

    @property
    def feature_names(self) -> list[str] | None:
        return self.schema.feature_names

    def target_for(self, loss: Any) -> Any:
        """y. LIBSVM text has labels whether or not they are wanted, so a loss that takes no target gets none."""
        return None if loss.target == "none" and self.schema.index_base is not None else self.y

    def y_like(self, schema: Schema) -> Any:
        """y, with its columns in the order of the `schema`'s targets if they have the same names."""
        own, wanted = self.schema.target, schema.target
        if own == wanted or sorted(own) != sorted(wanted):
            return self.y
        return np.asarray(self.y)[:, [own.index(name) for name in wanted]]

    @property
    def summary(self) -> str:
        storage = f", {self.X.nnz:,} stored entries" if hasattr(self.X, "nnz") else ""
        return f"{counted(self.X.shape[0], 'row')}, {counted(self.X.shape[1], 'feature')}{storage}"

    def __repr__(self) -> str:
        return f"Dataset({self.summary})"


# By the id of a matrix that a reader returned, for as long as it lives. `X, y = read_data(...)` would otherwise lose
# the weights and offsets, and the index base and the coding by which a test file must be read.
_ORIGINS: dict[int, tuple[tuple[int, ...], dict[str, Any]]] = {}


def remember(data: Dataset) -> None:
    fields = {"sample_weight": data.sample_weight, "offset": data.offset, "schema": data.schema}
    _ORIGINS[id(data.X)] = data.X.shape, fields
    weakref.finalize(data.X, _ORIGINS.pop, id(data.X), None)


def recall(X: Any, **given: Any) -> Dataset:
    """X with the `given` fields, and else what was read beside it but for y. A copy or a slice of X comes alone."""
    shape, fields = _ORIGINS.get(id(X), (None, {}))
    if shape is None or X.shape == shape:
        return Dataset(X, **fields | given)
    # It was resized in place. An index base still holds.
    return Dataset(X, schema=Schema(index_base=fields["schema"].index_base), **given)
