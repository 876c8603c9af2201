"""Shorter LLVM IR, with Numba's meaning, for what kernels do most: index, slice and loop over a range.

Numba's general forms take 30 instructions for an element, 100 for a loop and 150 for a slice. Writing, parsing and
simplifying them was a third of the time to compile.
"""

import functools
import operator
from typing import Any

from llvmlite import ir
from numba.core import analysis, cgutils, ir_utils, lowering, types

WORD = ir.IntType(64)
# The members of Numba's array structure.
_OWNER, _PARENT, _SIZE, _ITEM_SIZE, _DATA, _SHAPE, _STRIDES = range(7)
_SCALARS = types.Number, types.Boolean
_RANGES = types.range_state64_type, types.unsigned_range_state64_type
_RANGE_ITERATORS = types.range_iter64_type, types.unsigned_range_iter64_type


def contiguous_array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array with no owner to count references on."""
    layout, item_size = context.get_value_type(kind), WORD(getattr(kind.dtype, "bitwidth", 8) // 8)
    members = [member(None) for member in layout.elements]
    members[_ITEM_SIZE], members[_STRIDES] = item_size, layout.elements[_STRIDES]([item_size] * kind.ndim)
    array, stride = builder.insert_value(layout(members), data, _DATA), item_size
    for axis in reversed(range(kind.ndim)):
        array = builder.insert_value(array, shape[axis], [_SHAPE, axis])
        if axis:
            stride = builder.mul(stride, shape[axis])
            array = builder.insert_value(array, stride, [_STRIDES, axis - 1])
    return builder.insert_value(array, functools.reduce(builder.mul, shape), _SIZE)


def data_of(builder: Any, array: Any) -> Any:
    return builder.extract_value(array, _DATA)


def length_of(builder: Any, array: Any, axis: int) -> Any:
    return builder.extract_value(array, [_SHAPE, axis])


def _is_plain(array: Any) -> bool:
    return type(array) is types.Array and array.layout == "C" and isinstance(array.dtype, types.Number)


def _index_kinds(index: Any) -> list[Any] | None:
    """Of an index that is whole numbers, the last of which may be a slice with no step."""
    kinds = list(index) if isinstance(index, types.BaseTuple) else [index]
    whole = kinds[:-1] if kinds[-1:] == [types.slice2_type] else kinds
    return kinds if kinds and all(isinstance(kind, types.Integer) for kind in whole) else None


@functools.cache
def call_type(typing: Any, function: Any, arguments: tuple[Any, ...]) -> Any:
    return typing.resolve_function_type(function, arguments, {})


class LeanLower(lowering.Lower):
    """Whatever it does not recognise goes to Numba's own lowering."""

    def post_block(self, block: Any) -> None:
        """A loop of unknown length is not unrolled. That would take an eighth of the time to compile, for no gain."""
        super().post_block(block)
        for target in block.terminator.get_targets():
            if target in self._loop_marks:
                self.builder.block.terminator.set_metadata("llvm.loop", self._loop_marks[target])

    def post_lower(self) -> None:
        """A division is never regrouped. LLVM would turn (a / b) * x[i] into a * x[i] / b, inside the loop."""
        for block in self.function.blocks:
            for instruction in block.instructions:
                if instruction.opname == "fdiv":
                    instruction.flags = ["contract"]  # Numba flags only those that have no flags yet
        super().post_lower()

    @functools.cached_property
    def _loop_marks(self) -> dict[int, Any]:
        """For the head of each loop. LLVM wants a node that starts with itself."""
        module, marks = self.module, {}
        rules: list[list[Any]] = [["llvm.loop.unroll.runtime.disable"]]
        if hasattr(self.func_ir.func_id.func, "interleaved"):
            rules.append(["llvm.loop.interleave.count", ir.IntType(32)(2)])
        for head in analysis.compute_cfg_from_blocks(self.blocks).loops():
            nodes = [module.add_metadata(rule) for rule in rules]
            marks[head] = mark = ir.MDValue(module, [], name=str(len(module.metadata)))
            mark.operands = mark, *nodes
        return marks

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        result = signature.return_type
        if not (self._indexes_plainly(value, index) and (_is_plain(result) or isinstance(result, types.Number))):
            return super().lower_getitem(resty, expr, value, index, signature)
        builder, (array, pointer, shape) = self.builder, self._locate(value, index)
        if not shape:
            return self.context.cast(builder, self._align(builder.load(pointer), value), result, resty)
        view = contiguous_array(self.context, builder, result, pointer, shape)
        view = builder.insert_value(view, builder.extract_value(array, _OWNER), _OWNER)
        self.incref(result, view)
        return self.context.cast(builder, view, result, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        array, given = self.typeof(target_var.name), self.typeof(value_var.name)
        kinds = self._indexes_plainly(target_var, index_var)
        if not (kinds and len(kinds) == array.ndim and kinds[-1] != types.slice2_type and isinstance(given, _SCALARS)):
            return super().lower_setitem(target_var, index_var, value_var, signature)
        value = self.context.cast(self.builder, self.loadvar(value_var.name), given, array.dtype)
        return self._align(self.builder.store(value, self._locate(target_var, index_var)[1]), target_var)

    def _indexes_plainly(self, array: Any, index: Any) -> list[Any] | None:
        plain = _is_plain(self.typeof(array.name)) and not self.context.enable_boundscheck
        return _index_kinds(self.typeof(index.name)) if plain else None

    def _align(self, access: Any, array: Any) -> Any:
        access.align = None if self.typeof(array.name).aligned else 1
        return access

    def _locate(self, array_var: Any, index_var: Any) -> tuple[Any, Any, list[Any]]:
        """The array, the address of the first entry that the index picks, and the shape of what it picks."""
        builder, array, index = self.builder, self.loadvar(array_var.name), self.loadvar(index_var.name)
        index_type, rank = self.typeof(index_var.name), self.typeof(array_var.name).ndim
        several = isinstance(index_type, types.BaseTuple)
        lengths = [length_of(builder, array, axis) for axis in range(rank)]
        offset, shape = None, list(lengths)
        for axis, length in enumerate(lengths):
            place = None
            if axis < (len(index_type) if several else 1):
                kind, given = (index_type[axis], builder.extract_value(index, axis)) if several else (index_type, index)
                if kind == types.slice2_type:
                    place, shape[0] = self._span(given, length)
                else:
                    place = self.context.cast(builder, given, kind, types.intp)
                    place, shape = self._from_end(place, length) if kind.signed else place, shape[1:]
            if offset is not None:
                offset = builder.mul(offset, length)
                place = offset if place is None else builder.add(offset, place)
            offset = place
        return array, builder.gep(data_of(builder, array), [offset]), shape

    def _from_end(self, place: Any, length: Any) -> Any:
        builder = self.builder
        return builder.select(builder.icmp_signed("<", place, WORD(0)), builder.add(place, length), place)

    def _span(self, bounds: Any, length: Any) -> tuple[Any, Any]:
        """The start and length of a slice."""
        builder = self.builder

        def within(place: Any, least: Any) -> Any:
            place = self._from_end(place, length)
            place = builder.select(builder.icmp_signed("<", place, length), place, length)
            return builder.select(builder.icmp_signed("<", place, least), least, place)

        start = within(builder.extract_value(bounds, 0), WORD(0))
        return start, builder.sub(within(builder.extract_value(bounds, 1), start), start)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op in ("getattr", "getiter", "iternext", "pair_first", "pair_second"):
            kind, builder = self.typeof(expr.value.name), self.builder
            # Numba's iterator also counts what is left, by which a comprehension sizes the array that it allocates.
            lean = not self.context.enable_nrt
            if lean and expr.op == "getiter" and kind in _RANGES:
                return self._start_range(resty, expr.value)
            if lean and expr.op == "iternext" and kind in _RANGE_ITERATORS:
                return self._step_range(resty, self.loadvar(expr.value.name))
            if expr.op.startswith("pair") and isinstance(kind.first_type, types.Integer):
                return builder.extract_value(self.loadvar(expr.value.name), int(expr.op == "pair_second"))
            if expr.op == "getattr" and _is_plain(kind) and expr.attr == "size" and resty == types.intp:
                return builder.extract_value(self.loadvar(expr.value.name), _SIZE)
        return super().lower_expr(resty, expr)

    def _start_range(self, kind: Any, range_var: Any) -> Any:
        """A range is (start, stop, step). Its iterator is the same, with the address of a counter for the start."""
        builder, iterator = self.builder, self.context.get_constant_null(kind)
        start, stop, step = cgutils.unpack_tuple(builder, self.loadvar(range_var.name), 3)
        made = ir_utils.guard(ir_utils.get_definition, self.func_ir, range_var)
        if not (getattr(made, "op", "") == "call" and 0 < len(made.args) < 3 and not made.vararg):
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, step)):
                self.call_conv.return_user_exc(builder, ValueError, ("range() arg 3 must not be zero",))
        builder.store(start, counter := cgutils.alloca_once(builder, WORD))
        for member, value in enumerate((counter, stop, step)):
            iterator = builder.insert_value(iterator, value, member)
        return iterator

    def _step_range(self, kind: Any, iterator: Any) -> Any:
        builder = self.builder
        counter, stop, step = cgutils.unpack_tuple(builder, iterator, 3)
        current, signed = builder.load(counter), kind.first_type.signed
        if signed:
            rising = builder.icmp_signed(">=", step, WORD(0))
            valid = builder.select(rising, *(builder.icmp_signed(test, current, stop) for test in "<>"))
        else:
            valid = builder.icmp_unsigned("<", current, stop)
        builder.store(builder.add(current, step, flags=["nsw" if signed else "nuw"]), counter)
        return builder.insert_value(builder.insert_value(self.context.get_constant_undef(kind), current, 0), valid, 1)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """Numba looks for a special form for each constant operand, but among numbers only powers have one."""
        signature, context, builder = self.fndesc.calltypes[expr], self.context, self.builder
        if op in (operator.pow, operator.ipow) or not all(isinstance(kind, _SCALARS) for kind in signature.args):
            return super().lower_binop(resty, expr, op)
        operands = [
            context.cast(builder, self.loadvar(operand.name), self.typeof(operand.name), kind)
            for operand, kind in zip((expr.lhs, expr.rhs), signature.args, strict=True)
        ]
        function = context.typing_context.resolve_value_type(op)
        result = context.get_function(function, call_type(context.typing_context, function, signature.args))(
            builder, operands
        )
        return context.cast(builder, result, signature.return_type, resty)

    def delvar(self, name: str) -> None:
        if self.context.enable_nrt:  # there is nothing else to release
            super().delvar(name)
