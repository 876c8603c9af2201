"""Specs: `name`, `name:value` or `name:key=value,key=value`, optionally after `kind/`."""

import contextlib
import dataclasses
import functools
import itertools
import re
import warnings
from typing import Any

import numpy as np

from proxframe.contracts import Plugin
from proxframe.contracts.parameters import public_parameters
from proxframe.errors import SpecError, suggest
from proxframe.registry.catalogue import catalogue

Spec = str | Plugin | type[Plugin]

_NUMBER = re.compile(r"""["']?[+-]?([.0-9]|(inf|infinity|nan|na)\b)""", re.IGNORECASE)  # or a faulty one
_OTHER_SEPARATOR = re.compile(r";|[0-9]\t+[+-]?[0-9]")  # beside which a comma is a decimal mark


def plugin(spec: Spec, kind: str | None = None, **parameters: Any) -> Any:
    """The plugin that `spec` names, such as `plugin("l1:0.1", weights=w)`. Keywords override the spec.

    `kind` is needed only for a name that several kinds share. A plugin instance or class passes through.
    """
    if isinstance(spec, str):
        head, _, tail = spec.partition(":")
        cls: Any = catalogue().resolve(head, kind).plugin
        reusable = not parameters and "@" not in tail  # a file may change
        if reusable and kind in (None, cls.kind):
            return _from_text(cls, tail)
        built = _build(cls, _parse_parameters(cls, tail) | parameters)
    elif isinstance(spec, Plugin):
        built = _build(type(spec), spec.parameters | parameters) if parameters else spec
    elif isinstance(spec, type) and issubclass(spec, Plugin):
        built = _build(spec, parameters)
    else:
        raise SpecError(f"a {kind or 'plugin'} is given by its name or as a plugin instance, not as {spec!r:.60}")
    if kind and built.kind != kind:
        raise SpecError(f"{built.label} cannot be used as the {kind}")
    built.check_contract()
    return built


def as_prox(spec: Spec | None) -> Any:
    """As `plugin`, with None for no penalty."""
    return plugin(catalogue().defaults["prox"] if spec is None else spec, "prox")


@functools.lru_cache(256)
def _from_text(cls: Any, text: str) -> Plugin:
    """Plugins are frozen, so one can serve many fits, and keeps its compiled form."""
    built = _build(cls, _parse_parameters(cls, text))
    built.check_contract()
    return built


def _build(cls: type[Plugin], values: dict[str, Any]) -> Plugin:
    known, label = public_parameters(cls), f"{cls.kind} {cls.name or cls.__name__!r}"
    for name in values.keys() - known.keys():
        raise SpecError(f"{label} has no parameter {name!r}. {suggest(name, known)}")
    for name, parameter in known.items():
        if parameter.default is dataclasses.MISSING and name not in values:
            raise SpecError(f"{label} needs the parameter {name}, {parameter.describe()}")
    return cls(**values)


def _parse_parameters(cls: type[Plugin], text: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for position, item in enumerate(text.split(",") if text.strip() else ()):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or key.startswith("@"):
            if position > 0:
                raise SpecError(f"in '{cls.name}:{text}', write {item.strip()!r} as key=value; decimals take a point")
            if not public_parameters(cls):
                raise SpecError(f"{cls.kind} {cls.name!r} takes no parameters{_hint_at_fields(cls)}")
            key, value = next(iter(public_parameters(cls))), item.strip()
        key = key.replace("-", "_")
        if key in values:
            raise SpecError(f"'{cls.name}:{text}' gives {key} twice")
        values[key] = _parse_value(value)
    return values


def _hint_at_fields(cls: type[Plugin]) -> str:
    meant = "__init__" in vars(cls) and not dataclasses.is_dataclass(cls)
    meant |= any(isinstance(value, float) and not hasattr(cls.__base__, name) for name, value in vars(cls).items())
    return "; those are the annotated fields of a class with @dataclass(frozen=True)" * meant


def _parse_value(text: str) -> Any:
    if text.startswith("@"):
        return _read_array(text[1:])
    with contextlib.suppress(ValueError):
        if abs(whole := int(text)) < 2**63:
            return whole
    with contextlib.suppress(ValueError):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _read_array(path: str) -> Any:
    """A .npy file, or text with numbers separated by spaces, commas, semicolons or line ends, below any header.

    Unlike a table of data it may hold infinities, as bounds do.
    """
    try:
        if path.lower().endswith(".npy"):
            return np.load(path, allow_pickle=False)
        with open(path, encoding="utf-8-sig") as file, warnings.catch_warnings(action="error"):
            lines = (
                line.replace(",", "." if _OTHER_SEPARATOR.search(line) else " ").replace(";", " ") for line in file
            )
            return np.loadtxt(itertools.dropwhile(_is_heading, lines), ndmin=1)
    except (OSError, ValueError, EOFError, UserWarning) as error:
        raise SpecError(f"cannot read an array from {path}: {error}") from None


def _is_heading(line: str) -> bool:
    return not _NUMBER.match(line.lstrip())
