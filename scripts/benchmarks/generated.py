"""Seeded data of the kinds that people fit. Each function that makes X takes a generator first."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal, sparse, special


def correlated(rng: Generator, rows: int, features: int, rho: float = 0.6) -> np.ndarray:
    """Unit-variance columns, with correlation rho^distance."""
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(rows, features)), axis=1)


def images(rng: Generator, rows: int, height: int, width: int) -> np.ndarray:
    """Like handwriting: smooth strokes in [0, 1] around ten templates, on a background of exact zeros."""
    templates = rng.normal(size=(10, height, width))
    fields = templates[rng.integers(10, size=rows)] + rng.normal(size=(rows, height, width))
    fields = ndimage.gaussian_filter(fields, (0, 1.5, 1.5))
    window = np.outer(np.hanning(height), np.hanning(width)) ** 0.3
    return np.clip(1.5 * window * fields / fields.std() - 0.7, 0, 1).reshape(rows, -1)


def raw_table(rng: Generator, rows: int, features: int) -> np.ndarray:
    """Measurements, skewed amounts and flags, in units that span five orders of magnitude and are not centred."""
    X = correlated(rng, rows, features, 0.7)
    X[:, 0::3] += rng.uniform(0, 10, size=X[0, 0::3].size)
    X[:, 1::3] = np.exp(X[:, 1::3])
    X *= 10 ** rng.uniform(-1, 4, size=features)
    X[:, 2::3] = X[:, 2::3] > 0.5 * X[:, 2::3].std(axis=0)
    return X


def factors(rng: Generator, rows: int, features: int) -> np.ndarray:
    """Like returns or survey answers: eight common causes, and a little noise."""
    return rng.normal(size=(rows, 8)) @ rng.random((8, features)) + 0.3 * rng.normal(size=(rows, features))


def spectra(rng: Generator, rows: int, features: int) -> np.ndarray:
    """Smooth curves on a shifting baseline, whose neighbouring columns are all but equal."""
    X = ndimage.gaussian_filter1d(rng.normal(size=(rows, features)), features / 60, axis=1)
    return X / X.std() + rng.normal(size=(rows, 1)) + 3e-3 * rng.normal(size=X.shape)


def one_hot(rng: Generator, rows: int, features: int) -> np.ndarray:
    """Correlated factors of five levels each, with no level dropped."""
    return np.eye(5)[np.digitize(correlated(rng, rows, features // 5), [-1, -0.3, 0.3, 1])].reshape(rows, -1)


def flags(rng: Generator, rows: int, features: int) -> Any:
    """CSR zeros and ones, in correlated columns that are from 1% to 16% full."""
    return sparse.csr_matrix(correlated(rng, rows, features, 0.8) > rng.uniform(1, 2.5, size=features), dtype=float)


def text(rng: Generator, rows: int, features: int, words: int = 60) -> Any:
    """CSR tf-idf rows of unit length, with Zipf's law for the words. Half of a row's words are on its topic."""
    lengths = 1 + rng.poisson(words * rng.lognormal(-0.125, 0.5, size=rows))
    frequencies = 1 / (np.arange(features) + 10.0)
    ranks = rng.choice(features, size=lengths.sum(), p=frequencies / frequencies.sum())
    topics = np.repeat(rng.integers(1, 51, size=rows), lengths) * rng.integers(2, size=ranks.size)
    columns = rng.permutation(features)[(ranks + topics * (features // 51)) % features]
    X = sparse.csr_matrix((np.ones(columns.size), (np.repeat(np.arange(rows), lengths), columns)), (rows, features))
    X.data = (1 + np.log(X.data)) * (1 + np.log(rows / np.bincount(X.indices)[X.indices]))
    X.data /= np.repeat(np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])), np.diff(X.indptr))
    return X


# Each takes a generator, the rows and the features.
KINDS = {
    "independent": lambda rng, rows, features: rng.normal(size=(rows, features)),
    "correlated": correlated,
    "factors": factors,
    "spectra": spectra,
    "one-hot": one_hot,
    "images": lambda rng, rows, features: images(rng, rows, 10, features // 10),
    "flags": flags,
    "text": lambda rng, rows, features: text(rng, rows, features, min(60, features // 8)),
}


def target(rng: Generator, X: Any, loss: str, support: int, outputs: int = 1, run: int = 1) -> np.ndarray:
    """y for a loss, from about `support` features in runs of `run`. Common features are the likelier to matter."""
    rows, features = X.shape
    presence = np.asarray((X != 0).sum(axis=0), dtype=float).ravel()[::run]
    chosen = rng.choice(presence.size, size=max(support // run, 1), replace=False, p=presence / presence.sum())
    chosen = (run * chosen[:, np.newaxis] + np.arange(run)).ravel() % features
    x = rng.normal(size=(chosen.size, outputs))
    if not sparse.issparse(X):
        x /= np.maximum(X[:, chosen].std(axis=0), 0.1)[:, np.newaxis]
    z = X[:, chosen] @ x
    z = np.squeeze((z - z.mean(axis=0)) / z.std())
    if loss == "logistic":
        return np.where(rng.random(rows) < special.expit(4 * z + 0.5), 1.0, -1.0)
    if loss == "multinomial":
        return (3 * z + rng.gumbel(size=z.shape)).argmax(axis=1).astype(float)
    if loss == "poisson":
        return rng.poisson(np.exp(0.5 * np.clip(z, -4, 4))).astype(float)
    if loss == "cox":
        times, censored = rng.exponential(np.exp(-z)), rng.exponential(3, size=rows)
        return np.column_stack([np.minimum(times, censored), times <= censored])
    return z + 0.3 * (rng.standard_t(2, size=z.shape) if loss == "huber" else rng.normal(size=z.shape))
