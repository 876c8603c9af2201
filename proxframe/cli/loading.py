"""From a command's arguments to its plugins, its data and its start."""

import contextlib
import os
import re
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

from proxframe.api.choose import alternatives, choose_parts
from proxframe.api.options import whole
from proxframe.cli.cluster import names_parts, read_parts
from proxframe.cli.console import remark
from proxframe.data.generated import generated_problem
from proxframe.data.targets import has_classes
from proxframe.engine.parts import ROLES
from proxframe.errors import InputError
from proxframe.io import Dataset, read_data
from proxframe.io.read import read_array
from proxframe.io.source import Source
from proxframe.registry import plugin
from proxframe.results.model_file import load_model
from proxframe.text import quote


def settle_problem(keywords: dict[str, Any]) -> None:
    """Build the loss and the prox. A generated problem gets the prox that its loss needs, unless one is named."""
    loss, context = plugin(keywords["loss"], "loss"), click.get_current_context()
    keywords.update(loss=loss, prox=plugin(keywords["prox"], "prox"))
    is_open = context.params["data"] is None and context.get_parameter_source("prox") is ParameterSource.DEFAULT
    if is_open and loss.needed_prox and not keywords["prox"].active and not keywords["ridge"]:
        remark(f"{loss.label} has no minimum without a prox: using {loss.needed_prox!r}")
        keywords["prox"] = plugin(loss.needed_prox, "prox")


def settle_parts(keywords: dict[str, Any]) -> None:
    """Build the loss and the prox, and refuse parts that do not fit, before a large file is read."""
    settle_problem(keywords)
    roles = {role: keywords[role] for role in ROLES}
    choose_parts(keywords["loss"], keywords["prox"], keywords["ridge"], keywords["method"], **roles)


def load_data(path: str | None, reading: dict[str, Any], loss: Any, seed: int = 0) -> Dataset:
    """Read `path` with the options in `reading`, or generate a problem that suits `loss` if there is no path."""
    if path is None:
        source = click.get_current_context().get_parameter_source
        if given := [name for name in reading if source(name) is not ParameterSource.DEFAULT]:
            raise InputError(f"--{given[0].replace('_', '-')} describes a data file, but no DATA is given")
        data = Dataset(*generated_problem(loss.target, whole("seed", seed)))
        remark(f"no DATA given: using a generated problem ({data.summary}, seed {seed})")
        return data
    if names_parts(path):
        return read_parts(path, needs_target=loss.target != "none", **reading)
    return _for_loss(_read(path, needs_target=loss.target != "none", **reading), path, loss)


def load_held_out(path: str, reading: dict[str, Any], like: Any, loss: Any) -> Dataset:
    """Read a file that has targets, with the columns and coding of `like`, a model or the training Dataset."""
    for role in ("target", "offset"):
        if "".join(reading[role] or "").startswith("@"):
            raise InputError(f"--{role} @FILE covers the training rows only; use `proxframe predict` for {path}")
    # The weights and dropped columns of the training file need not be there.
    kept = reading | {"target": (), "weight": None, "offset": None, "drop": (), "factors": ()}
    kept |= {"like": like, "needs_target": loss.target != "none"}
    if os.path.isfile(path) and _skips_title(reading):  # this file may have none, and would then lose rows
        with contextlib.suppress(InputError):
            return _for_loss(_read(path, **kept | {"skip_rows": 0}), path, loss)
    return _for_loss(_read(path, **kept), path, loss)


def _skips_title(reading: dict[str, Any]) -> bool:
    """Whether lines with words are skipped in the training file. No reader would take those for rows."""
    path, count = click.get_current_context().params["data"], reading["skip_rows"]
    if not (count and path and os.path.isfile(path)):
        return False
    return re.search(r"[^\W\d_]{2}", "".join(Source(path, reading["encoding"]).head[:count])) is not None


def load_new(path: str, reading: dict[str, Any], model: Any) -> Dataset:
    """Read a file to predict from. It need not have targets."""
    data = _read(path, like=model, **reading)
    if model.schema.offset and data.offset is None:
        raise InputError("the model was fitted with an offset; give one with --offset")
    return data


def load_start(path: str | None) -> Any:
    """The value of --x0: a saved model, or coefficients."""
    if path is None:
        return None
    return load_model(path) if path.lower().endswith(".json") else read_array(path)


def _read(path: str, **options: Any) -> Dataset:
    data = read_data(path, **options)
    for line in data.notes:
        remark(f"note: {line}")
    return data


def _for_loss(data: Dataset, path: str, loss: Any) -> Dataset:
    data = replace(data, y=data.target_for(loss))
    if data.y is None and loss.target != "none":
        raise InputError(f"{path} has no target, and {loss.label} needs one; give it with --target")
    if data.y is not None and data.y.dtype.kind == "U" and not has_classes(loss):
        takers = alternatives("loss", has_classes)
        raise InputError(f"{loss.label} needs numbers, but the target is text ({quote(data.y.flat[0])}); use {takers}")
    return data
