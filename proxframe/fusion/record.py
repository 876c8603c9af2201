"""Records: the engine's mutable state, shared by Python and compiled code with no copying."""

import array
import inspect
import operator
import struct
from typing import Any, ClassVar, cast, dataclass_transform

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import lower_setattr_generic, models, register_model

from proxframe.fusion.lazy import lazy
from proxframe.fusion.values import (
    WORD,
    Fused,
    FusedType,
    address_of,
    fused_type,
    read_word,
    type_key,
    word_pointer,
)

_record_types: dict[tuple[Any, ...], FusedType] = {}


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
    if kind not in (types.float64, types.int64, types.boolean):
        raise TypeError(f"compiled code can assign only numbers to a record, not its {name}")
    value = context.cast(builder, args[1], given, kind)
    if kind == types.float64:
        builder.store(value, word_pointer(builder, args[0], index, ir.DoubleType()))
    else:
        builder.store(context.cast(builder, value, kind, types.int64), word_pointer(builder, args[0], index))


def _number(index: int, kind: type) -> property:
    if kind is float:
        return property(lambda self: self._floats[index], lambda self, v: self._floats.__setitem__(index, v))
    return property(lambda self: kind(self._words[index]), lambda self, v: self._words.__setitem__(index, int(v)))


class _Reference:
    """With no `__get__`, Python reads the field straight from the instance's dictionary."""

    def __init__(self, name: str, index: int) -> None:
        self.name, self.index = name, index

    def __set__(self, record: "Record", value: Any) -> None:
        fields = record.__dict__
        if value is fields[self.name]:
            return
        if type_key(value) != type_key(fields[self.name]):
            raise TypeError(f"{self.name} cannot change its type: kernels were compiled for the old one")
        fields[self.name] = value
        record._words[self.index] = address_of(value)


@dataclass_transform(kw_only_default=True)
class Record(Fused):
    """Annotated fields, given by keyword, and methods that are kernels.

    Fields annotated `float`, `int` or `bool` can be assigned from either side. Arrays, plugins and other
    records can be replaced from Python only, by one of the same type. A kernel loads a field each time it
    names it, so a hot loop first binds what it needs to local names.
    """

    type_class = RecordType
    _kinds: ClassVar[dict[str, Any]] = {}
    _defaults: ClassVar[dict[str, Any]] = {}
    _references: ClassVar[list[int]]
    _in_order: ClassVar[Any]
    _layout: ClassVar[struct.Struct]

    def __init_subclass__(cls) -> None:
        own = {name: kind for name, kind in inspect.get_annotations(cls).items() if "ClassVar" not in str(kind)}
        cls._defaults = cls._defaults | {name: vars(cls)[name] for name in own if name in vars(cls)}
        cls._kinds = cls._kinds | {name: kind if kind in (float, int, bool) else None for name, kind in own.items()}
        for index, (name, kind) in enumerate(cls._kinds.items()):
            setattr(cls, name, _number(index, kind) if kind else _Reference(name, index))
        names = list(cls._kinds)
        cls._in_order = staticmethod(operator.itemgetter(*names) if len(names) > 1 else cast(Any, dict.values))
        cls._references = [index for index, kind in enumerate(cls._kinds.values()) if not kind]
        cls._layout = struct.Struct("".join({float: "d", bool: "?7x"}.get(kind, "q") for kind in cls._kinds.values()))

    def __init__(self, **given: Any) -> None:
        # A small solve builds dozens of records, so this is written for speed.
        self.__dict__ = fields = self._defaults | given
        if len(fields) != len(self._kinds):
            raise TypeError(f"{type(self).__name__} lacks or does not take {fields.keys() ^ self._kinds.keys()}")
        words = [*self._in_order(fields)]
        key: tuple[Any, ...] = (self._layout,)
        for index in self._references:
            value = words[index]
            if type(value) is np.ndarray and value.flags.c_contiguous:
                words[index], key = id(value), (key, value.dtype, value.ndim)
            elif isinstance(value, Fused):
                words[index], key = value._address, (key, value._numba_type_._code)
            else:
                words[index], key = id(value), (key, type_key(value))
        self._words = packed = array.array("q", self._layout.pack(*words))
        self._address = packed.buffer_info()[0]
        self._numba_type_ = _record_types.get(key) or self._new_type(key)

    @lazy
    def _floats(self) -> Any:
        return memoryview(self._words).cast("B").cast("d")

    def _new_type(self, key: tuple[Any, ...]) -> FusedType:
        keys = [kind or type_key(vars(self)[name]) for name, kind in self._kinds.items()]
        return _record_types.setdefault(key, fused_type(type(self), tuple(self._kinds), tuple(keys)))

    def __reduce__(self) -> Any:
        return _rebuild, (type(self), {name: getattr(self, name) for name in self._kinds})


def _rebuild(cls: type[Record], fields: dict[str, Any]) -> Record:
    return cls(**fields)
