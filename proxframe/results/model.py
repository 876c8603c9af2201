"""A fitted linear model, and its predictions."""

import html
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe import text
from proxframe.cluster import is_partitioned
from proxframe.contracts import Labels
from proxframe.data.sample import check_offset, check_weights
from proxframe.data.targets import class_of, code_targets
from proxframe.errors import InputError, warn
from proxframe.io.frames import is_frame
from proxframe.io.inputs import conform, spelled_as
from proxframe.io.model_format import write_model
from proxframe.io.schema import Schema
from proxframe.matrix import as_matrix
from proxframe.results.concordance import concordance

SHOWN = 20  # coefficients in a display
_SHOWN_OUTPUTS = 8
_BLOCK_ENTRIES = 2**16
_MAIN_ROLES = ("loss", "function", "prox", "ridge", "method")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model:
    """New data may be an array, a sparse matrix, a Dataset or a frame. Named columns are matched by name."""

    x: NDArray  # one coefficient a feature, or features by outputs
    intercept: Any  # a number, or one for each output
    loss: Any
    prox: Any = None  # None if it was saved with a plugin that is not installed
    classes: NDArray | None = None
    parts: dict[str, str]  # the spec of everything that ran
    schema: Schema = field(default_factory=Schema)
    deviations: NDArray | None = None  # of the columns, if the fit standardised them. A model file leaves them out

    @property
    def feature_names(self) -> list[str] | None:
        """None unless it was fitted to named columns. A level of a factor is `column=level`."""
        return self.schema.feature_names

    @property
    def n_active(self) -> int:
        """How many features have a coefficient that is not zero."""
        return int(np.count_nonzero(self.x.reshape(len(self.x), -1).any(axis=1)))

    @property
    def output_names(self) -> list[str]:
        """A name for each column of a matrix x: its class or its target."""
        if self.x.ndim == 1:
            return ["coefficient"]
        if self.classes is not None:
            return [text.label(label) for label in self.classes.tolist()]
        named = len(self.schema.target) == self.x.shape[1]
        return list(self.schema.target) if named else [f"output_{k + 1}" for k in range(self.x.shape[1])]

    def scores(self, X: Any, offset: Any = None) -> NDArray:
        """X x + intercept + offset."""
        self._require_linear("predict")
        if is_partitioned(X):
            return self._lazily(self.scores, X, offset, lambda scores: scores)
        data = conform(X, self.schema, len(self.x), offset)
        matrix = as_matrix(data.X)
        if matrix.n_columns != len(self.x):
            raise InputError(
                f"X has {matrix.n_columns} features, but the model has {len(self.x)}; "
                "if it comes from a file, read it with read_data(path, like=model)"
            )
        with np.errstate(all="ignore"):
            scores = _product(matrix.unwrap(), self.x) + self.intercept
        if not np.isfinite(scores).all():
            raise InputError(f"X must be finite, but row {np.argwhere(~np.isfinite(scores))[0, 0]} is not")
        offsets = check_offset(data.offset, matrix.n_rows, scores.size // matrix.n_rows)
        return scores if offsets is None else scores + offsets.T.reshape(scores.shape)

    def predict(self, X: Any, offset: Any = None) -> NDArray:
        """Labels for a classifier, and otherwise means."""
        if is_partitioned(X):
            return self._lazily(self.predict, X, offset, self._predictions)
        predictions = self._predictions(self.scores(X, offset))
        if self.classes is None and np.isinf(predictions).any():
            warn("some predictions overflow; `scores` (--scores) gives them before the inverse link")
        return predictions

    def _lazily(self, method: Any, X: Any, offset: Any, from_scores: Any) -> Any:
        """A Dask array of `method` on each partition."""
        from proxframe.cluster.chunks import map_rows

        return map_rows(method, X, offset, from_scores(np.zeros((1, *self.x.shape[1:]))))

    def _predictions(self, scores: NDArray) -> NDArray:
        if self.classes is None:
            return self.loss.mean(scores)
        return self.classes[class_of(scores)]

    def predict_proba(self, X: Any, offset: Any = None) -> NDArray:
        """Rows by `classes`."""
        if is_partitioned(X):
            return self._lazily(self.predict_proba, X, offset, self._probabilities)
        return self._probabilities(self.scores(X, offset))

    def _probabilities(self, scores: NDArray) -> NDArray:
        probabilities = self.loss.probabilities(scores)
        if probabilities is None:
            raise InputError(f"{self.loss.label} gives no probabilities")
        return probabilities

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None) -> dict[str, float]:
        """The mean `loss` without the penalty; also `accuracy` (classes), `rmse` and `r2`, or `concordance`."""
        if is_partitioned(X):
            raise InputError("evaluate needs the rows on this machine; predict leaves them on the workers")
        if y is None and is_frame(X) and self.schema.target and set(self.schema.target) <= set(X.columns):
            y = list(self.schema.target)
        data = conform(X, self.schema, len(self.x), offset, y, sample_weight)
        scores = self.scores(data.X, data.offset)
        weights = check_weights(data.sample_weight, len(scores))
        y = spelled_as(self.classes, data.y_like(self.schema))
        targets, _ = code_targets(self.loss, y, weights, self.classes)
        z, labels = np.ascontiguousarray(np.atleast_2d(scores.T)), Labels(targets=targets, weights=weights)
        if self.loss.target == "vector" and len(targets) != len(z):
            raise InputError(f"y has {len(targets)} columns, but the model has {len(z)} outputs")
        found = {"loss": self.loss.bind(labels).block_value(labels, z, 0, weights.size)}
        with np.errstate(all="ignore"):
            predictions = self._predictions(scores)
            if self.classes is not None:
                found["accuracy"] = np.average(predictions == np.asarray(y).ravel(), weights=weights / weights.max())
            elif self.loss.target == "survival":
                found["concordance"] = concordance(scores, targets, weights)
            elif self.loss.target != "none":
                error = (weights * (predictions.T - targets) ** 2).sum()
                spread = (weights * (targets - (weights * targets).sum(axis=1, keepdims=True)) ** 2).sum()
                varies = np.ptp(targets[:, weights > 0], axis=1).any()
                found |= {"rmse": np.sqrt(error / len(targets)), "r2": 1 - error / spread if varies else np.nan}
        return {name: float(value) for name, value in found.items()}

    def coefficients(self, largest: int | None = None) -> dict[str, list[Any]]:
        """A table, as named columns: `feature`, then one for each output. The intercept comes first, if it is not 0.

        It has every feature, or the `largest` that are not zero, as in `ranking`. Features with no names are
        numbered as their LIBSVM file numbers them, or else from 0.
        """
        x = self.x.reshape(len(self.x), -1)
        rows = np.arange(len(x)) if largest is None else self.ranking(largest)
        features, values = self.schema.names_of(rows.tolist()), x[rows]
        if np.any(self.intercept):
            features, values = ["(intercept)", *features], np.vstack([np.ravel(self.intercept), values])
        outputs = [f"{name} (output)" if name == "feature" else name for name in self.output_names]
        return {"feature": features, **dict(zip(outputs, values.T.tolist(), strict=True))}

    def ranking(self, count: int) -> NDArray:
        """Up to this many of the features in use, by the falling size of their coefficients, times any `deviations`."""
        sizes = np.abs(self.x.reshape(len(self.x), -1)).max(axis=1)
        sizes = sizes if self.deviations is None else sizes * self.deviations
        rows = np.flatnonzero(sizes)
        return rows[np.argsort(-sizes[rows], kind="stable")[:count]]

    def save(self, path: Any) -> None:
        """Write the model as JSON, for `load_model`. A save that fails leaves the old file whole."""
        self._require_linear("save")
        write_model(self, path, self._outcome())

    def _require_linear(self, action: str) -> None:
        if getattr(self.loss, "kind", None) != "loss":
            raise InputError(f"a result of `minimize` is no linear model, so there is nothing to {action}; use its x")

    def _outcome(self) -> dict[str, Any]:
        return {}

    def facts(self) -> list[tuple[str, str]]:
        """The lines of the display that come above the coefficients."""
        partners = ", ".join(f"{role} {spec}" for role, spec in self.parts.items() if role not in _MAIN_ROLES)
        facts = [(role, self.parts[role]) for role in _MAIN_ROLES if role in self.parts]
        if partners:
            facts.append(("with", partners))
        if self.deviations is not None:
            facts.append(("standardized", "x is in the original units, and ranked by its effect on unit columns"))
        if self.classes is not None:
            facts.append(("classes", text.listing([text.label(label) for label in self.classes.tolist()], 10)))
        return [*facts, ("non-zeros", f"{np.count_nonzero(self.x):,} of {text.counted(self.x.size, 'coefficient')}")]

    def _shown(self, largest: int) -> tuple[list[str], list[tuple[Any, ...]], str]:
        """The header and the rows of the coefficients to display, and a remark on what is left out."""
        columns = self.coefficients(largest)
        header = list(columns)[: _SHOWN_OUTPUTS + 1]
        rows = [(text.shorten(name, 50), *rest) for name, *rest in zip(*(columns[key] for key in header), strict=True)]
        hidden = self.n_active - largest
        left_out = [(hidden, "smaller row"), (len(columns) - len(header), "more output")]
        remark = " and ".join(text.counted(count, noun) for count, noun in left_out if count > 0)
        return [text.shorten(name, 20) for name in header], rows, remark and f"... and {remark}"

    def summary(self, largest: int = SHOWN, more: list[tuple[str, str]] | None = None) -> str:
        """The facts, any `more` of them, and the `largest` coefficients."""
        header, rows, remark = self._shown(largest)
        coefficients = [text.table(rows, header) + (remark and "\n" + remark)] if rows and largest else []
        return "\n\n".join([text.table(self.facts() + (more or [])), *coefficients])

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        header, rows, remark = self._shown(SHOWN)
        facts = "".join(f"<tr>{_cells('th', [name])}{_cells('td', [value])}</tr>" for name, value in self.facts())
        body = "".join(f"<tr>{_cells('td', row)}</tr>" for row in rows)
        coefficients = f"<table><thead><tr>{_cells('th', header)}</tr></thead><tbody>{body}</tbody></table>"
        tables = f"<table>{facts}</table>{coefficients if rows else ''}{remark and f'<p>{remark}</p>'}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}</div>'


def _product(X: Any, x: NDArray) -> NDArray:
    """NumPy would first copy all of a float32 matrix to doubles."""
    if not isinstance(X, np.ndarray) or X.dtype == x.dtype:
        return X @ x
    rows = max(_BLOCK_ENTRIES // X.shape[1], 16)
    return np.concatenate([X[start : start + rows] @ x for start in range(0, len(X), rows)])


def _cells(tag: str, values: Any) -> str:
    sides = ("right" if isinstance(value, float) else "left" for value in values)
    return "".join(
        f'<{tag} style="text-align: {side}">{html.escape(text.cell(value))}</{tag}>'
        for value, side in zip(values, sides, strict=True)
    )
