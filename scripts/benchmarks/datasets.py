"""The public data sets, from the folder that PROXFRAME_DATA names. Do not change the arrays: they are shared."""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import Skip


def data_file(name: str) -> Path:
    file = Path(os.environ.get("PROXFRAME_DATA", "."), name)
    if not file.exists():
        raise Skip(f"{name} is not in the folder that PROXFRAME_DATA names")
    return file


@functools.cache
def libsvm(name: str) -> tuple[Any, np.ndarray]:
    """X in CSR, and y, through scikit-learn's reader."""
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(data_file(name))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y


@functools.cache
def race_data(name: str) -> tuple[Any, np.ndarray]:
    """A set in the form in which it is raced."""
    if name == "riboflavin":
        table = np.loadtxt(data_file("riboflavin.csv.bz2"), delimiter=",", skiprows=1)
        X, y = table[:, 1:], table[:, 0]
        return (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    X, y = libsvm({"reuters": "reuters-moneyfx", "sector": "sector.scale"}.get(name, name) + ".bz2")
    if name == "sector":
        return X, np.where(y <= 52, 1.0, -1.0)
    return X.toarray() if name == "leu" else X, np.where(y == y.max(), 1.0, -1.0)
