"""Estimators that choose the strength of the penalty by cross-validation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.api.cross_validate import cross_validate
from proxframe.api.folds import split_by
from proxframe.api.solve import solve
from proxframe.contracts import Loss
from proxframe.errors import InputError, warn
from proxframe.estimators.repeats import merge_repeats, settled
from proxframe.estimators.tasks import Classifier, LinearEstimator, Regressor
from proxframe.io import Dataset
from proxframe.registry import Spec
from proxframe.results.result import Result
from proxframe.results.validation import Validation

_SEARCH_KEYWORDS = ("prox", "scoring", "refit", "alphas", "n_alphas", "alpha_ratio")
_FOLDS = 5
_STEEP = 2.0  # a curve that rises by a standard error within this multiple of its last alpha has not levelled off


def _ends_too_soon(found: Validation) -> bool:
    return bool(found.alphas.max() > found.best_alpha == found.alphas.min() > found.alpha_1se / _STEEP)


class _Validated(LinearEstimator):
    _least_rows = 2

    def _fit_models(self, problems: list[Dataset], loss: Loss, y: NDArray) -> list[Result]:
        folds = self._folds(problems[0].X, y)
        keywords = self._solver_keywords() | {name: getattr(self, name) for name in _SEARCH_KEYWORDS}
        self.validations_ = [cross_validate(data, loss=loss, folds=folds, **keywords) for data in problems]
        if any(_ends_too_soon(one) for one in self.validations_):
            warn("the score is still improving at the smallest alpha; try standardize=True or a smaller alpha_ratio")
        chosen = [one.best_alpha if self.refit == "best" else one.alpha_1se for one in self.validations_]
        self.alpha_ = chosen[0] if len(chosen) == 1 else np.array(chosen)
        return [self._refit(data, one.result, loss) for data, one in zip(problems, self.validations_, strict=True)]

    def _folds(self, X: Any, y: NDArray) -> Any:
        """A splitter is asked here, so that fits of one class against the rest share their folds."""
        if isinstance(self.cv, str):
            raise InputError(f"cv cannot name a column, as all of X are features; pass its labels, not {self.cv!r:.60}")
        if not hasattr(self.cv, "get_n_splits"):
            return _FOLDS if self.cv is None else list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        return split_by(self.cv, X, y)

    def _refit(self, data: Dataset, result: Result, loss: Loss) -> Result:
        """The folds need the rows as they were given, so repeats are merged for the final fit alone."""
        merged = merge_repeats(data, loss)
        if merged is data or not (loss.convex and result.prox.convex):
            return result
        prox = result.prox.replace(alpha=settled(result.prox.parameters["alpha"]))
        return solve(merged, loss=loss, prox=prox, **self._solver_keywords())

    def _only(self) -> Any:
        if len(self.validations_) > 1:
            raise AttributeError("there is one search for each class; see validations_")
        return self.validations_[0]

    @property
    def alphas_(self) -> NDArray:
        return self._only().alphas

    @property
    def scores_(self) -> NDArray:
        """The mean held-out score at each of `alphas_`. Lower is better."""
        return self._only().scores


class ProxRegressorCV(_Validated, Regressor):
    """`ProxRegressor` with alpha chosen along a path. The parameters are those of `proxframe.cross_validate`.

    `cv` is a number of folds, a label for each row, a scikit-learn splitter, or (train, test) pairs. A fit also sets
    `alpha_`, `alphas_`, `scores_` and `validations_`.
    """

    def __init__(
        self,
        loss: Spec = "squared",
        prox: Spec = "l1",
        *,
        cv: Any = 5,
        scoring: str = "loss",
        refit: str = "best",
        alphas: Any = None,
        n_alphas: int = 100,
        alpha_ratio: float | None = None,
        ridge: float = 0.0,
        method: Spec = "auto",
        step: Spec | None = None,
        momentum: Spec | None = None,
        restart: Spec | None = None,
        mirror: Spec | None = None,
        intercept: bool | None = None,
        standardize: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        max_time: float | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self._keep(locals())


class ProxClassifierCV(_Validated, Classifier):
    """`ProxClassifier` with alpha chosen as `ProxRegressorCV` chooses it. A number of folds is stratified.

    Where each class is fitted against the rest, `alpha_` has an entry for each.
    """

    def __init__(
        self,
        loss: Spec = "auto",
        prox: Spec = "l1",
        *,
        cv: Any = 5,
        scoring: str = "loss",
        refit: str = "best",
        alphas: Any = None,
        n_alphas: int = 100,
        alpha_ratio: float | None = None,
        ridge: float = 0.0,
        method: Spec = "auto",
        step: Spec | None = None,
        momentum: Spec | None = None,
        restart: Spec | None = None,
        mirror: Spec | None = None,
        intercept: bool | None = None,
        standardize: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        max_time: float | None = None,
        seed: int = 0,
        threads: int | None = None,
        class_weight: Any = None,
    ) -> None:
        self._keep(locals())
