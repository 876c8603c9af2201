"""scikit-learn estimators that take any plugins. They need the `sklearn` extra."""

import importlib.util

if importlib.util.find_spec("sklearn") is None:
    raise ImportError("proxframe.estimators needs scikit-learn: pip install 'proxframe[sklearn]'")

from proxframe.estimators.fixed import ProxClassifier, ProxRegressor
from proxframe.estimators.validated import ProxClassifierCV, ProxRegressorCV

__all__ = ["ProxClassifier", "ProxClassifierCV", "ProxRegressor", "ProxRegressorCV"]
