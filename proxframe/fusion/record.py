"""Records: the engine's mutable state, shared by Python and compiled code with no copying."""

import array
import inspect
import operator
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

    def __set__(self, record: "Record", value: Any) -> None:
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


def _getter(names: list[str]) -> Any:
    """Picks a tuple out of a dictionary, as `itemgetter` does only for two names or more."""
    if len(names) > 1:
        return operator.itemgetter(*names)
    return staticmethod(lambda fields: (fields[names[0]],) if names else ())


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
    _numbers: ClassVar[Any]
    _arrays: ClassVar[Any]
    _others: ClassVar[list[str]]
    _layout: ClassVar[struct.Struct]
    _types: ClassVar[dict[Any, FusedType]]

    def __init_subclass__(cls) -> None:
        own = {name: kind for name, kind in inspect.get_annotations(cls).items() if "ClassVar" not in str(kind)}
        cls._defaults = cls._defaults | {name: vars(cls)[name] for name in own if name in vars(cls)}
        cls._annotations = cls._annotations | own
        kinds = {name: _kind_of(annotation) for name, annotation in cls._annotations.items()}
        numbers, arrays, others = ([name for name in kinds if kinds[name] in group] for group in _GROUPS)
        cls._kinds = {name: kinds[name] for name in numbers + arrays + others}
        for index, (name, kind) in enumerate(cls._kinds.items()):
            setattr(cls, name, _number(index, kind) if cls._annotations[name] in _NUMBERS else _Held(name, index, kind))
        cls._numbers, cls._arrays, cls._others, cls._types = _getter(numbers), _getter(arrays), others, {}
        cls._layout = struct.Struct("".join({float: "d", bool: "?7x"}.get(kind, "q") for kind in cls._kinds.values()))

    def __init__(self, **given: Any) -> None:
        # A small solve builds dozens of records, so this is written for speed.
        self.__dict__ = fields = self._defaults | given
        if len(fields) != len(self._kinds):
            raise TypeError(f"{type(self).__name__} lacks or does not take {fields.keys() ^ self._kinds.keys()}")
        arrays = self._arrays(fields)
        words, key = [*self._numbers(fields), *map(id, arrays)], [compute_fingerprint(arrays) if arrays else None]
        for name in self._others:
            value = fields[name]
            if isinstance(value, Fused):
                words.append(value._address)
                key.append(value._numba_type_._code)
            else:
                words.append(id(value))
                key.append(type_key(value))
        self._words = packed = array.array("q", self._layout.pack(*words))
        self._address = packed.buffer_info()[0]
        self._numba_type_ = self._types.get(tuple(key)) or self._new_type(tuple(key))

    @lazy
    def _floats(self) -> Any:
        return memoryview(self._words).cast("B").cast("d")

    def _new_type(self, key: tuple[Any, ...]) -> FusedType:
        keys = [kind if kind in _NUMBERS else type_key(vars(self)[name]) for name, kind in self._kinds.items()]
        return self._types.setdefault(key, fused_type(type(self), tuple(self._kinds), tuple(keys)))

    def __reduce__(self) -> Any:
        return _rebuild, (type(self), {name: getattr(self, name) for name in self._kinds})


def _rebuild(cls: type[Record], fields: dict[str, Any]) -> Record:
    return cls(**fields)
