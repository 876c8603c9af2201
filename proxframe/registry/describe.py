"""What a plugin says about itself, for `proxframe plugins` and the reference page."""

import dataclasses
import inspect
import math
import re
from typing import Any, NamedTuple

from proxframe.contracts import Plugin
from proxframe.contracts.parameters import parameters_of, public_parameters
from proxframe.errors import SpecError
from proxframe.fusion import Kernel
from proxframe.registry.catalogue import Entry

_KINDS_FIRST = "loss", "prox", "method", "step", "momentum", "restart", "mirror"


class Description(NamedTuple):
    kind: str
    name: str
    origin: str
    source: str  # the module and the class
    text: str  # the docstring, which opens with the formula
    parameters: list[dict[str, str]]  # each has a name, what it accepts and its default
    traits: dict[str, Any]  # with the default parameters
    kernels: list[str]  # those of the contract that it provides

    @property
    def summary(self) -> str:
        """The first sentence."""
        return re.split(r"(?<=\.) (?=[A-Z`])", " ".join(self.text.partition("\n\n")[0].split()))[0]


def in_order(kinds: list[str]) -> list[str]:
    return [kind for kind in _KINDS_FIRST if kind in kinds] + sorted(set(kinds) - set(_KINDS_FIRST))


def contract_of(cls: type[Plugin]) -> type[Plugin]:
    """The nearest base class that the core defines."""
    return next(base for base in cls.__mro__[1:] if base.__module__.startswith("proxframe."))


def describe(entry: Entry) -> Description:
    cls, contract = entry.plugin, contract_of(entry.plugin)
    text = inspect.cleandoc(cls.__doc__ or "")
    parameters = [
        {"name": name, "accepts": parameter.describe(), "default": _default(parameter.default)}
        for name, parameter in public_parameters(cls).items()
    ]
    members = {name: getattr(cls, name) for name in dir(contract) if name[0] != "_"}
    return Description(
        cls.kind,
        cls.name,
        entry.origin,
        f"{cls.__module__}.{cls.__qualname__}",
        "" if text.startswith(f"{cls.__name__}(") else text,  # @dataclass writes one where there is none
        parameters,
        _traits(cls, contract),
        [name for name, member in members.items() if isinstance(member, Kernel) and _is_own(member)],
    )


def _is_own(kernel: Kernel) -> bool:
    return not kernel.py_func.__module__.startswith("proxframe.")


def _default(value: Any) -> str:
    if value is dataclasses.MISSING:
        return "required"
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def _traits(cls: type[Plugin], contract: type[Plugin]) -> dict[str, Any]:
    try:
        holder: Any = cls()
    except TypeError, SpecError:  # it needs parameters, so a trait that depends on them is unknown
        holder = cls
    constant = bool | int | float | str | None
    declared = [name for name in dir(contract) if name[0] != "_" and isinstance(getattr(contract, name), constant)]
    values = {
        name: getattr(holder, name) for name in declared if name not in {"kind", "name", *parameters_of(contract)}
    }
    return {name: value for name, value in values.items() if value is not None and isinstance(value, constant)}


def traits_in_words(traits: dict[str, Any]) -> str:
    """Such as "convex, target=binary". A trait that is false, zero or unbounded is left out."""
    told = {name: value for name, value in traits.items() if value and value != math.inf}
    return ", ".join(name if value is True else f"{name}={_default(value)}" for name, value in told.items())
