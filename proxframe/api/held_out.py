"""Scoring the points of a path on rows that they were not fitted to."""

from dataclasses import replace
from typing import Any

import numpy as np

from proxframe.api.folds import Fold
from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Labels, Loss
from proxframe.data import Sample
from proxframe.data.sample import subsample
from proxframe.data.targets import class_of, has_classes
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.objective import CHECKED
from proxframe.engine.problem import Coordinates
from proxframe.engine.quadratic.condensed import condensed
from proxframe.errors import InputError, suggest
from proxframe.fusion import Team
from proxframe.matrix.reshape import take_columns
from proxframe.results.path import Point

SCORINGS = ("loss", "error", "mse", "mae")
_SCORED_TO = 1e-7


def check_scoring(scoring: Any, loss: Loss) -> None:
    if not isinstance(scoring, str) or scoring not in SCORINGS:
        raise InputError(f"unknown scoring {scoring!r:.60}. {suggest(str(scoring), SCORINGS)}")
    numeric = loss.target not in ("survival", "none")
    suitable = ["loss", *(["error"] if has_classes(loss) else ["mse", "mae"] if numeric else [])]
    if scoring not in suitable:
        raise InputError(f"scoring {scoring!r} does not suit {loss.label}; use {' or '.join(map(repr, suitable))}")


class Fits:
    """The points of a path in the user's units, on just the features that any of them uses."""

    def __init__(self, points: list[Point], coordinates: Coordinates) -> None:
        (features, outputs), self.points = coordinates.shape, points
        used = np.zeros((features + coordinates.intercept, outputs), bool)
        used[0] = used[features:] = True
        for point in points:
            used.reshape(-1)[point.places] = True
        kept = used.max(axis=1)
        self.features: Indices = kept[:features].nonzero()[0]
        self.size, self._places = np.count_nonzero(kept) * outputs, np.repeat(kept, outputs).cumsum() - 1
        self.intercept = coordinates.intercept
        self.centre, self.gain = (v[self.features] for v in coordinates.centre_and_gain())

    def vector(self, point: Point) -> Vector:
        if isinstance(point.places, slice):
            return point.values
        x = np.zeros(self.size)
        x[self._places[point.places]] = point.values
        return x


def held_out_scores(sample: Sample, loss: Loss, fold: Fold, fits: Fits, scoring: str, team: Team) -> Vector:
    """The mean score of each fit on the fold's test rows."""
    if loss.separable_rows:
        return _scores(subsample(sample, fold.test), loss, fits, scoring, team)
    # Where rows depend on each other, as in risk sets, a small fold alone says little. Verweij and van Houwelingen's
    # score is what the test rows add to the loss of the training rows.
    both = subsample(sample, np.concatenate([fold.train, fold.test]))
    weights, loss = both.labels.weights, loss.bind(both.labels)  # so that both sums are in the same units
    training = Labels(targets=both.labels.targets, weights=weights * (np.arange(weights.size) < fold.train.size))
    with_test, without = (_scores(rows, loss, fits, scoring, team) for rows in (both, replace(both, labels=training)))
    return (with_test - without) / weights[fold.train.size :].sum()


def _scores(sample: Sample, loss: Loss, fits: Fits, scoring: str, team: Team) -> Vector:
    if fits.features.size < sample.matrix.n_columns:
        sample = replace(sample, matrix=take_columns(sample.matrix, fits.features, team))
    model, scores = LinearModel(sample, loss, fits.intercept, team), np.empty(len(fits.points))
    model.set_coordinates(fits.centre, fits.gain)
    if scoring == "loss":  # a value takes half a pass
        model = condensed(model, fits.vector(fits.points[0]), len(fits.points) // 2, _SCORED_TO)
    for place, point in enumerate(fits.points):
        scores[place] = model.objective.value(fits.vector(point), CHECKED)
        if scoring != "loss":
            errors = _errors(model.slots[CHECKED], sample.labels.targets, loss, scoring)
            scores[place] = (sample.labels.weights * errors).sum()
    return scores


def _errors(z: Table, targets: Table, loss: Loss, scoring: str) -> Vector:
    """Of each row, given its scores z."""
    if scoring == "error":
        return class_of(z[0]) != class_of(targets[0]) if len(z) == 1 else class_of(z.T) != class_of(targets.T)
    residuals = np.abs(loss.mean(z.T).T - targets)
    return (residuals**2 if scoring == "mse" else residuals).mean(axis=0)
