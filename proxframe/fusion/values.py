"""The Numba types of fused objects, and the memory through which compiled code reads their fields.

Each field is one 8-byte word: a number, or the address of an array or of another fused object. So passing
an object to a kernel costs one address, however many arrays it holds.
"""

import array
import functools
import numbers
import struct
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numba import typeof
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    is_jitted,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.numpy_support import from_dtype

from proxframe.fusion.fingerprint import Fingerprint, digest, fingerprint
from proxframe.fusion.kernel import Kernel, KernelType
from proxframe.fusion.lazy import lazy
from proxframe.fusion.lowering import WORD, contiguous_array

_CONSTANTS = (bool, int, float)
_PYTHON_ONLY = types.Opaque("Python object")
_COMPILED_FORM = "_field_values", "_numba_type_", "_address", "_words"
# NumPy's array object starts with its data pointer, rank and shape pointer (PyArrayObject_fields).
_DATA_WORD = object.__basicsize__ // 8
_SHAPE_WORD = _DATA_WORD + 2

# Types hold names, never classes, so that they pickle into the cache.
_classes: dict[str, type] = {}
_types: dict[Any, FusedType] = {}


class FusedType(types.Type):
    def __init__(self, owner: str, fields: tuple[tuple[str, Any], ...], persistent: bool) -> None:
        self.owner, self.fields = owner, dict(fields)
        self.persistent = persistent and all(getattr(kind, "persistent", True) for _, kind in fields)
        super().__init__(f"{owner.partition('@')[0]}@{digest((owner, str(fields), self.persistent))}")

    def read(self, context: Any, builder: Any, address: Any) -> Any:
        """The compiled value of the object whose words start at `address`."""
        raise NotImplementedError

    def field(self, context: Any, builder: Any, value: Any, name: str) -> Any:
        raise NotImplementedError


class Fused:
    """Base of the objects that kernels can take: their fields are data, their kernels are methods."""

    type_class: ClassVar[type[FusedType]]
    _address: int
    _numba_type_: FusedType


@functools.cache
def _identity(cls: type) -> Fingerprint:
    members = [(name, getattr(cls, name, None)) for name in dir(cls) if not name.startswith("__")]
    visible = [(name, _kernel_of(member) or member) for name, member in members]
    code = fingerprint([entry for entry in visible if isinstance(entry[1], (Kernel, *_CONSTANTS))])
    owner = f"{cls.__name__}@{code.digest}"
    _classes[owner] = cls
    return Fingerprint(owner, code.persistent)


def class_of(fused: FusedType) -> type | None:
    return _classes.get(fused.owner)


def _kernel_of(member: object) -> Kernel | None:
    found = getattr(member, "kernel", member)
    return found if isinstance(found, Kernel) else None


