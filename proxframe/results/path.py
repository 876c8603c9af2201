"""What `path` returns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe import text
from proxframe.arrays import Indices, Vector
from proxframe.engine.certificates.certifier import Assessment
from proxframe.engine.driver import Outcome, Status, ending
from proxframe.engine.history import History
from proxframe.engine.parts import Parts
from proxframe.engine.problem import Coordinates
from proxframe.fusion import lazy
from proxframe.io.schema import Schema
from proxframe.results.result import Result

SHOWN = 12  # points in a display


class Point(NamedTuple):
    """One solution, in the engine's coordinates. Only the entries that are not zero are kept."""

    alpha: float
    places: Indices | slice
    values: Vector
    assessment: Assessment
    status: Status
    history: History
    finisher: Parts | None
    seconds: float

    @classmethod
    def of(cls, alpha: float, outcome: Outcome, seconds: float) -> Point:
        x, assessment, status, history, finisher = outcome
        places = (x != 0).nonzero()[0]
        kept = slice(None) if 2 * places.size > x.size else places
        return cls(alpha, kept, x[kept], assessment, status, history, finisher, seconds)

    def coefficients(self, size: int) -> tuple[Indices, Vector]:
        """The places and values of the non-zeros among the first `size` entries."""
        if isinstance(self.places, slice):
            places = self.values[:size].nonzero()[0]
            return places, self.values[places]
        count = self.places.searchsorted(size)
        return self.places[:count], self.values[:count]

    def to_user(self, coordinates: Coordinates) -> tuple[Any, Any]:
        """x and the intercept."""
        return coordinates.to_user(self.dense(coordinates))

    def dense(self, coordinates: Coordinates) -> Vector:
        features, outputs = coordinates.shape
        point = np.zeros((features + coordinates.intercept) * outputs)
        point[self.places] = self.values
        return point

    @property
    def message(self) -> str:
        return ending(self.status, self.assessment)


