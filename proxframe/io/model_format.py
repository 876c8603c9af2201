"""The model file: versioned JSON. Reading one runs none of its content and opens no other file."""

import contextlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe import __version__
from proxframe.contracts import Plugin
from proxframe.data.targets import has_classes
from proxframe.errors import InputError, PluginError, SpecError
from proxframe.io.output import plain, replacing
from proxframe.io.schema import Column, Schema
from proxframe.io.source import Source
from proxframe.registry import catalogue, plugin

FORMAT, VERSION = "proxframe-model", 1
MAX_CHARACTERS = 2**31
_NOT_FINITE = ("inf", "-inf", "nan")


def write_model(model: Any, path: Any, fit: dict[str, Any]) -> None:
    """`fit` says how the run went, for people to read."""
    if not (np.isfinite(model.x).all() and np.isfinite(model.intercept).all()):
        raise InputError(f"cannot save {path}: the coefficients are not finite")
    schema = model.schema
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"proxframe {__version__}",
        "parts": model.parts,
        "fit": plain(fit),
        "loss": _encode(model.loss),
        "prox": _encode(model.prox),
        "classes": plain(model.classes),
        "columns": None if schema.columns is None else [_column_entry(column) for column in schema.columns],
        "index_base": schema.index_base,
        "target": schema.target,
        "weight": schema.weight,
        "offset": schema.offset,
        "intercept": plain(model.intercept),
        "x": plain(model.x),
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items())
    content = "{\n" + ",\n".join(lines) + "\n}\n"
    with replacing(path) as stream:
        stream.write(content.encode())


def _column_entry(column: Column) -> Any:
    return column.name if column.levels is None else column._asdict()


def _encode(value: Any) -> Any:
    """A parameter. Plugins, arrays and numbers that JSON lacks are objects with one telling key."""
    if isinstance(value, Plugin):
        parameters = {name: _encode(item) for name, item in value.parameters.items()}
        return {"plugin": value.name or type(value).__name__, "kind": value.kind, "parameters": parameters}
    if isinstance(value, np.ndarray):
        entries = value.ravel().tolist() if np.isfinite(value).all() else list(map(_encode, value.ravel().tolist()))
        return {"array": entries, "shape": value.shape}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return {"number": str(value)}
    return value if isinstance(value, str | int | float | None) else {"unsaved": type(value).__name__}


def _decode(value: Any) -> Any:
    """Plugins come only from the catalogue, and get their parameters as values, never as a spec to parse."""
    if isinstance(value, list):
        return tuple(map(_decode, value))
    if not isinstance(value, dict):
        return value
    if "unsaved" in value:
        raise SpecError(f"a parameter of type {value['unsaved']} could not be saved")
    if "number" in value:
        return float(_NOT_FINITE[_NOT_FINITE.index(value["number"])])
    if "array" in value:
        return _numbers([_decode(item) for item in value["array"]], "an array").reshape(value["shape"])
    if value["kind"] not in catalogue().kinds():
        raise SpecError(f"unknown kind of plugin {value['kind']!r:.60}")
    found = catalogue().find(value["kind"], str(value["plugin"])).plugin
    return plugin(found, **{name: _decode(item) for name, item in value["parameters"].items()})


def read_model(path: Any, loss: Any = None) -> dict[str, Any]:
    """The fields of a Model."""
    source = Source(path)
    with source.text() as text:
        start = text.read(1024)
        if not start.lstrip().startswith("{"):
            raise source.error("it is not a proxframe model file")
        content = start + text.read(MAX_CHARACTERS)
    if len(content) > MAX_CHARACTERS:
        raise source.error(f"a model file is limited to {MAX_CHARACTERS:,} characters")
    try:
        document = json.loads(content)
        if document.get("format") != FORMAT:
            raise source.error("it is not a proxframe model file")
        if document["version"] != VERSION:
            problem = f"it has format version {document['version']!r:.20}, and this proxframe reads version {VERSION}"
            raise source.error(f"{problem}; upgrade proxframe")
        return _fields(document, loss)
    except (SpecError, PluginError) as error:
        cure = "If it is not installed, load it with --plugin FILE.py, or pass loss= to load_model"
        raise source.error(f"its loss cannot be built: {error} {cure}") from None
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise source.error(f"the model file is damaged: {reason}") from None


def _fields(document: dict[str, Any], loss: Any) -> dict[str, Any]:
    x, intercept = _numbers(document["x"], "x"), _numbers(document["intercept"], "intercept")
    _insist(x.ndim in (1, 2) and x.size > 0 and intercept.shape == x.shape[1:], "x and the intercept do not match")
    _insist(np.isfinite(x).all() and np.isfinite(intercept).all(), "the coefficients are not finite")
    _insist(loss is not None or isinstance(document["loss"], dict), "it names no loss")
    loss = plugin(_decode(document["loss"]) if loss is None else loss, "loss")
    classes = None if document["classes"] is None else np.array(document["classes"])
    if has_classes(loss):
        count = 2 if loss.target == "binary" else x.shape[-1]
        fits = classes is not None and classes.shape == (count,) and classes.dtype.kind in "biufU"
        _insist(fits and x.ndim == 1 + (loss.target == "classes"), "the classes do not match the loss")
    else:
        _insist(classes is None, "the classes do not match the loss")
    prox = None
    with contextlib.suppress(SpecError, PluginError):  # predictions do not need it
        prox = _decode(document["prox"])
    _insist(prox is None or isinstance(prox, Plugin), "the prox is not a plugin")
    parts = dict(zip(_texts(list(document["parts"])), _texts(list(document["parts"].values())), strict=True))
    fields = {"x": x, "intercept": intercept if intercept.ndim else float(intercept), "loss": loss, "prox": prox}
    return fields | {"classes": classes, "parts": parts, "schema": _schema(document, len(x))}


def _schema(document: dict[str, Any], n_features: int) -> Schema:
    columns = None if document["columns"] is None else tuple(map(_column, document["columns"]))
    if columns is not None:
        _insist(Schema(columns).width == n_features, "the columns do not match x")
        _texts([column.name for column in columns], distinct=True)
    _insist(repr(document["index_base"]) in ("None", "0", "1"), "the index base is not 0 or 1")
    weight, offset = document["weight"], document["offset"]
    _texts([name for name in (weight, offset) if name is not None])
    return Schema(columns, document["index_base"], _texts(document["target"]), weight, offset)


def _column(entry: Any) -> Column:
    if isinstance(entry, str):
        return Column(entry)
    _insist(bool(entry["levels"]), "a factor has no levels")
    return Column(entry["name"], _texts(entry["levels"], distinct=True), entry["baseline"] is True)


def _numbers(value: Any, name: str) -> NDArray:
    array = np.array(value)
    _insist(array.dtype.kind in "biuf", f"{name} does not hold numbers")
    return array.astype(np.float64)


def _texts(values: Any, distinct: bool = False) -> tuple[str, ...]:
    _insist(isinstance(values, list) and all(isinstance(value, str) for value in values), "a name is not text")
    _insist(not distinct or len(set(values)) == len(values), "a name is repeated")
    return tuple(values)


def _insist(holds: Any, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
