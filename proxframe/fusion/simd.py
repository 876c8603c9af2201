"""Eight doubles at a time, for the matrix kernels that the automatic vectoriser handles poorly.

It gives up on short rows and never tiles registers. LLVM maps these operations to whatever the processor has.
`left` is the number of entries that remain: with fewer than WIDTH, the others are neither read nor written.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from proxframe.fusion.lowering import WORD, contiguous_array, data_of, length_of

WIDTH = 8
TILE = 2 * WIDTH
STACK_BUFFER = 1024
_LINE_BYTES = 64
_INT = ir.IntType(32)
_DOUBLES, _ORDER = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(_INT, WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _DOUBLES))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [a.type for a in args]), name)
    return builder.call(function, args)


def _fma(builder: Any, *args: Any) -> Any:
    kind = args[0].type
    return _call(builder, f"llvm.fmuladd.v{kind.count}{kind.element.intrinsic_name}", kind, *args)


def _broadcast(builder: Any, value: Any, count: int = WIDTH) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, count)(None))


def _prefetch(builder: Any, pointer: Any) -> None:
    pointer = builder.bitcast(pointer, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT(0), _INT(2), _INT(1))


def _has_wide_registers(context: Any) -> bool:
    _triple, _processor, features = context.codegen().magic_tuple()
    return "+avx512f" in features.split(",")


@contextlib.contextmanager
def _steps(builder: Any, stop: int, step: int) -> Iterator[Any]:
    """A loop over range(0, stop, step)."""
    with cgutils.for_range_slice(builder, WORD(0), WORD(stop), WORD(step)) as (index, _):
        yield index


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", ir.VectorType(WORD, WIDTH)(list(range(WIDTH))), _broadcast(builder, count))


def _lanes_at(builder: Any, array: Any, position: Any) -> Any:
    data = data_of(builder, array)
    return builder.bitcast(builder.gep(data, [position]), ir.VectorType(data.type.pointee, WIDTH).as_pointer())


def _lanes_in(builder: Any, table: Any, line: Any, column: Any) -> Any:
    return _lanes_at(builder, table, builder.add(builder.mul(line, length_of(builder, table, 1)), column))


def _access(builder: Any, args: Any) -> tuple[Any, Any, Any]:
    """The pointer to lanes at flat position `args[1]`, whether all of them exist, and which do."""
    return (
        _lanes_at(builder, args[0], args[1]),
        builder.icmp_signed(">=", args[2], WORD(WIDTH)),
        _first(builder, args[2]),
    )


def _masked_load(builder: Any, pointer: Any, bits: int, mask: Any) -> Any:
    kind = pointer.type.pointee
    return _call(builder, f"llvm.masked.load.v{WIDTH}f{bits}.p0", kind, pointer, _INT(bits // 8), mask, kind(None))


def _widened(builder: Any, lanes: Any) -> Any:
    return lanes if lanes.type == _DOUBLES else builder.fpext(lanes, _DOUBLES)


@intrinsic
def load(_: Any, array: Any, start: Any, left: Any) -> Any:
    """The entries of a float32 or float64 array from flat position `start`, padded with zeros."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, whole, mask = _access(builder, args)
        result = cgutils.alloca_once(builder, pointer.type.pointee)
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(builder.load(pointer, align=array.dtype.bitwidth // 8), result)
            with otherwise:
                builder.store(_masked_load(builder, pointer, array.dtype.bitwidth, mask), result)
        return _widened(builder, builder.load(result))

    return _LANES(array, types.int64, types.int64), emit


@intrinsic
def load_before(_: Any, array: Any, stop: Any, count: Any) -> Any:
    """The `count` entries before flat position `stop` in the last lanes, and zeros in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _lanes_at(builder, args[0], builder.sub(args[1], WORD(WIDTH)))
        mask = builder.not_(_first(builder, builder.sub(WORD(WIDTH), args[2])))
        return _widened(builder, _masked_load(builder, pointer, array.dtype.bitwidth, mask))

    return _LANES(array, types.int64, types.int64), emit


@intrinsic
def until_aligned(_: Any, array: Any, position: Any) -> Any:
    """How many entries after a flat position the first load starts that lies within one cache line."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entries = builder.udiv(builder.ptrtoint(data_of(builder, args[0]), WORD), WORD(array.dtype.bitwidth // 8))
        return builder.and_(builder.neg(builder.add(entries, args[1])), WORD(WIDTH - 1))

    return types.int64(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, start: Any, left: Any, lanes: Any) -> Any:
    """Write into a float32 or float64 array from flat position `start`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (pointer, whole, mask), bits = _access(builder, args), array.dtype.bitwidth
        lanes = args[3] if bits == 64 else builder.fptrunc(args[3], pointer.type.pointee)
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(lanes, pointer, align=bits // 8)
            with otherwise:
                name = f"llvm.masked.store.v{WIDTH}f{bits}.p0"
                _call(builder, name, ir.VoidType(), lanes, pointer, _INT(bits // 8), mask)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64, _LANES), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _LANES(types.float64), lambda context, builder, signature, args: _broadcast(builder, args[0])


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fma(builder, *args)

    return _LANES(_LANES, _LANES, _LANES), emit


@intrinsic
def times(_: Any, a: Any, b: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda context, builder, signature, args: builder.fmul(*args)


@intrinsic
def add_first(_: Any, a: Any, b: Any, count: Any) -> Any:
    """a + b in the first `count` lanes and a in the others, with no branch."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_first(builder, args[2]), builder.fadd(args[0], args[1]), args[0])

    return _LANES(_LANES, _LANES, types.int64), emit


@intrinsic
def stack_buffer(_: Any) -> Any:
    """An uninitialised vector of STACK_BUFFER doubles, which lives until the calling kernel returns."""
    vector = types.Array(types.float64, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.DoubleType(), size=STACK_BUFFER)
        data.align = 8 * WIDTH
        return contiguous_array(context, builder, vector, data, [WORD(STACK_BUFFER)])

    return vector(), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes. It adds half to half, so rotating the lanes changes no bit of it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = args[0]
        while half := lanes.type.count // 2:
            orders = [ir.VectorType(_INT, half)(list(range(first, first + half))) for first in (0, half)]
            lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, order) for order in orders))
        return builder.extract_element(lanes, _INT(0))

    return types.float64(_LANES), emit


