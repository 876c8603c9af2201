"""What every kind of plugin has in common."""

import dataclasses
import functools
import importlib
import pkgutil
from typing import Any, ClassVar, Self

import numpy as np

from proxframe.contracts.parameters import parameters_of, public_parameters
from proxframe.contracts.slips import slips_in, works_in_place
from proxframe.errors import PluginError, SpecError
from proxframe.fusion import Frozen, Kernel, lazy


class Plugin(Frozen):
    """A frozen dataclass. Its fields are parameters, its `@njit` methods kernels, its class attributes traits.

    A trait that depends on the parameters may be a property. Kernels see fields and constant traits only.
    """

    kind: ClassVar[str]
    name: ClassVar[str] = ""
    required_kernels: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in vars(cls).items():
            if isinstance(member, Kernel) and hasattr(cls, "kind"):
                member.owner = f"{cls.kind} {cls.name!r}" if cls.name else ""
                member.in_place = works_in_place(cls, name)
        if "__eq__" not in vars(cls):  # or else @dataclass writes one, which fails on arrays
            cls.__eq__ = Plugin._has_same_parameters  # type: ignore[method-assign, assignment]
        if own := vars(cls).get("__post_init__"):

            @functools.wraps(own)
            def checked_first(self: Plugin) -> None:
                Plugin.__post_init__(self)
                own(self)
                self._forget_compiled_form()  # it may have called a kernel and then set a field

            cls.__post_init__ = checked_first  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        """Checks each parameter against its annotation. A subclass's own runs afterwards."""
        for parameter in parameters_of(type(self)).values():
            if parameter.public and not (getattr(self, parameter.name) is parameter.default is None):
                try:
                    object.__setattr__(self, parameter.name, parameter.normalise(getattr(self, parameter.name)))
                except ValueError as error:
                    raise SpecError(f"{self.label}: {error}") from None

    def _has_same_parameters(self, other: object, /) -> bool:
        if not isinstance(other, Plugin) or type(other) is not type(self):
            return NotImplemented
        return all(
            np.array_equal(mine, theirs) if np.ndarray in (type(mine), type(theirs)) else mine == theirs
            for mine, theirs in zip(self.parameters.values(), other.parameters.values(), strict=True)
        )

    @property
    def label(self) -> str:
        """How messages refer to it, such as "prox 'l1'"."""
        return f"{self.kind} {self.name or type(self).__name__!r}"

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in public_parameters(type(self))}

    def __getstate__(self) -> dict[str, Any]:
        """A copy may be given other parameters."""
        return {name: value for name, value in super().__getstate__().items() if name != "spec"}

    @lazy
    def spec(self) -> str:
        """Its name, with the parameters that differ from their defaults. An array shows as its shape."""
        return self.spec_without()

    def spec_without(self, *omitted: str) -> str:
        known = parameters_of(type(self))
        changed = [
            f"{name}={_show(value)}"
            for name, value in self.parameters.items()
            if name not in omitted and (isinstance(value, np.ndarray | Plugin) or value != known[name].default)
        ]
        return (self.name or type(self).__name__) + (":" + ",".join(changed) if changed else "")

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. It runs the same compiled code."""
        return dataclasses.replace(self, **changes) if changes else self  # type: ignore[type-var]

    def provides(self, kernel: str) -> bool:
        """Whether the plugin has a kernel of its own by this name, and not the contract's stand-in."""
        member = getattr(type(self), kernel, None)
        return isinstance(member, Kernel) and not member.py_func.__module__.startswith(__package__)

    def check_contract(self) -> None:
        """Raise PluginError if the class cannot work, before anything is compiled."""
        for kernel in self.required_kernels:
            if not isinstance(getattr(type(self), kernel, None), Kernel):
                raise PluginError(f"{self.label} needs a method {kernel!r}, decorated with @njit")
        for slip in slips_in(type(self)):  # type: ignore[arg-type]
            raise PluginError(f"{self.label}: {slip}")
        frozen = getattr(getattr(self, "__dataclass_params__", None), "frozen", True)
        if not frozen:
            raise PluginError(f"{self.label} must be declared with @dataclass(frozen=True)")
        for name in vars(self).keys() - parameters_of(type(self)).keys():
            if isinstance(getattr(type(self), name, None), int | float):  # kernels would read the class's value
                raise PluginError(f"{self.label}: {name} is set on the instance, so it must be a dataclass field")


def plugins_in(module_name: str) -> list[type[Plugin]]:
    """Every named plugin class defined in a module or anywhere in a package, for `proxframe_plugins()` to return."""
    root = importlib.import_module(module_name)
    inner = pkgutil.walk_packages(getattr(root, "__path__", []), f"{module_name}.")
    return [
        member
        for module in [root, *(importlib.import_module(found.name) for found in inner)]
        for member in vars(module).values()
        if isinstance(member, type)
        and issubclass(member, Plugin)
        and member.__module__ == module.__name__
        and member.name
    ]


def _show(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"array[{'x'.join(map(str, value.shape))}]"
    if isinstance(value, Plugin):
        return f"({value.spec})"
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")
