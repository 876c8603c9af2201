"""A start for a tall problem: the mean of the fits that the partitions make, each on a slice of its own rows.

From zero, Newton's method spends most of its passes on getting close. The slices get as close in less than one.
"""

import math
import pickle
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.cluster.block import unpickled
from proxframe.cluster.model import RemoteModel
from proxframe.cluster.sample import RemoteSample
from proxframe.data import Sample
from proxframe.data.sample import subsample
from proxframe.engine.driver import Driver, State, Stopping
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.methods.newton import Newton
from proxframe.engine.parts import Parts
from proxframe.engine.prepare import prepare
from proxframe.engine.problem import Problem
from proxframe.engine.working_set.run import WorkingSetRun
from proxframe.errors import ProxframeError
from proxframe.fusion import clock

_SHARE = 1 / 12  # of a partition's rows
_LEAST_ROWS = 25  # in a slice, for each coefficient. With fewer, the fits share a bias that their mean keeps
_LEAST_ENTRIES = 2e6  # in a partition. Reading fewer takes less time than the least fit
_QUORUM = 0.8  # share of the rows whose partitions must have a fit
_STEPS = 10
_LARGEST_GRAM = 400  # rows. A wider problem starts on a working set
_EVEN = 0.3


class Guess(NamedTuple):
    """On the raw columns."""

    point: Vector  # the coefficients, and then any intercepts
    gram: Table  # the slices' Hessian, as `LinearModel.gram` lays it out. Empty if it was not taken

    def gram_for(self, problem: Problem) -> Table | None:
        """In the engine's coordinates. None if the slices have missed much of a column, as of a rare feature."""
        if not self.gram.size:
            return None
        centre, gain = problem.coordinates.centre_and_gain()
        gram = _rebased(self.gram, gain, -centre * gain)
        seen = gram.diagonal()[-gain.size :] / problem.curvatures[: gain.size]
        return gram if seen.min() > _EVEN * np.median(seen) else None


def mean_fit(model: RemoteModel, parts: Parts, standardize: bool) -> Guess | None:
    """None if it would not pay, or too few slices fit."""
    if not _pays(model.sample, parts):
        return None
    try:
        pickled = pickle.dumps(parts.prox)  # by name: one that came by value would take longer to compile than it saves
    except pickle.PicklingError, AttributeError, TypeError:
        return None
    sums = model.mean_of(_fit_slice, pickled, parts.ridge, standardize)
    point, gram = np.split(means := sums[:-1] / sums[-1], [model.size])
    if not (sums[-1] >= _QUORUM and np.isfinite(means).all()):
        return None
    return Guess(point, gram.reshape(math.isqrt(gram.size), math.isqrt(gram.size)))


def _pays(sample: RemoteSample, parts: Parts) -> bool:
    """By the shape alone, so that the answer does not depend on the workers. A quadratic loss takes one step anyway."""
    rows = sample.matrix
    if parts.loss.quadratic or not (parts.loss.convex and parts.prox.convex):
        return False
    tall = _SHARE * rows.n_rows >= _LEAST_ROWS * rows.count * (rows.n_columns + 1) * sample.outputs
    return tall and rows.entries >= _LEAST_ENTRIES * rows.count


def _fit_slice(model: LinearModel, pickled: bytes, ridge: float, standardize: bool) -> Vector:
    """On a worker: the two parts of a `Guess` and a 1, end to end. All zeros if there is no fit."""
    gram = np.empty((model.size * (model.shape[1] == 1 and model.size <= _LARGEST_GRAM),) * 2)
    failure, sample = np.zeros(model.size + gram.size + 1), _middle(model.sample)
    if sample is None:
        return failure
    try:
        parts = Parts(model.loss, unpickled("the prox", pickled), ridge, Newton())
        problem = prepare(sample, parts, model.intercept, standardize, model.team)
    except ProxframeError:  # no worker needs to have the prox, and bad data is reported by the survey of all the rows
        return failure
    noise, values = model.size / (2 * sample.matrix.n_rows), [math.inf]

    def settled(state: State) -> bool:
        """The last step gained less than the slice's own optimum is out by."""
        values.append(state.objective)
        return values[-2] - values[-1] < noise * abs(values[-1])

    run = WorkingSetRun(problem, problem.feasible(problem.null.copy()), "auto", exact=True)
    outcome = Driver(problem, Stopping(0.0, _STEPS, callback=settled), clock()).drive(run)
    if outcome.status != "interrupted":
        return failure
    x, intercepts = problem.coordinates.to_user(outcome.x)
    if gram.size:
        problem.objective.fix_curvature(run.position.slot)
        problem.model.gram(RowWeights(), 0, gram)
        centre, gain = problem.coordinates.centre_and_gain()
        gram = _rebased(gram, 1 / gain, centre)
    return np.concatenate([np.ravel(x), np.ravel(intercepts) if model.intercept else [], gram.ravel(), [1.0]])


def _rebased(gram: Table, gain: Vector, shift: Vector) -> Table:
    """The Gram matrix of the columns times `gain` plus `shift`, which needs a leading column of ones."""
    gram = gram.copy()
    for side in (gram, gram.T):
        side[:, -gain.size :] = side[:, -gain.size :] * gain + side[:, :1] * shift
    return gram


def _middle(sample: Sample) -> Sample | None:
    """Neighbouring rows need no copy. None if they have no weight, or lack a class."""
    n_rows = sample.matrix.n_rows
    rows = slice(int(n_rows * (1 - _SHARE) / 2), math.ceil(n_rows * (1 + _SHARE) / 2))
    weights, targets = sample.labels.weights[rows], sample.labels.targets[:, rows]
    if not weights.any() or (sample.classes is not None and not np.ptp(targets[:, weights > 0], axis=1).all()):
        return None
    return subsample(sample, rows)
