"""What threads need to meet in compiled code: atomic updates of a shared board, and waiting."""

import os
import platform
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from proxframe.fusion.kernel import kernel
from proxframe.fusion.link import LinkType, emit_call

_TASK = LinkType(types.none, (types.int64,))
_YIELD, _NAP, _NAP_LENGTH = ("SwitchToThread", "Sleep", 1) if os.name == "nt" else ("sched_yield", "usleep", 50)
_SPINS_PER_YIELD, SPINS_BEFORE_NAP = 512, 2**15  # a spin takes some 20 ns


def _place(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


@intrinsic
def read(_: Any, board: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_place(context, builder, signature, args), "acquire", 8)

    return types.int64(board, types.int64), emit


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(_: Any, board: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, _place(context, builder, signature, args), args[2], "acq_rel")

        return types.int64(board, types.int64, types.int64), emit

    return update


exchange, add, mask = _atomic("xchg"), _atomic("add"), _atomic("and")


@intrinsic
def task_address(_: Any, task: Any) -> Any:
    return types.int64(_TASK), lambda context, builder, signature, args: args[0]


@intrinsic
def run_part(_: Any, address: Any, part: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_call(context, builder, _TASK, args)

    return types.none(types.int64, types.int64), emit


def _procedure(name: str | None, *constants: int) -> Any:
    """A call of a function of the system or of LLVM, whose result is of no use. With no name, it does nothing."""

    @intrinsic
    def call(_: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            number = ir.IntType(32)
            if name:
                kind = ir.FunctionType(ir.VoidType(), [number] * len(constants))
                builder.call(cgutils.get_or_insert_function(builder.module, kind, name), map(number, constants))
            return context.get_dummy_value()

        return types.none(), emit

    return call


give_way, _nap = _procedure(_YIELD), _procedure(_NAP, _NAP_LENGTH)
# Leaves the core to its other hardware thread, which may be the one that is working.
_relax = _procedure("llvm.x86.sse2.pause" if platform.machine().lower() in ("x86_64", "amd64") else None)


@kernel
def pause(spins: int) -> int:
    if spins > SPINS_BEFORE_NAP:
        _nap()
    elif spins % _SPINS_PER_YIELD == _SPINS_PER_YIELD - 1:
        give_way()
    else:
        _relax()
    return spins + 1
