"""Estimators with a penalty of a given strength."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.api.solve import solve
from proxframe.cluster import is_partitioned
from proxframe.contracts import Loss
from proxframe.errors import warn
from proxframe.estimators.repeats import merge_repeats
from proxframe.estimators.tasks import Classifier, LinearEstimator, Regressor
from proxframe.io import Dataset
from proxframe.registry import Spec, as_prox
from proxframe.results.result import Result


def _fits_shape(earlier: Result, data: Dataset, loss: Loss) -> bool:
    """Whether the features and the outputs are as they were. Those of Dask input are left for `solve` to check."""
    if is_partitioned(data.X):
        return True
    y, weights = np.asarray(data.y), data.sample_weight
    if loss.target == "classes":
        outputs = np.unique(y if weights is None else y[weights > 0]).size
    else:
        outputs = y.size // len(y) if loss.several_scores else 1
    return len(earlier.x) == data.X.shape[1] and earlier.x.size == outputs * len(earlier.x)


class _Fixed(LinearEstimator):
    def _fit_models(self, problems: list[Dataset], loss: Loss, y: NDArray) -> list[Result]:
        prox = as_prox(self.prox)
        if self.alpha is not None and "alpha" in prox.parameters:
            prox = prox.replace(alpha=self.alpha)
        elif self.alpha is not None:
            warn(f"alpha has no effect, because {prox.label} has no strength")
        earlier = getattr(self, "results_", []) if self.warm_start else []
        # The problems share X and the number of outputs, so the first speaks for all.
        suits = len(earlier) == len(problems) and _fits_shape(earlier[0], problems[0], loss)
        starts = earlier if suits else [None] * len(problems)
        return [
            solve(merge_repeats(data, loss), loss=loss, prox=prox, x0=start, **self._solver_keywords())
            for data, start in zip(problems, starts, strict=True)
        ]


class ProxRegressor(_Fixed, Regressor):
    """A linear regressor with any loss and penalty. The parameters are those of `proxframe.solve`, and:

    `alpha`, if given, replaces the strength in `prox`, which suits a grid search. With `warm_start`, each fit
    starts from the last. A fit sets `coef_`, `intercept_`, `n_iter_` and `result_`.
    """

    def __init__(
        self,
        loss: Spec = "squared",
        prox: Spec = "none",
        *,
        alpha: float | None = None,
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
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())


class ProxClassifier(_Fixed, Classifier):
    """A linear classifier with any loss and penalty. The parameters are those of `ProxRegressor`, and `class_weight`.

    The loss "auto" is logistic for two classes and multinomial for more. A two-class loss on more classes fits
    each against the rest, and `results_` holds those fits. The default penalty keeps the optimum finite when the
    classes are separable.
    """

    def __init__(
        self,
        loss: Spec = "auto",
        prox: Spec = "l2:0.0001",
        *,
        alpha: float | None = None,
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
        warm_start: bool = False,
        class_weight: Any = None,
    ) -> None:
        self._keep(locals())