@intrinsic
def add_gram_tile(_: Any, panel: Any, rows: Any, a: Any, b: Any, out: Any, row: Any) -> Any:
    """out[row + i, b + j] += sum over r < rows of panel[r, a + i] * panel[r, b + j], for i < 8 and j < 16.

    The running sums stay in registers, in the panel's precision. Both tables must be padded to whole tiles.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, rows, a, b, target, row = args
        number, size = context.get_value_type(panel.dtype), panel.dtype.bitwidth // 8
        # Without AVX-512, the registers hold the sums of only half the rows and one cache line at a time.
        height, width = (WIDTH, TILE) if _has_wide_registers(context) else (WIDTH // 2, _LINE_BYTES // size)
        own, doubles = ir.VectorType(number, width), ir.VectorType(ir.DoubleType(), width)

        def place(table: Any, line: Any, column: Any, kind: Any) -> Any:
            return builder.bitcast(_lanes_in(builder, table, line, column), kind.as_pointer())

        with _steps(builder, TILE, width) as across, _steps(builder, WIDTH, height) as down:
            column, top = builder.add(b, across), builder.add(row, down)
            sums = [cgutils.alloca_once_value(builder, own(None)) for _ in range(height)]
            lines = [builder.add(top, WORD(i)) for i in range(height)]
            for line in lines:
                for j in range(0, width, WIDTH):
                    _prefetch(builder, _lanes_in(builder, target, line, builder.add(column, WORD(j))))
            with cgutils.for_range(builder, rows) as loop:
                right = builder.load(place(source, loop.index, column, own), align=size)
                lefts = place(source, loop.index, builder.add(a, down), number)
                for i, running in enumerate(sums):
                    left = _broadcast(builder, builder.load(builder.gep(lefts, [WORD(i)])), width)
                    builder.store(_fma(builder, left, right, builder.load(running)), running)
            for line, running in zip(lines, sums, strict=True):
                pointer, found = place(target, line, column, doubles), builder.load(running)
                found = found if own == doubles else builder.fpext(found, doubles)
                builder.store(builder.fadd(builder.load(pointer, align=8), found), pointer, align=8)
        return context.get_dummy_value()

    return types.none(panel, types.int64, types.int64, types.int64, out, types.int64), emit


@intrinsic
def turn_square(_: Any, source: Any, lines: Any, first: Any, out: Any, row: Any, column: Any) -> Any:
    """out[row + i, column + j] = source[lines[j], first + i] for i, j < 8. The last of fewer lines is repeated."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        last, half, square = builder.sub(length_of(builder, args[1], 0), WORD(1)), WIDTH // 2, []
        for j in map(WORD, range(WIDTH)):
            place = builder.gep(data_of(builder, args[1]), [builder.select(builder.icmp_signed("<", j, last), j, last)])
            pointer = _lanes_in(builder, args[0], builder.load(place), args[2])
            lanes = builder.load(pointer, align=source.dtype.bitwidth // 8)
            square.append(_widened(builder, lanes))
        orders = [_ORDER([i // 2 + shift + i % 2 * WIDTH for i in range(WIDTH)]) for shift in (0, half)]
        for _ in range(3):  # three perfect shuffles of eight lines are a transposition
            square = [builder.shuffle_vector(square[j], square[j + half], one) for j in range(half) for one in orders]
        for i, lanes in enumerate(square):
            builder.store(lanes, _lanes_in(builder, args[3], builder.add(args[4], WORD(i)), args[5]), align=8)
        return context.get_dummy_value()

    return types.none(source, lines, types.int64, out, types.int64, types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start fetching the cache line at a flat position, which may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _prefetch(builder, builder.gep(data_of(builder, args[0]), [args[1]]))
        return context.get_dummy_value()

    return types.none(array, types.int64), emit
