"""Scoring the points of a path on rows that they were not fitted to."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from proxframe.api.folds import Fold
from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Labels, Loss
from proxframe.data import Sample
from proxframe.data.sample import subsample
from proxframe.data.targets import class_of, has_classes
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.linear.null_model import least_value
from proxframe.engine.objective import CHECKED, NOTHING
from proxframe.engine.problem import Coordinates
from proxframe.errors import InputError, suggest
from proxframe.fusion import Team
from proxframe.matrix.products import lines_times
from proxframe.matrix.reshape import take_columns
from proxframe.results.path import Point
from proxframe.results.validation import SCORINGS

_AT_A_TIME = 2**20  # scores, or coefficients


def check_scoring(scoring: Any, loss: Loss) -> None:
    if not isinstance(scoring, str) or scoring not in SCORINGS:
        raise InputError(f"unknown scoring {scoring!r:.60}. {suggest(str(scoring), SCORINGS)}")
    numeric = loss.target not in ("survival", "none")
    suitable = ["loss", *(["error"] if has_classes(loss) else ["mse", "mae"] if numeric else [])]
    if scoring not in suitable:
        raise InputError(f"scoring {scoring!r} does not suit {loss.label}; use {' or '.join(map(repr, suitable))}")


class Fits:
    """The points of a path, on just the features that any of them uses."""

    def __init__(self, points: list[Point], coordinates: Coordinates) -> None:
        (features, self.outputs), self.points, self.coordinates = coordinates.shape, points, coordinates
        used = np.zeros((features + coordinates.intercept, self.outputs), bool)
        used[0] = used[features:] = True
        for point in points:
            used.reshape(-1)[point.places] = True
        kept = used.max(axis=1)
        self.features: Indices = kept[:features].nonzero()[0]
        self._places = np.repeat(kept, self.outputs).cumsum() - 1
        self.centre, self.gain = (v[self.features] for v in coordinates.centre_and_gain())

    def scores(self, X: Any) -> Iterator[Table]:
        """Of each point, outputs by rows, on those features of X. One product serves many points."""
        width = self.features.size
        count = max(1, max(_AT_A_TIME, X.size // 8) // (max(X.shape[0], width) * self.outputs))
        for batch in itertools.batched(self.points, count, strict=False):
            table = np.zeros((len(batch), width + 1, self.outputs))  # the last row has any intercepts
            for row, point in zip(table.reshape(len(batch), -1), batch, strict=True):
                row[self._places[point.places]] = point.values
            lines = table.transpose(0, 2, 1).reshape(-1, width + 1)
            x = lines[:, :-1] * self.gain
            scores = lines_times(x, X.T)
            scores += (lines[:, -1] - x @ self.centre)[:, np.newaxis]
            yield from scores.reshape(len(batch), self.outputs, -1)


class Scores(NamedTuple):
    means: Vector  # one for each fit
    # The part of them that comes with the targets, whatever the fit. Its spread over the folds is no error.
    baseline: float = 0.0


def held_out_scores(sample: Sample, loss: Loss, fold: Fold, fits: Fits, scoring: str) -> Scores:
    """On the fold's test rows."""
    if loss.separable_rows:
        return scores_on(subsample(sample, fold.test), loss, fits, scoring)
    # Where rows depend on each other, as in risk sets, a small fold alone says little. Verweij and van Houwelingen's
    # score is what the test rows add to the loss of the training rows.
    both = subsample(sample, np.concatenate([fold.train, fold.test]))
    weights, loss = both.labels.weights, loss.bind(both.labels)  # so that both sums are in the same units
    training = Labels(targets=both.labels.targets, weights=weights * (np.arange(weights.size) < fold.train.size))
    with_test, without = (scores_on(rows, loss, fits, scoring) for rows in (both, replace(both, labels=training)))
    share = weights[fold.train.size :].sum()
    return Scores((with_test.means - without.means) / share, (with_test.baseline - without.baseline) / share)


def scores_on(sample: Sample, loss: Loss, fits: Fits, scoring: str) -> Scores:
    """On all these rows."""
    team = Team.of(1)  # the products go to BLAS, whose threads would spin against helpers
    if fits.features.size < sample.matrix.n_columns:
        sample = replace(sample, matrix=take_columns(sample.matrix, fits.features, team))
    model, scores = LinearModel(sample, loss, False, team), np.empty(len(fits.points))
    for place, z in enumerate(fits.scores(sample.matrix.unwrap())):
        model.slots[CHECKED] = z if sample.offset is None else z + sample.offset
        if scoring == "loss":
            scores[place] = model.objective.value(NOTHING, CHECKED)
        else:
            errors = _errors(model.slots[CHECKED], sample.labels.targets, loss, scoring)
            scores[place] = (sample.labels.weights * errors).sum()
    return Scores(scores, _baseline(model) if scoring == "loss" else 0.0)


def _baseline(model: LinearModel) -> float:
    """The loss of a perfect fit, which makes the rest half a deviance. Where rows are coupled, that of no fit."""
    if not model.loss.separable_rows:
        return model.objective.value(np.zeros(model.size), CHECKED)
    return least if math.isfinite(least := least_value(model)) else 0.0


def _errors(z: Table, targets: Table, loss: Loss, scoring: str) -> Vector:
    """Of each row, given its scores z."""
    if scoring == "error":
        return class_of(z[0]) != class_of(targets[0]) if len(z) == 1 else class_of(z.T) != class_of(targets.T)
    residuals = np.abs(loss.mean(z.T).T - targets)
    return (residuals**2 if scoring == "mse" else residuals).mean(axis=0)
