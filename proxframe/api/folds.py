"""Splitting the rows into folds."""

import numbers
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe import text
from proxframe.api.options import whole
from proxframe.arrays import Indices
from proxframe.contracts import Labels, Loss
from proxframe.data import Sample
from proxframe.errors import InputError

_FORMS = "a count, a label for each row, a column's name, a list of (train, test) pairs or a scikit-learn splitter"


class Fold(NamedTuple):
    """Rows of positive weight."""

    train: Indices
    test: Indices


class _Labelled:
    """A fold for each label, made when it is asked for, so that leaving one out does not take rows^2 of memory."""

    def __init__(self, rows: Indices, labels: Indices) -> None:
        """A row labelled -1 is never held out."""
        self.rows, self.labels, self.count = rows, labels, int(labels.max()) + 1

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> Fold:
        held = self.labels == range(self.count)[number]
        return Fold(self.rows[~held], self.rows[held])


Folds = _Labelled | list[Fold]


def make_folds(folds: Any, sample: Sample, loss: Loss, seed: int) -> Folds:
    """Rows of weight zero are in no fold, as if they were deleted."""
    n_rows, counted = sample.matrix.n_rows, sample.labels.weights > 0
    rows = counted.nonzero()[0]
    if isinstance(folds, numbers.Real):
        return _Labelled(rows, _dealt(whole("folds", folds, least=2), _strata(sample, loss)[rows], seed))
    if hasattr(folds, "get_n_splits"):
        y = sample.labels.targets[0] if loss.target in ("real", "positive", "non-negative") else _strata(sample, loss)
        folds = split_by(folds, np.empty((n_rows, 0)), y)
    if isinstance(folds, str) or not isinstance(folds, Iterable):
        raise InputError(f"folds must be {_FORMS}, not {folds!r:.60}")
    given = np.asarray(folds) if hasattr(folds, "__array__") else list(folds)
    if len(given) == 0:
        raise InputError(f"folds is empty; it must be {_FORMS}")
    if isinstance(given[0], tuple | list | np.ndarray):
        return [_checked(pair, number, counted) for number, pair in enumerate(given)]
    return _Labelled(rows, _coded(given, rows, n_rows))


def split_by(splitter: Any, X: Any, y: Any) -> list[Any]:
    """The (train, test) pairs of one of scikit-learn's."""
    try:
        return list(splitter.split(X, y))
    except ValueError as error:
        raise InputError(f"folds: {error} (for groups, pass the splitter's (train, test) pairs)") from None


def _strata(sample: Sample, loss: Loss) -> Indices:
    """Each row's class, or whether it is an event, or else 0."""
    targets = sample.labels.targets
    if loss.target == "classes":
        return targets.argmax(axis=0)
    if loss.target in ("binary", "survival"):
        return (targets[-1] > 0).astype(np.int64)
    return np.zeros(targets.shape[1], np.int64)


def _dealt(count: int, strata: Indices, seed: int) -> Indices:
    """Shuffle each stratum and deal it out. The only row of a class is never held out, or no fit could know it."""
    order = np.random.default_rng(seed).permutation(strata.size)
    order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
    order = order[np.bincount(strata)[strata[order]] > 1]
    if count > order.size:
        raise InputError(f"{count:,} folds are too many: {text.counted(order.size, 'row')} can be held out")
    labels = np.full(strata.size, -1)
    labels[order] = np.arange(order.size) % count
    return labels


def _coded(given: Any, rows: Indices, n_rows: int) -> Indices:
    if len(given) != n_rows:
        raise InputError(f"the lengths differ: X has {n_rows} rows and folds has {len(given)} labels")
    try:
        names, labels = np.unique(np.asarray(given)[rows], return_inverse=True)
    except TypeError, ValueError:
        raise InputError("the labels in folds must be all text or all numbers, with none missing") from None
    if (names != names).any():
        raise InputError("the labels in folds must not be NaN")
    if names.size < 2:
        raise InputError("folds has only one label; it needs at least two")
    return labels


def _checked(pair: Any, number: int, counted: NDArray) -> Fold:
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
        raise InputError(f"fold {number} must be a pair: the training rows and the test rows")
    sides = []
    for name, given in zip(("training", "test"), pair, strict=True):
        rows = np.asarray(given)
        if rows.dtype == bool and rows.shape == counted.shape:
            rows = rows.nonzero()[0]
        if rows.size and not (
            rows.ndim == 1 and rows.dtype.kind in "iu" and 0 <= rows.min() <= rows.max() < counted.size
        ):
            raise InputError(
                f"the {name} rows of fold {number} must be a mask, or numbers from 0 to {counted.size - 1}"
            )
        if not (rows.size and counted[rows].any()):
            raise InputError(f"fold {number} has no {name} row of positive weight")
        sides.append(np.sort(rows[counted[rows]]).astype(np.int64, copy=False))
    return Fold(*sides)


def known_classes(sample: Sample, loss: Loss, fold: Fold) -> tuple[Sample, Fold]:
    """Without the classes that the fold has no training row of. With fewer than two left, it has no test rows."""
    if sample.classes is None:
        return sample, fold
    classes = _strata(sample, loss)
    known = np.bincount(classes[fold.train], minlength=len(sample.classes)) > 0
    if known.all():
        return sample, fold
    if known.sum() < 2:
        return sample, Fold(fold.train, fold.test[:0])
    narrowed = replace(
        sample,
        labels=Labels(targets=sample.labels.targets[known], weights=sample.labels.weights),
        offset=None if sample.offset is None else sample.offset[known],
        outputs=int(known.sum()),
        classes=sample.classes[known],
    )
    return narrowed, Fold(fold.train, fold.test[known[classes[fold.test]]])
