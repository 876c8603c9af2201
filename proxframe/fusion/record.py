"""Records: the engine's mutable state, shared by Python and compiled code with no copying."""

import array
import inspect
import struct
from typing import Annotated, Any, ClassVar, TypeVar, dataclass_transform

import numpy as np
from llvmlite import ir
from numba._dispatcher import compute_fingerprint
from numba.core import types
from numba.extending import lower_setattr_generic, models, register_model
from numpy.typing import NDArray

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion.lazy import lazy
from proxframe.fusion.values import (
    WORD,
    Fused,
    FusedType,
    address_of,
    class_of,
    fused_type,
    read_word,
    type_key,
    word_pointer,
)

T = TypeVar("T")
# A number that kernels read but do not assign, which Python can then read several times as fast.
Given = Annotated[T, "given"]

_NUMBERS = float, int, bool
_GROUPS = _NUMBERS, (np.ndarray,), (None,)


class RecordType(FusedType):
    """Passed by address, so that a kernel's assignment to a number is seen by every holder."""

    def read(self, context: Any, builder: Any, address: Any) -> Any:
        return address

    def field(self, context: Any, builder: Any, value: Any, name: str) -> Any:
        return read_word(context, builder, self.fields[name], value, list(self.fields).index(name))


@register_model(RecordType)
def _model(manager: Any, record: RecordType) -> Any:
    return models.PrimitiveModel(manager, record, WORD)


@lower_setattr_generic(RecordType)
def _setattr(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    record, given = signature.args
    kind, index = record.fields[name], list(record.fields).index(name)
    if isinstance(getattr(class_of(record), name), _Held):
        raise TypeError(f"compiled code can assign only plain numbers to a record, not its {name}")
    value = context.cast(builder, args[1], given, kind)
    if kind == types.float64:
        builder.store(value, word_pointer(builder, args[0], index, ir.DoubleType()))
    else:
        builder.store(context.cast(builder, value, kind, types.int64), word_pointer(builder, args[0], index))


def _number(index: int, kind: type) -> property:
    if kind is float:
        return property(lambda self: self._floats[index], lambda self, v: self._floats.__setitem__(index, v))
    return property(lambda self: kind(self._words[index]), lambda self, v: self._words.__setitem__(index, int(v)))


class _Held:
    """A field that kernels only read. With no `__get__`, Python reads it straight from the instance's dictionary."""

    def __init__(self, name: str, index: int, kind: Any) -> None:
        self.name, self.index, self.kind = name, index, kind

    def __set__(self, record: Record, value: Any) -> None:
        fields = record.__dict__
        if self.kind is float:
            record._floats[self.index] = value
        elif self.kind in _NUMBERS:
            record._words[self.index] = int(value)
        elif value is not fields[self.name]:
            if type_key(value) != type_key(fields[self.name]):
                raise TypeError(f"{self.name} cannot change its type: kernels were compiled for the old one")
            record._words[self.index] = address_of(value)
        fields[self.name] = value


def _kind_of(annotation: Any) -> Any:
    """float, int or bool; np.ndarray; or None for anything else."""
    bare = annotation.__origin__ if hasattr(annotation, "__metadata__") else annotation
    return bare if bare in _NUMBERS else np.ndarray if annotation in (Vector, Table, Indices, NDArray) else None


_INITIALISER = """
def __init__(self, {parameters}):
    _words = _array("q", _pack({words}))
    _key = {key}
    self.__dict__ = _fields = {{{fields} "_words": _words, "_address": _words.buffer_info()[0]}}
    _fields["_numba_type_"] = _types.get(_key) or self._new_type(_key)
"""


def _initialiser(cls: type[Record]) -> Any:
    """Written out field by field, as a dataclass's is. A small fit builds dozens, and a loop is half as fast."""
    kinds = cls._kinds
    numbers, arrays, others = ([name for name in kinds if kinds[name] in group] for group in _GROUPS)
    parameters = [f"{name}=_defaults[{name!r}]" if name in cls._defaults else name for name in kinds]
    addresses = [f"{name}._address if isinstance({name}, _Fused) else id({name})" for name in others]
    keys = [f"{name}._numba_type_._code if isinstance({name}, _Fused) else _type_key({name})" for name in others]
    source = _INITIALISER.format(
        parameters=", ".join(["*", *parameters] if parameters else []),
        words=", ".join([*numbers, *(f"id({name})" for name in arrays), *addresses]),
        key=", ".join([f"_fingerprint(({', '.join(arrays)},))" if arrays else "None", *keys]),
        fields="".join(f"{name!r}: {name}, " for name in kinds),
    )
    layout = struct.Struct("".join({float: "d", bool: "?7x"}.get(kind, "q") for kind in kinds.values()))
    scope: dict[str, Any] = {"_array": array.array, "_pack": layout.pack, "_fingerprint": compute_fingerprint}
    scope.update(_Fused=Fused, _type_key=type_key, _types=cls._types, _defaults=cls._defaults)
    exec(source, scope)
    scope["__init__"].__qualname__ = f"{cls.__name__}.__init__"
    return scope["__init__"]


@dataclass_transform(kw_only_default=True)
class Record(Fused):
    """Annotated fields, given by keyword, and methods that are kernels.

    Fields annotated `float`, `int` or `bool` can be assigned from either side. `Given` numbers, arrays, plugins and
    other records can be replaced from Python only, by one of the same type. A kernel loads a field each time it
    names it, so a hot loop first binds what it needs to local names.
    """

    type_class = RecordType
    _annotations: ClassVar[dict[str, Any]] = {}
    _defaults: ClassVar[dict[str, Any]] = {}
    _kinds: ClassVar[dict[str, Any]]  # in the order of the words: numbers, arrays and the rest
    _types: ClassVar[dict[Any, FusedType]]
    _words: array.array

    def __init_subclass__(cls) -> None:
        own = {name: kind for name, kind in inspect.get_annotations(cls).items() if "ClassVar" not in str(kind)}
        cls._defaults = cls._defaults | {name: vars(cls)[name] for name in own if name in vars(cls)}
        cls._annotations = cls._annotations | own
        kinds = {name: _kind_of(annotation) for name, annotation in cls._annotations.items()}
        cls._kinds = {name: kind for group in _GROUPS for name, kind in kinds.items() if kind in group}
        for index, (name, kind) in enumerate(cls._kinds.items()):
            setattr(cls, name, _number(index, kind) if cls._annotations[name] in _NUMBERS else _Held(name, index, kind))
        cls._types, cls.__init__ = {}, Record.__init__  # type: ignore[method-assign]

    def __init__(self, **given: Any) -> None:
        """The first record of a class replaces this with the class's own."""
        type(self).__init__ = own = _initialiser(type(self))  # type: ignore[method-assign]
        own(self, **given)

    @lazy
    def _floats(self) -> Any:
        return memoryview(self._words).cast("B").cast("d")

    def _new_type(self, key: Any) -> FusedType:
        keys = [kind if kind in _NUMBERS else type_key(vars(self)[name]) for name, kind in self._kinds.items()]
        return self._types.setdefault(key, fused_type(type(self), tuple(self._kinds), tuple(keys)))

    def __reduce__(self) -> Any:
        return _rebuild, (type(self), {name: getattr(self, name) for name in self._kinds})


def _rebuild(cls: type[Record], fields: dict[str, Any]) -> Record:
    return cls(**fields)
