"""From a command's DATA argument to a Dataset."""

from dataclasses import replace
from typing import Any

import numpy as np

from proxframe.cli.console import note
from proxframe.errors import InputError
from proxframe.io import Dataset, read_data

_ROWS, _FEATURES, _OUTPUTS = 1000, 20, 3


def load_data(path: str | None, reading: dict[str, Any], loss: Any, seed: int = 0, quiet: bool = False) -> Dataset:
    """Read `path` with the options in `reading`, or generate a problem that suits `loss` if there is no path."""
    if path is None:
        if given := [name for name, value in reading.items() if value]:
            raise InputError(f"--{given[0].replace('_', '-')} describes a data file, but no DATA is given")
        data = generate(loss.target, seed)
        note(f"no DATA given: using a generated problem ({data.summary}, seed {seed})")
        return data
    return _for_loss(_read(path, quiet, needs_target=loss.target != "none", **reading), path, loss)


def load_held_out(path: str, reading: dict[str, Any], like: Any, loss: Any, quiet: bool = False) -> Dataset:
    """Read a file that has targets, with the columns and coding of `like`, a model or the training Dataset."""
    for role in ("target", "offset"):
        if "".join(reading[role] or "").startswith("@"):
            raise InputError(f"--{role} @FILE covers the training rows only; use `proxframe predict` for {path}")
    # The weights and dropped columns of the training file need not be there.
    kept = reading | {"target": (), "weight": None, "offset": None, "drop": (), "factors": ()}
    return _for_loss(_read(path, quiet, like=like, needs_target=loss.target != "none", **kept), path, loss)


def load_new(path: str, reading: dict[str, Any], model: Any, quiet: bool = False) -> Dataset:
    """Read a file to predict from. It need not have targets."""
    return _read(path, quiet, like=model, **reading)


def _read(path: str, quiet: bool, **options: Any) -> Dataset:
    data = read_data(path, **options)
    for line in () if quiet else data.notes:
        note(f"note: {line}")
    return data


def _for_loss(data: Dataset, path: str, loss: Any) -> Dataset:
    if loss.target == "none" and data.schema.index_base is not None:  # the format has labels, wanted or not
        return replace(data, y=None)
    if data.y is None and loss.target != "none":
        raise InputError(f"{path} has no target, and {loss.label} needs one; give it with --target")
    return data


def generate(target: str, seed: int) -> Dataset:
    """A sparse linear model with noise enough that the optimum is finite without a penalty."""
    if seed < 0:
        raise InputError(f"seed must not be negative, not {seed}")
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(_ROWS, _FEATURES))
    if target == "none":  # price ratios
        return Dataset(np.exp(0.05 * X + rng.normal(scale=0.002, size=_FEATURES)))
    truth = rng.uniform(0.5, 1.5, (_FEATURES, _OUTPUTS)) * rng.choice([-1, 1], (_FEATURES, _OUTPUTS))
    truth[_FEATURES // 4 :] = 0.0
    scores = X @ truth + 0.5
    score, mean = scores[:, 0], np.exp(0.3 * scores[:, 0])
    draw = {
        "real": lambda: score + 0.5 * rng.normal(size=_ROWS),
        "non-negative": lambda: rng.poisson(mean).astype(np.float64),
        "positive": lambda: rng.gamma(4.0, mean / 4.0),
        "binary": lambda: np.where(score + rng.logistic(size=_ROWS) > 0, 1.0, -1.0),
        "classes": lambda: (scores + rng.gumbel(size=scores.shape)).argmax(axis=1),
        "vector": lambda: scores + 0.5 * rng.normal(size=scores.shape),
        "survival": lambda: np.column_stack([rng.exponential(1 / mean), rng.random(_ROWS) < 0.7]),
    }
    return Dataset(X, draw[target]())
