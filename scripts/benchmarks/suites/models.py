"""The default method on the other losses and penalties, against the fastest solver that has each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from benchmarks import Race, generated
from benchmarks.datasets import libsvm, race_data
from benchmarks.peers import contest
from benchmarks.problems import Problem

_SHAPES = {"tall": (10_000, 100), "wide": (300, 3000)}
_KINDS = (
    ("poisson", "l1"),
    ("poisson", "l2"),
    ("huber", "l1"),
    ("multinomial", "l2"),
    ("multinomial", "l21"),
    ("multitask", "l21"),
    ("cox", "l1"),
    ("squared", "group-lasso"),
    ("logistic", "group-lasso"),
    ("squared", "mcp"),
    ("squared", "slope"),
)


def model_problem(rng: np.random.Generator, X: Any, loss: str, prox: str, share: float) -> Problem:
    """A target for X that suits the loss and the penalty, with an intercept where the loss has one."""
    features = X.shape[1]
    outputs, run = 5 if loss in ("multinomial", "multitask") else 1, 5 if prox == "group-lasso" else 1
    y = generated.target(rng, X, loss, min(30, features // 2), outputs, run)
    # SLOPE's weights are those of Benjamini and Hochberg, scaled to start at 1.
    weights = -special.ndtri(0.05 * np.arange(1, features + 1) / features)
    parameters = {"group-lasso": {"groups": 5}, "mcp": {"gamma": 3.0}, "slope": {"weights": weights / weights[0]}}
    return Problem(X, y, loss, prox, intercept=loss != "cox", parameters=parameters.get(prox, {})).at_share(share)


def _generated(shape: str, loss: str, prox: str, seed: int) -> Problem:
    rng = np.random.default_rng(seed)
    return model_problem(rng, generated.correlated(rng, *_SHAPES[shape]), loss, prox, 0.01 if shape == "tall" else 0.1)


def _dna(prox: str) -> Problem:
    X, y = libsvm("dna.scale.bz2")
    return Problem(X, y - 1, "multinomial", prox, 0.001, intercept=True)


def _svm(name: str) -> Problem:
    """LIBLINEAR's default, C = 1. It would penalise an intercept."""
    X, y = race_data(name)
    return Problem(X, y, "hinge", "l2", 1 / y.size)


def cases(seed: int) -> Iterator[Race]:
    for loss, prox in _KINDS:
        for shape in _SHAPES:
            key = (shape, loss, prox, seed)
            yield Race(f"{loss} {prox} {shape}", lambda key=key: contest(_generated(*key)), 2)
    for prox in ("l1", "l2"):
        yield Race(f"multinomial {prox} dna", lambda prox=prox: contest(_dna(prox)), 2)
    for name in ("ijcnn1", "w8a", "a9a", "reuters"):
        yield Race(f"hinge l2 {name}", lambda name=name: contest(_svm(name)), 2)
