"""Regression and classification as scikit-learn expects them, whichever way each model is fitted."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from proxframe.cluster import is_partitioned
from proxframe.contracts import Loss
from proxframe.data.sample import check_weights
from proxframe.data.targets import MAX_CLASSES, class_of, has_classes
from proxframe.errors import InputError, ProxframeError, SpecError
from proxframe.io import Dataset, Schema
from proxframe.io.schema import Column
from proxframe.registry import catalogue, plugin
from proxframe.results.result import Result

# The engine finds NaN and infinity in a pass that it needs anyway.
_ARRAYS: dict[str, Any] = {"accept_sparse": ("csr", "csc", "coo"), "ensure_all_finite": False}
_SOLVER_KEYWORDS = "ridge method step momentum restart mirror intercept standardize tol max_iter max_time seed threads"


def _are_plain(X: Any, y: Any) -> bool:
    """Whether scikit-learn would pass them as they are. On small data, asking it takes as long as the fit."""
    stored = type(X) is np.ndarray or (sparse.issparse(X) and X.format in _ARRAYS["accept_sparse"])
    if not (stored and type(y) is np.ndarray and X.ndim == 2 and X.shape[1] and X.dtype.kind == "f"):
        return False
    return y.shape == X.shape[:1] and y.dtype.kind in "biuf" and bool(np.isfinite(y).all())


class LinearEstimator(BaseEstimator):
    """Its parameters are those of `solve`. A subclass supplies `_fit_models`."""

    __metadata_request__fit = __metadata_request__score = {"offset": True}  # noqa: RUF012
    _least_rows = 1

    def _fit_models(self, problems: list[Dataset], loss: Loss, y: NDArray) -> list[Result]:
        """One fit for each problem. They share X, and were made from the targets `y`."""
        raise NotImplementedError

    def _require_offset(self, offset: Any) -> None:
        """A search that fitted with an offset and scored without would choose wrongly."""
        check_is_fitted(self)
        if offset is None and self.results_[0].schema.offset:
            raise InputError(
                "the model was fitted with an offset, so score needs one too. "
                "A search passes it on after sklearn.set_config(enable_metadata_routing=True)"
            )

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the arguments of `__init__` as they are, under their own names, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _solver_keywords(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SOLVER_KEYWORDS.split()}

    def _validated(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Any]:
        """Dask collections are left where they are, and checked on their workers."""
        if _are_plain(X, y) and len(y) >= self._least_rows:
            self.n_features_in_ = X.shape[1]
        elif not is_partitioned(X):
            return validate_data(self, X, y, ensure_min_samples=self._least_rows, **_ARRAYS, **checks)
        self.__dict__.pop("feature_names_in_", None)
        return X, y

    def _fit(self, X: Any, y: NDArray, targets: list[NDArray], loss: Loss, weights: Any, offset: Any) -> None:
        names = getattr(self, "feature_names_in_", None)
        schema = Schema(None if names is None else tuple(map(Column, names)))
        results = self._fit_models([Dataset(X, one, weights, offset, schema) for one in targets], loss, y)
        self.results_ = results
        if is_partitioned(X):
            self.n_features_in_ = len(results[0].x)
            if results[0].feature_names:
                self.feature_names_in_ = np.array(results[0].feature_names, object)
        self.coef_ = np.vstack([result.x.T for result in results])
        self.intercept_: Any = np.hstack([result.intercept for result in results])
        self.n_iter_ = max(result.iterations for result in results)

    @property
    def result_(self) -> Result:
        """The fit, with its certificate, its history and `save`."""
        if len(self.results_) > 1:
            raise AttributeError("there is one fit for each class; see results_")
        return self.results_[0]

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return X if is_partitioned(X) else validate_data(self, X, reset=False, accept_sparse=_ARRAYS["accept_sparse"])

    def _named_loss(self) -> Loss | None:
        """None if the parameter is not valid, which `fit` reports."""
        try:
            return plugin(self.loss, "loss")
        except ProxframeError:
            return None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Regressor(RegressorMixin, LinearEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        loss = plugin(self.loss, "loss")
        if has_classes(loss):
            raise SpecError(f"{loss.label} is for classes; use ProxClassifier")
        if loss.target == "none":
            raise SpecError(f"{loss.label} takes no target; use proxframe.solve")
        several = loss.target in ("vector", "survival")
        X, y = self._validated(X, y, y_numeric=True, multi_output=several)
        self._fit(X, y, [y], loss, sample_weight, offset)
        one_column = isinstance(y, str) or getattr(y, "ndim", None) == 1  # on Dask, y may be one name or several
        self._flat = one_column or self.result_.x.ndim == 1
        if self._flat:
            self.coef_, self.intercept_ = self.coef_[0], float(self.intercept_[0])
        return self

    def predict(self, X: Any, offset: Any = None) -> NDArray:
        """Means, on the scale of y."""
        X = self._checked(X)
        means = self.result_.predict(X, offset)
        return means[:, 0] if self._flat and means.ndim == 2 else means

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R^2, or Harrell's concordance for survival times."""
        self._require_offset(offset)
        if self.result_.loss.target == "survival":
            return self.result_.evaluate(self._checked(X), y, sample_weight, offset)["concordance"]
        return r2_score(y, self.predict(X, offset), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        target = getattr(self._named_loss(), "target", None)
        tags.target_tags.multi_output = target == "vector"
        tags.target_tags.positive_only = target in ("positive", "non-negative")
        return tags


def _gives_probabilities(classifier: Classifier) -> bool:
    loss = classifier._named_loss()
    return loss is None or type(loss).probabilities is not Loss.probabilities


class Classifier(ClassifierMixin, LinearEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        X, y = self._validated(X, y)
        if not is_partitioned(X):
            classes, weights = self._classes_and_weights(y, sample_weight)
        elif self.class_weight is None:
            labels = X[y] if isinstance(y, str) and y in getattr(X, "columns", ()) else y
            distinct = labels.unique() if hasattr(labels, "unique") else np.unique(labels)
            classes, weights = np.asarray(distinct), sample_weight
        else:
            raise InputError("class_weight is not available for Dask input; pass sample_weight")
        automatic = catalogue().defaults["classes loss" if len(classes) > 2 else "binary loss"]
        loss = plugin(automatic if isinstance(self.loss, str) and self.loss == "auto" else self.loss, "loss")
        if not has_classes(loss):
            raise SpecError(f"{loss.label} is not for classes; use ProxRegressor")
        one_against_rest = loss.target == "binary" and len(classes) > 2
        if one_against_rest and is_partitioned(X):
            raise SpecError(f"{loss.label} takes two classes on Dask input, and y has {len(classes)}; use loss='auto'")
        self._fit(X, y, [y == label for label in classes] if one_against_rest else [y], loss, weights, offset)
        self.classes_ = np.asarray(self.result_.classes) if is_partitioned(X) else classes
        return self

    def _classes_and_weights(self, y: NDArray, sample_weight: Any) -> tuple[NDArray, NDArray | None]:
        """Rows of weight zero count as absent, and so does a class that has only those."""
        weights = None if sample_weight is None else check_weights(sample_weight, len(y))
        present = slice(None) if weights is None else weights > 0
        classes = np.unique(y[present])
        whole = classes.dtype.kind in "biu" or (classes.dtype.kind == "f" and not (classes % 1).any())
        if not whole or 2 * len(classes) > len(y):  # else it would only sort y once more
            check_classification_targets(classes if len(classes) <= 2 else y)
        if len(classes) > MAX_CLASSES:
            raise InputError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}")
        if self.class_weight is not None:
            weights = np.ones(len(y)) if weights is None else weights
            labels = y[present]
            shares = compute_class_weight(self.class_weight, classes=classes, y=labels, sample_weight=weights[present])
            if not (shares >= 0).all():
                raise InputError(f"class_weight must not be negative, but is {self.class_weight!r:.60}")
            weights[present] *= shares[classes.searchsorted(labels)]
            classes = classes[shares > 0]
        return classes, weights

    def decision_function(self, X: Any, offset: Any = None) -> NDArray:
        """Rows by classes; with two classes, the score of the second alone."""
        X = self._checked(X)
        if len(self.results_) > 1:
            return np.column_stack([result.scores(X, offset) for result in self.results_])
        scores = self.result_.scores(X, offset)
        return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores

    def predict(self, X: Any, offset: Any = None) -> NDArray:
        if is_partitioned(X):
            check_is_fitted(self)
            return self.result_.predict(X, offset)
        scores = self.decision_function(X, offset)
        return self.classes_[class_of(scores)]

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        self._require_offset(offset)
        return accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight)

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any, offset: Any = None) -> NDArray:
        """Rows by `classes_`. Those of fits of one class against the rest are scaled to sum to 1."""
        X = self._checked(X)
        if len(self.results_) == 1:
            return self.result_.predict_proba(X, offset)
        each = np.column_stack([result.predict_proba(X, offset)[:, 1] for result in self.results_])
        each += np.finfo(np.float64).tiny  # far from the data, every one may underflow
        return each / each.sum(axis=1, keepdims=True)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any, offset: Any = None) -> NDArray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset))
