"""Data for the tests: the public sets, where they are at hand, and seeded problems."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest

DATA = Path(os.environ.get("PROXFRAME_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_file(name):
    """The path of a public data set. Skips the test if it is not there."""
    for path in (DATA / name, DATA / f"{name}.bz2"):
        if path.exists():
            return path
    pytest.skip(f"{name} is not in {DATA}; set PROXFRAME_DATA")


@functools.cache
def libsvm(name):
    """A public LIBSVM set, through scikit-learn's reader. Do not change the arrays."""
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(data_file(name))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y


def regression(rows=40, features=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    return X, X @ np.resize([2, -1, 0, 0, 0.5], features) + 0.1 * rng.normal(size=rows)


def classification(rows=200, features=8, seed=0):
    """Labels of -1 and 1 that no hyperplane separates."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    return X, np.sign(X @ rng.normal(size=features) / np.sqrt(features) + 0.3 + rng.logistic(size=rows))