def type_key(value: Any) -> Any:
    """Whatever decides a field's Numba type, in a form that is quick to hash."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("kernels take C-contiguous arrays only")
        return value.dtype, value.ndim
    if isinstance(value, Fused):
        return value._numba_type_
    return type(value)


def fused_type(cls: Any, names: tuple[str, ...], keys: tuple[Any, ...]) -> FusedType:
    if (cls, keys) in _types:
        return _types[cls, keys]

    def numba_type(key: Any) -> Any:
        if isinstance(key, tuple):
            return types.Array(from_dtype(key[0]), key[1], "C")
        if isinstance(key, types.Type):
            return key
        return typeof(key()) if key in (*_CONSTANTS, type(None)) else _PYTHON_ONLY

    owner, persistent = _identity(cls)
    fields = tuple(zip(names, map(numba_type, keys), strict=True))
    return _types.setdefault((cls, keys), cls.type_class(owner, fields, persistent))


def address_of(value: Any) -> int:
    return value._address if isinstance(value, Fused) else id(value)


def word_pointer(builder: Any, address: Any, index: int, kind: Any = WORD) -> Any:
    start = builder.inttoptr(address, kind.as_pointer())
    return builder.gep(start, [WORD(index)]) if index else start


def _array_parts(context: Any, builder: Any, kind: Any, address: Any) -> list[Any]:
    data = builder.load(word_pointer(builder, address, _DATA_WORD, context.get_data_type(kind.dtype).as_pointer()))
    shape = builder.load(word_pointer(builder, address, _SHAPE_WORD))
    return [data, *(builder.load(word_pointer(builder, shape, axis)) for axis in range(kind.ndim))]


def read_word(context: Any, builder: Any, kind: Any, address: Any, index: int) -> Any:
    """The compiled value of the field in word `index`."""
    if kind in (types.none, _PYTHON_ONLY):
        return context.get_dummy_value()
    if kind == types.float64:
        return builder.load(word_pointer(builder, address, index, ir.DoubleType()))
    word = builder.load(word_pointer(builder, address, index))
    if isinstance(kind, types.Array):
        data, *shape = _array_parts(context, builder, kind, word)
        return contiguous_array(context, builder, kind, data, shape)
    if isinstance(kind, FusedType):
        return kind.read(context, builder, word)
    return context.cast(builder, word, types.int64, kind)


class FrozenType(FusedType):
    """Passed by value, so that the compiler keeps parameters in registers across a loop."""

    def read(self, context: Any, builder: Any, address: Any) -> Any:
        value = context.get_constant_undef(self)
        for index, kind in enumerate(self.fields.values()):
            if isinstance(kind, types.Array):
                held = builder.load(word_pointer(builder, address, index))
                member = context.make_tuple(builder, _held(kind), _array_parts(context, builder, kind, held))
            else:
                member = read_word(context, builder, kind, address, index)
            value = builder.insert_value(value, member, index)
        return value

    def field(self, context: Any, builder: Any, value: Any, name: str) -> Any:
        kind, member = self.fields[name], builder.extract_value(value, list(self.fields).index(name))
        if isinstance(kind, types.Array):
            data, *shape = cgutils.unpack_tuple(builder, member, kind.ndim + 1)
            return contiguous_array(context, builder, kind, data, shape)
        return member


def _held(kind: Any) -> Any:
    """A frozen object holds an array as its data pointer and shape."""
    if isinstance(kind, types.Array):
        return types.Tuple([types.CPointer(kind.dtype), *[types.intp] * kind.ndim])
    return kind


@register_model(FrozenType)
class _FrozenModel(models.StructModel):
    def __init__(self, manager: Any, frozen: FrozenType) -> None:
        super().__init__(manager, frozen, [(name, _held(kind)) for name, kind in frozen.fields.items()])


def _for_kernels(value: Any) -> Any:
    """A field in a form that compiled code can read, if it has one."""
    if value is None or type(value) is float:
        return value
    if isinstance(value, tuple | list) and value and all(isinstance(item, numbers.Real) for item in value):
        value = np.array(value)
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if value.dtype.kind not in "biufc":
        return object()
    return np.ascontiguousarray(value, value.dtype.newbyteorder("=")) if value.ndim else value.item()


class Frozen(Fused):
    """A frozen dataclass whose `@njit` methods compiled code can call. Fields are run-time values."""

    type_class = FrozenType

    def __init_subclass__(cls) -> None:
        for name in dir(cls):
            member: Any = getattr(cls, name, None)
            if is_jitted(member):
                fastmath = member.targetoptions.get("fastmath", {"contract"})
                setattr(cls, name, Kernel(member.py_func, inline=True, allocates=True, fastmath=fastmath))

    @lazy
    def _field_values(self) -> dict[str, Any]:
        """Kept, since compiled code holds only their addresses."""
        return {name: _for_kernels(getattr(self, name)) for name in getattr(self, "__dataclass_fields__", ())}

    @lazy
    def _numba_type_(self) -> FusedType:
        values = self._field_values
        return fused_type(type(self), tuple(values), tuple(map(type_key, values.values())))

    @lazy
    def _address(self) -> int:
        values = self._field_values.values()
        layout = "".join(["d" if type(value) is float else "q" for value in values])
        fields = [value if type(value) in _CONSTANTS else address_of(value) for value in values]
        words = array.array("q", struct.pack(layout, *fields))
        return vars(self).setdefault("_words", words).buffer_info()[0]

    def _cell(self, name: str) -> Any:
        """An array of one number: a float field as kernels read it. Writing to it changes the field for them alone."""
        self._address  # noqa: B018 (it makes the words)
        return np.frombuffer(vars(self)["_words"], np.float64, 1, 8 * list(self._field_values).index(name))

    def _forget_compiled_form(self) -> None:
        for name in _COMPILED_FORM:
            vars(self).pop(name, None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _COMPILED_FORM}


@infer_getattr
class _Attributes(AttributeTemplate):
    key = FusedType

    def generic_resolve(self, fused: FusedType, name: str) -> Any:
        if name in fused.fields:
            return fused.fields[name]
        member = getattr(class_of(fused), name, None)
        if isinstance(member, _CONSTANTS):
            return typeof(member)
        method = _kernel_of(member)
        return KernelType(method, fused) if method else None


@lower_getattr_generic(FusedType)
def _getattr(context: Any, builder: Any, fused: FusedType, value: Any, name: str) -> Any:
    if name in fused.fields:
        return impl_ret_borrowed(context, builder, fused.fields[name], fused.field(context, builder, value, name))
    member = getattr(class_of(fused), name)
    return context.get_constant(typeof(member), member) if isinstance(member, _CONSTANTS) else value


@unbox(FusedType)
def _unbox(fused: FusedType, obj: Any, c: Any) -> Any:
    boxed = c.pyapi.object_getattr_string(obj, "_address")
    result = cgutils.alloca_once(c.builder, c.context.get_value_type(fused))
    failed = cgutils.is_null(c.builder, boxed)
    with c.builder.if_then(c.builder.not_(failed)):
        c.builder.store(fused.read(c.context, c.builder, c.pyapi.long_as_longlong(boxed)), result)
        c.pyapi.decref(boxed)
    return NativeValue(c.builder.load(result), failed)
