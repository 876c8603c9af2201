"""Helpers for plugin kernels.

`exp`, `log` and `log1p` are branch-free polynomials, accurate to a few units in the last place. Unlike the
library calls behind `math`, they let the caller's loop vectorise, which makes a loss several times faster.
"""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.extending import intrinsic

from proxframe.arrays import Vector
from proxframe.errors import SpecError
from proxframe.fusion import kernel

_LN2, _SQRT_TWO = math.log(2), math.sqrt(2)
# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = 0x4338000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_SMALLEST_NORMAL = 2.0**-1022


def _reinterpret(source: Any, target: Any) -> Any:
    @intrinsic
    def cast(_: Any, value: Any) -> Any:
        return target(source), lambda context, builder, _, args: builder.bitcast(
            args[0], context.get_value_type(target)
        )

    return cast


_to_bits, _from_bits = _reinterpret(types.float64, types.int64), _reinterpret(types.int64, types.float64)


@intrinsic
def entry(_: Any, values: Any, j: Any, default: Any) -> Any:
    """The j-th of `values`, a parameter that may be an array, one number for all, or None for `default`."""
    if not isinstance(values, types.Array | types.Number | types.Boolean | types.NoneType):
        raise errors.TypingError(f"entry takes an array, a number or None, not {values}")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(values, types.Array):
            array = context.make_array(values)(context, builder, args[0])
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, args[1], array.nitems)
            place = builder.gep(array.data, [args[1]])
            if values.layout != "C":
                place = cgutils.get_item_pointer(context, builder, values, array, [args[1]])
            return context.cast(
                builder, context.unpack_value(builder, values.dtype, place), values.dtype, types.float64
            )
        return args[2] if values == types.none else context.cast(builder, args[0], values, types.float64)

    return types.float64(values, types.int64, types.float64), emit


@intrinsic
def _count(_: Any, values: Any, default: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_array = isinstance(values, types.Array)
        return context.make_array(values)(context, builder, args[0]).nitems if is_array else args[1]

    return types.int64(values, types.int64), emit


@kernel(inline=True)
def require_entries(values: Any, count: int) -> None:
    """Raise SpecError if `values` is an array of any other size. `entry` does not check, and `bind` may be skipped."""
    if _count(values, count) != count:
        raise SpecError("x does not have the size that the prox's parameters are for")


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """The larger, or NaN if either is. Unlike a comparison, it lets a loop that seeks the largest vectorise."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type] * 2)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.maximum.f64"), args)

    return types.float64(types.float64, types.float64), emit


@kernel
def dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for j in range(a.size):
        total += a[j] * b[j]
    return total


@kernel(inline=True, reorders=False)
def clip(x: float, lower: float, upper: float) -> float:
    """x moved into [lower, upper]. NaN stays NaN."""
    x = lower if x < lower else x
    return upper if x > upper else x


@kernel(inline=True, reorders=False)
def soft_threshold(x: float, threshold: float) -> float:
    """x moved towards zero by `threshold`, stopping there."""
    return x - clip(x, -threshold, threshold)


@kernel(inline=True, reorders=False)
def exp(x: float) -> float:
    """e^x. Results below 1e-307 are flushed to zero, since arithmetic on subnormal numbers is slow."""
    rounded = x * 1.4426950408889634 + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    s = r * r
    even = 1 / 2 + s * (1 / 24 + s * (1 / 720 + s * (1 / 40320 + s * (1 / 3628800 + s * (1 / 479001600)))))
    odd = 1 / 6 + s * (1 / 120 + s * (1 / 5040 + s * (1 / 362880 + s * (1 / 39916800 + s * (1 / 6227020800)))))
    # Scaling by 2^(k - 1) and then by 2 reaches the largest double.
    result = (2.0 + 2.0 * (r + s * (even + r * odd))) * _from_bits((_to_bits(rounded) - _ROUNDER_BITS + 1022) << 52)
    result = 0.0 if x < -707.0 else result
    return math.inf if x > 709.782712893384 else result


@kernel(inline=True, reorders=False)
def _twice_artanh(t: float) -> float:
    """log((1 + t) / (1 - t)) for |t| <= 0.172."""
    s = t * t
    q = s * s
    even = 2 / 3 + q * (2 / 7 + q * (2 / 11 + q * (2 / 15 + q * (2 / 19))))
    odd = 2 / 5 + q * (2 / 9 + q * (2 / 13 + q * (2 / 17 + q * (2 / 21))))
    return t * (2.0 + s * (even + s * odd))


@kernel(inline=True, reorders=False)
def _log_of_sum(x: float, residue: float) -> float:
    """log(x + residue), where `residue` is what rounding dropped from x."""
    tiny = x < _SMALLEST_NORMAL
    bits = _to_bits(x * 2.0**54 if tiny else x)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _from_bits(bits - (exponent << 52))
    k = _from_bits(exponent + _ROUNDER_BITS) - (_ROUNDER + 54.0 if tiny else _ROUNDER)
    excess = mantissa - 1.0 + (residue if exponent == 0 else 0.0)
    result = k * _LN2_HIGH + (_twice_artanh(excess / (mantissa + 1.0)) + k * _LN2_LOW)
    result = result if x < math.inf else x
    result = -math.inf if x == 0.0 else result
    return math.nan if x < 0.0 else result


@kernel(inline=True, reorders=False)
def log(x: float) -> float:
    """The natural logarithm."""
    return _log_of_sum(x, 0.0)


@kernel(inline=True, reorders=False)
def log1p(x: float) -> float:
    """log(1 + x), accurate for small x too."""
    total = 1.0 + x
    return _log_of_sum(total, x - (total - 1.0))


@kernel(inline=True, reorders=False)
def softplus(x: float) -> float:
    """log(1 + e^x). It takes exp(-|x|), which the compiler shares with a caller that needs it too."""
    small = exp(-abs(x))
    halved = 1.0 if small > _SQRT_TWO - 1.0 else 0.0
    tail = _twice_artanh((small - halved) / (small + (2.0 + halved))) + halved * _LN2
    return tail + (x if x > 0.0 else 0.0)


@kernel(inline=True, reorders=False)
def xlogx(x: float) -> float:
    """x log x, continued by 0 at 0."""
    return 0.0 if x == 0.0 else x * log(x)
