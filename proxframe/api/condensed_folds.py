"""Training rows for tall least squares, from one reading of the data.

If the folds divide the rows, each one's training rows are the other folds' test rows. Those are condensed once, to
about as many rows as there are features, and a fold trains on a stack of them.
"""

from dataclasses import replace

import numpy as np

from proxframe.api.folds import Folds
from proxframe.contracts import Labels
from proxframe.data import Sample
from proxframe.data.sample import subsample
from proxframe.engine.parts import Parts
from proxframe.engine.prepare import prepare
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.condensed import condensed, may_condense
from proxframe.matrix import Dense

_SHRINKAGE = 3  # in entries, at the least


class CondensedFolds:
    def __init__(self, pieces: list[Sample], shares: list[float]) -> None:
        """Each fold's test rows, and their share of the weight."""
        self.pieces, self.shares = pieces, shares

    @classmethod
    def of(cls, whole: Problem, parts: Parts, folds: Folds, passes: int, tol: float) -> CondensedFolds | None:
        """None unless that is safe, and repays these `passes` for each fold."""
        sample, team = whole.model.sample, whole.model.team
        small = _SHRINKAGE * len(folds) * (sample.matrix.n_columns + 2) ** 2 < sample.matrix.entries
        if not (parts.automatic and small and may_condense(whole.model, passes, tol) and _divide(folds, sample)):
            return None
        pieces, shares = [], []
        with team.working(), np.errstate(all="ignore"):
            for number in range(len(folds)):
                # With an intercept the columns' means are kept too, which any fold may centre or standardize by.
                own = prepare(subsample(sample, rows := folds[number].test), parts, True, False, team)
                shifted = not np.array_equal(own.coordinates.centre, own.model.centre)  # type: ignore[arg-type]
                if shifted or (model := condensed(own.model, own.null, tol)) is own.model:
                    return None
                pieces.append(model.sample)
                shares.append(float(sample.labels.weights[rows].sum()))
        return cls(pieces, shares)

    def training(self, number: int) -> Sample:
        others = [place for place in range(len(self.pieces)) if place != number]
        pieces = [self.pieces[place] for place in others]
        weights = np.concatenate([self.shares[place] * self.pieces[place].labels.weights for place in others])
        labels = Labels(targets=np.hstack([piece.labels.targets for piece in pieces]), weights=weights / weights.sum())
        return replace(
            pieces[0], matrix=Dense.over(np.vstack([piece.matrix.unwrap() for piece in pieces])), labels=labels
        )


def _divide(folds: Folds, sample: Sample) -> bool:
    """Whether each row that counts is tested once, and trained on once in every other fold."""
    counted, tested = sample.labels.weights > 0, np.zeros(sample.matrix.n_rows, np.int64)
    for number in range(len(folds)):
        train, test = (np.bincount(rows, minlength=counted.size) for rows in folds[number])
        if not np.array_equal(train + test, counted):
            return False
        tested += test
    return np.array_equal(tested, counted)
