"""Mistakes that show in a plugin's class, when each member is compared with the one that its contract declares."""

import dis
import functools
import inspect
import numbers
from typing import Any

import numpy as np

from proxframe.fusion import Kernel


def _declared(cls: type, name: str) -> list[Any]:
    return [
        vars(base)[name] for base in cls.__mro__[1:] if name in vars(base) and base.__module__.startswith(__package__)
    ]


def _annotations(method: Any) -> dict[str, Any]:
    return getattr(getattr(method, "py_func", method), "__annotations__", {})


def works_in_place(cls: type, kernel: str) -> bool:
    return any(_annotations(method).get("return", ...) is None for method in _declared(cls, kernel))


@functools.cache
def slips_in(cls: type) -> list[str]:
    return [slip for name in dir(cls) if name[0] != "_" and (slip := _slip(cls, name))]


def _slip(cls: Any, name: str) -> str | None:
    member, declared = inspect.getattr_static(cls, name, None), _declared(cls, name)
    if inspect.isfunction(member) and any(isinstance(method, Kernel) for method in declared):
        return f"the method {name!r} must be decorated with @njit"
    if any(isinstance(trait, int | float) for trait in declared):
        if callable(member):
            return f"the trait {name!r} is a method; make it a class attribute, or decorate it with @property"
        if not (isinstance(member, numbers.Real | np.bool_ | np.ndarray) or hasattr(member, "__get__")):
            return f"the trait {name!r} must be a number, True or False, not {member!r:.60}"
    is_own_kernel = isinstance(member, Kernel) and not member.py_func.__module__.startswith(__package__)
    takes_memory = is_own_kernel and any("memory" in _annotations(method) for method in declared)
    # Indices are not checked, so writing to an empty array would crash the process.
    if takes_memory and cls.memory_size == 0 and _reads_first_argument(member):
        return f"{name!r} uses `memory`, so memory_size must be the number of entries that it needs"
    return None


def _reads_first_argument(kernel: Any) -> bool:
    """The one after `self`."""
    code = kernel.py_func.__code__
    loads = [step.argval for step in dis.get_instructions(code) if "LOAD_FAST" in step.opname]
    names = {name for load in loads for name in (load if isinstance(load, tuple) else [load])}
    return not names.isdisjoint(code.co_varnames[1:2])
