"""Links: calls from one compiled unit into another, through a function pointer.

The caller is specialised on a link's signature alone. So a loop, a storage format and a loss each compile
once, and not once for every combination. Link a call that is made once for a block of rows or for an iteration,
never one for each row.
"""

import array
import typing
from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.typing import signature as make_signature
from numba.extending import lower_builtin, models, register_model

from proxframe.fusion.values import WORD, Fused, FusedType, word_pointer

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}


_resolved: dict[tuple[Any, int], tuple[LinkType, int]] = {}


class LinkType(FusedType, types.Callable):
    def __init__(self, result: Any, arguments: tuple[Any, ...]) -> None:
        self.result, self.arguments = result, arguments
        super().__init__(f"Link@{result}{arguments}", (), persistent=True)

    def read(self, context: Any, builder: Any, address: Any) -> Any:
        return address

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        return make_signature(self.result, *self.arguments, recvr=self)

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return LinkType


@register_model(LinkType)
def _model(manager: Any, link: LinkType) -> Any:
    return models.PrimitiveModel(manager, link, WORD)


def emit_call(context: Any, builder: Any, link: LinkType, args: Any) -> Any:
    """Call the link at address `args[0]`, passing on any exception."""
    kinds = (types.int64, *link.arguments)
    pointer = context.call_conv.get_function_type(link.result, kinds).as_pointer()
    function = builder.load(word_pointer(builder, args[0], 0, pointer))
    record = builder.load(word_pointer(builder, args[0], 1))
    status, result = context.call_conv.call_function(builder, function, link.result, kinds, (record, *args[1:]))
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)
    return result


@lower_builtin(LinkType, LinkType, types.VarArg(types.Any))
def _call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return emit_call(context, builder, signature.args[0], args)


def _annotated_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if typing.get_origin(hint) is tuple:
        return types.BaseTuple.from_types([_SCALARS[part] for part in typing.get_args(hint)])
    element, rank = hint.__metadata__
    return types.Array(getattr(types, element), rank, "C")


def _resolve(entry: Any, record: FusedType) -> tuple[LinkType, int]:
    hints = typing.get_type_hints(entry.py_func, include_extras=True)
    link = LinkType(_annotated_type(hints.pop("return")), tuple(map(_annotated_type, hints.values())))
    entry.compile((record, *link.arguments))
    compiled = entry.overloads[record, *link.arguments]
    if compiled.signature.return_type != link.result:
        raise TypeError(f"{entry.__qualname__} returns {compiled.signature.return_type}, not {link.result}")
    return link, compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


class Link[**P, R](Fused):
    """A kernel bound to a record, such as `Link(matrix.multiply)`. Its annotations give the signature."""

    def __init__(self, method: Callable[P, R]) -> None:
        bound: Any = method
        self.method, record = bound, bound.__self__
        key = bound.__func__, record._numba_type_._code
        self._numba_type_, function = _resolved.get(key) or _resolved.setdefault(
            key, _resolve(key[0], record._numba_type_)
        )
        self._words = words = array.array("q", (function, record._address))
        self._address = words.buffer_info()[0]

    def __call__(self, *args: P.args, **keywords: P.kwargs) -> R:
        return self.method(*args, **keywords)
