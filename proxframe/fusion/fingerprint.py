"""Digests of code that follow every helper and constant it reaches, in any module.

Numba's own cache looks only at the file that holds the outermost function, so it would keep running the old
body of an edited helper.
"""

import enum
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba.core.typing.templates import builtin_registry

# Their versions are part of every cache key, so their code need not be followed.
_LIBRARIES = {"numpy", "numba", "llvmlite", "math", "operator", "builtins"}

# What each global name held when a digest first depended on it, by (id of the namespace, name).
_bindings: dict[tuple[int, str], tuple[dict[str, Any], object]] = {}


class Fingerprint(NamedTuple):
    digest: str
    # False for code from a script or notebook, where a helper may have been compiled before one of its
    # globals changed: the digest would then describe other code than what runs.
    persistent: bool


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


def fingerprint(value: object) -> Fingerprint:
    walk = _Walk()
    return Fingerprint(digest(walk.describe(value)), walk.persistent)


def digests_hold() -> bool:
    """False once a module has been reloaded or a constant rebound: what compiles may then differ from its digest."""
    return all(namespace.get(name) is value for (_, name), (namespace, value) in list(_bindings.items()))


@functools.cache
def fusion_source() -> str:
    """A digest of this package, whose code generators shape every kernel without being called by it."""
    return digest([path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))])


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES or (module or "").startswith(__package__)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(c) for c in code.co_consts if inspect.iscode(c)))


def _overloads(function: Callable[..., Any]) -> list[Any]:
    """The bodies that `@overload` has put in place of a plain function."""
    return [
        getattr(template, "_overload_func", None)
        for value, numba_type in builtin_registry.globals
        if value is function
        for template in getattr(numba_type, "templates", ())
    ]


class _Walk:
    def __init__(self) -> None:
        self.seen: dict[object, int] = {}
        self.persistent = True

    def describe(self, value: Any, names: tuple[str, ...] = ()) -> object:
        """A stable description. `names` are the attributes that the calling code may look up on a module."""
        if isinstance(value, ModuleType):
            return self._module(value, names)
        if isinstance(value, FunctionType):
            return self._function(value), self.describe(_overloads(value), names)
        if isinstance(value, CodeType):
            parts = value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames
            return parts, self.describe(value.co_consts)
        if isinstance(value, tuple | list):
            return getattr(value, "_fields", None), [self.describe(item, names) for item in value]
        if isinstance(value, dict):
            return self.describe(sorted(value.items(), key=lambda item: repr(item[0])), names)
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, np.ndarray):
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, enum.EnumMeta):
            return repr(value.__members__)
        if isinstance(value, type) and hasattr(value, "class_type"):  # @jitclass
            parts = value.class_type
            return self.describe(
                [list(parts.struct.items()), parts.jit_methods, parts.jit_props, parts.jit_static_methods]
            )
        if isinstance(value, type):
            return repr(value), getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
        if hasattr(value, "py_func"):  # a Kernel or an @njit function
            fixed = None if getattr(value, "_can_compile", True) else value.nopython_signatures
            options = [getattr(value, "targetoptions", None), getattr(value, "locals", None), fixed]
            options.append(hasattr(value.py_func, "interleaved"))
            return self.describe(options), self._function(value.py_func)
        if hasattr(value, "_dispatcher"):  # @vectorize
            return self.describe(value._dispatcher)
        if hasattr(value, "_defn"):  # @intrinsic
            return self._function(value._defn)
        return repr(value)

    def _module(self, module: ModuleType, names: tuple[str, ...]) -> object:
        if _is_library(module.__name__) or (module, names) in self.seen:
            return module.__name__
        self.seen[module, names] = len(self.seen)
        return self.describe(self._look_up(vars(module), names), names)

    def _look_up(self, namespace: dict[str, Any], names: tuple[str, ...]) -> list[tuple[str, Any]]:
        found = [(name, namespace[name]) for name in names if name in namespace]
        for name, value in found if self.persistent else ():
            _bindings.setdefault((id(namespace), name), (namespace, value))
        return found

    def _function(self, function: FunctionType) -> object:
        if function in self.seen or _is_library(function.__module__):
            # Closures from one factory share a name, and differ in when they were met.
            return function.__module__, function.__qualname__, self.seen.get(function)
        self.seen[function] = len(self.seen)
        home = sys.modules.get(function.__module__)
        if function.__module__ in ("__main__", "__mp_main__") or not hasattr(home, "__file__"):
            self.persistent = False
        used = tuple(sorted(_names(function.__code__)))
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        reached = self._look_up(function.__globals__, used)
        # A cached kernel imports its functions' modules by name, so moving one must change the key.
        return self.describe([function.__module__, function.__code__, function.__defaults__, captured, reached], used)
