"""Checking and coding y, by the kind of target that the loss declares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Table
from proxframe.contracts import Loss
from proxframe.errors import InputError
from proxframe.matrix.convert import as_array, as_numbers

MAX_CLASSES = 1000
# The objective is about the square of the largest target, and must neither overflow nor vanish.
_FAINTEST, _LARGEST = 1e-140, 1e140


def require(holds: NDArray, values: NDArray, name: str, rule: str) -> None:
    """Raise an error that names the first row at which `holds` is false."""
    if not holds.all():
        place = np.unravel_index(np.argmin(holds), holds.shape)
        raise InputError(f"{name} must be {rule}, but row {place[0]} (counting from 0) holds {values[place]}")


def class_of(scores: NDArray) -> NDArray:
    """The number of each row's class, from one score a row or one for each class."""
    return (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)


def as_finite(values: Any, name: str, n_rows: int) -> NDArray:
    """Finite float64 numbers, one entry or one row of them for each row of X."""
    array = _one_per_row(as_numbers(values, name), name, n_rows).astype(np.float64, copy=False)
    require(np.isfinite(array), array, name, "finite, with no NaN or infinity")
    return array


def _one_per_row(array: NDArray, name: str, n_rows: int) -> NDArray:
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have one entry for each row of X, but its shape is {array.shape}")
    if len(array) != n_rows:
        raise InputError(f"the lengths differ: X has {n_rows} rows and {name} has {len(array)}")
    return array[:, 0] if array.shape[1:] == (1,) else array


def has_classes(loss: Loss) -> bool:
    return loss.target in ("binary", "classes")


def code_targets(loss: Loss, y: Any, weights: NDArray, classes: NDArray | None = None) -> tuple[Table, NDArray | None]:
    """y as kernels see it (columns by rows), and the sorted labels if it holds classes.

    Pass the training `classes` to code held-out labels the same way.
    """
    n_rows = weights.size
    if loss.target == "none":
        if y is not None:
            raise InputError(f"{loss.label} takes no target; pass y=None")
        return np.zeros((1, n_rows)), None
    if y is None:
        raise InputError(f"{loss.label} needs a target y")
    if has_classes(loss):
        return _code_classes(loss, as_labels(loss, y, n_rows), weights, classes)
    values = _one_per_row(as_numbers(y, "y"), "y", n_rows).astype(np.float64, copy=False)
    usual = _FAINTEST < max(values.max(initial=0.0), -values.min(initial=0.0)) < _LARGEST
    if not usual:
        as_finite(values, "y", n_rows)
    if loss.target == "survival":
        if values.shape[1:] != (2,):
            raise InputError(f"{loss.label} needs two columns in y: the time, and 1 for an event or 0 if censored")
        require((values[:, 1] == 0) | (values[:, 1] == 1), values[:, 1], "the event column of y", "0 or 1")
    elif values.ndim == 2 and loss.target != "vector":
        raise InputError(f"{loss.label} takes one target a row, but y has {values.shape[1]} columns")
    elif loss.target in ("positive", "non-negative"):
        allowed = values > 0 if loss.target == "positive" else values >= 0
        require(allowed | (weights == 0), values, f"y for {loss.label}", loss.target)
    targets = np.ascontiguousarray(np.atleast_2d(values.T))
    if loss.target != "survival" and not usual:
        size = np.abs(targets[:, weights > 0]).max()
        if size and not _FAINTEST < size < _LARGEST:
            raise InputError(f"y reaches {size:.3g}; rescale y so that it reaches between {_FAINTEST} and {_LARGEST}")
    return targets, None


def as_labels(loss: Loss, y: Any, n_rows: int) -> NDArray:
    labels = _one_per_row(as_array(y, "y"), "y", n_rows)
    if labels.ndim == 2:
        raise InputError(f"{loss.label} takes one label a row, but y has {labels.shape[1]} columns")
    if labels.dtype.kind == "O":
        texts = np.array([isinstance(label, str) for label in labels])
        if texts.any():
            require(texts, labels, "y", "all text or all numbers, with none missing")
        labels = labels.astype(str) if texts.any() else as_numbers(labels.tolist(), "y")
    if labels.dtype.kind not in "USbiu":
        as_finite(labels, "y", n_rows)
    return labels


def _code_classes(loss: Loss, labels: NDArray, weights: NDArray, classes: NDArray | None) -> tuple[Table, NDArray]:
    if classes is None:
        classes = _distinct(labels if weights.all() else labels[weights > 0])
        if len(classes) < 2:
            raise InputError(f"y has only one class ({classes[0]}); {loss.label} needs at least two")
        if len(classes) > (limit := 2 if loss.target == "binary" else MAX_CLASSES):
            shown = ", ".join(map(str, classes[:4])) + (", ..." if len(classes) > 4 else "")
            raise InputError(f"y has {len(classes):,} classes ({shown}); {loss.label} takes at most {limit:,}")
    else:
        require(np.isin(labels, classes) | (weights == 0), labels, "y", "one of the training labels")
    if loss.target == "binary":
        return (2.0 * (labels == classes[1]) - 1.0)[np.newaxis], classes
    return (labels == classes[:, np.newaxis]).astype(np.float64), classes


def _distinct(labels: NDArray) -> NDArray:
    if labels.dtype.kind not in "US":  # two numeric labels are common, and found without sorting
        low, high = labels.min(), labels.max()
        if low < high and ((labels == low) | (labels == high)).all():
            return np.array([low, high])
    return np.unique(labels)