def count_active(points: list[Point], coordinates: Coordinates) -> Indices:
    """How many features each point uses."""
    features, outputs = coordinates.shape
    supports = (point.coefficients(features * outputs)[0] for point in points)
    return np.array([(places if outputs == 1 else np.unique(places // outputs)).size for places in supports])


def shortfall(points: list[Point], done: int, wanted: int, noun: str = "alpha") -> str | None:
    """One sentence on the fits that failed, which are among `points`, or were never reached. None if all is well."""
    failed = [point for point in points if point.status != "converged"]
    remarks = []
    if done < wanted:
        remarks.append(f"stopped after {done:,} of {text.counted(wanted, noun)}")
    if failed:
        counts = ", ".join(f"{count:,} {status}" for status, count in Counter(p.status for p in failed).items())
        remarks.append(
            f"{len(failed):,} of {text.counted(done, noun)} did not converge ({counts}); "
            f"the first, at alpha {failed[0].alpha:.6g}, is {failed[0].message}"
        )
    return "; ".join(remarks) or None


def evenly(count: int, most: int) -> list[int]:
    """At most `most` places in range(count), with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Path:
    """A solution for each alpha. `path[i]` is the i-th as a full Result; the arrays have an entry for each."""

    _points: list[Point]
    _coordinates: Coordinates
    _parts: Parts
    schema: Schema
    classes: NDArray | None
    message: str  # "converged", or what went wrong
    seconds: float  # without compiling

    @property
    def converged(self) -> bool:
        """Whether every alpha was reached and has converged."""
        return self.message == "converged"

    @property
    def parts(self) -> dict[str, str]:
        """The spec of everything that ran for the last point, without the alpha."""
        return (self._points[-1].finisher or self._parts).specs() | {"prox": self._parts.prox.spec_without("alpha")}

    @property
    def feature_names(self) -> list[str] | None:
        return self.schema.feature_names

    @property
    def alphas(self) -> Vector:
        return np.array([point.alpha for point in self._points])

    @lazy
    def x(self) -> NDArray:
        """Alphas by features, and by outputs if there are several."""
        coordinates = self._coordinates
        x = np.zeros((len(self), *coordinates.user_shape[: 2 - coordinates.flat]))
        for row, (places, values) in zip(x.reshape(len(self), -1), self.sparse_rows(), strict=True):
            row[places] = values
        return x

    def sparse_rows(self) -> Iterator[tuple[Indices, Vector]]:
        """For each alpha, the places and values of the coefficients that are not zero. A matrix x counts as flat."""
        (features, outputs), deviations = self._coordinates.shape, self._coordinates.deviations
        for point in self._points:
            places, values = point.coefficients(features * outputs)
            own = values if deviations is None else values / deviations[places // outputs]
            yield self._coordinates.user_places(places), own

    @lazy
    def intercepts(self) -> NDArray:
        narrow = replace(self._coordinates, used=None)  # spares building each x at its full width
        return np.array([point.to_user(narrow)[1] for point in self._points])

    @property
    def n_active(self) -> Indices:
        """How many features have a coefficient that is not zero."""
        return count_active(self._points, self._coordinates)

    @property
    def objectives(self) -> Vector:
        return np.array([point.assessment.objective for point in self._points])

    @property
    def certificates(self) -> Vector:
        return np.array([point.assessment.certificate for point in self._points])

    @property
    def iterations(self) -> Indices:
        return np.array([point.history.iterations for point in self._points])

    @property
    def statuses(self) -> list[str]:
        return [point.status for point in self._points]

    def __len__(self) -> int:
        return len(self._points)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        point = self._points[index]
        parts = replace(point.finisher or self._parts, prox=self._parts.prox.replace(alpha=point.alpha))
        x, intercept = point.to_user(self._coordinates)
        model = {"x": x, "intercept": intercept, "schema": self.schema, "classes": self.classes}
        return Result.of(point, parts, point.seconds, deviations=self._coordinates.user_deviations, **model)

    def __iter__(self) -> Iterator[Result]:
        return (self[place] for place in range(len(self)))

    def table(self) -> dict[str, Any]:
        """A row for each alpha, as named columns."""
        return {
            "alpha": self.alphas,
            "active": self.n_active,
            "objective": self.objectives,
            "certificate": self.certificates,
            "iterations": self.iterations,
            "status": np.array(self.statuses),
        }

    def name_places(self, places: Indices) -> tuple[list[str], list[str]]:
        """The feature and the output of each place in a flat x."""
        output_names = self[0].output_names
        features, outputs = (part.tolist() for part in np.divmod(places, len(output_names)))
        return self.schema.names_of(features), [output_names[c] for c in outputs]

    def coefficients(self) -> dict[str, list[Any]]:
        """A row for each intercept and coefficient that is not zero, with its alpha, feature and any output."""
        table: dict[str, list[Any]] = {"alpha": [], "feature": [], "output": [], "coefficient": []}
        intercepts, rows = self.intercepts.reshape(len(self), -1), list(self.sparse_rows())
        names = self.name_places(np.concatenate([places for places, _ in rows]))
        named, output_names = zip(*names, strict=True), self[0].output_names
        for alpha, own, (_, values) in zip(self.alphas.tolist(), intercepts.tolist(), rows, strict=True):
            entries = [("(intercept)", output, value) for output, value in zip(output_names, own, strict=True) if value]
            for entry in entries + [(*next(named), value) for value in values.tolist()]:
                for column, cell in zip(table.values(), (alpha, *entry), strict=True):
                    column.append(cell)
        if self._coordinates.flat:
            del table["output"]
        return table

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None) -> dict[str, Vector]:
        """`Model.evaluate` for each alpha."""
        scores = [result.evaluate(X, y, sample_weight, offset) for result in self]
        return {name: np.array([score[name] for score in scores]) for name in scores[0]}

    def as_dict(self, with_x: bool = True) -> dict[str, Any]:
        names = "converged message seconds parts classes feature_names alphas n_active objectives certificates"
        fields = [*names.split(), "iterations", "statuses", "intercepts", *["x"] * with_x]
        return {name: getattr(self, name) for name in fields}

    def summary(self, shown: int = SHOWN, more: list[tuple[str, str]] | None = None, beside: Any = None) -> str:
        """The parts, any `more` facts, and `shown` points, evenly spread, with any columns `beside` them."""
        facts = [*self.parts.items(), ("status", self.message), ("time", text.duration(self.seconds)), *(more or [])]
        columns = self.table() | (beside or {})
        columns["certificate"] = np.array([float(f"{value:.2g}") for value in columns["certificate"]])
        return "\n\n".join([text.table(facts), some_rows(columns, evenly(len(self), shown))])

    def __repr__(self) -> str:
        return self.summary()

    def plot(self, file: Any) -> None:
        """Draw the coefficients against alpha, to a .png, .svg or .pdf file."""
        from proxframe.plots.path import plot_path

        plot_path(self, file)


def some_rows(columns: dict[str, NDArray], places: list[int]) -> str:
    """Those rows of a table with a row for each alpha, numbered."""
    rows = zip(places, *(column[places].tolist() for column in columns.values()), strict=True)
    count = len(columns["alpha"])
    return text.table(rows, ["#", *columns]) + f"\n({len(places):,} of {count:,} alphas)" * (len(places) < count)
