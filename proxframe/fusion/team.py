"""Threads that compiled code can hand work to in about a microsecond.

A team lives for one solve and has its helpers to itself, so Python threads can solve side by side. Work
comes in numbered parts, and whichever thread is free claims the next: the caller never waits for a helper
that has not started, which keeps a busy machine from losing to one thread. A part writes only to its own
buffers, so results do not depend on who ran it.
"""

import contextlib
import functools
import os
import platform
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from proxframe.arrays import Indices
from proxframe.fusion import Given, pool
from proxframe.fusion.kernel import kernel
from proxframe.fusion.link import Link, LinkType, emit_call
from proxframe.fusion.record import Record

_TASK = LinkType(types.none, (types.int64,))
_YIELD, _NAP, _NAP_LENGTH = ("SwitchToThread", "Sleep", 1) if os.name == "nt" else ("sched_yield", "usleep", 50)
_SPINS_PER_YIELD, _SPINS_BEFORE_NAP = 512, 2**15  # a spin takes some 20 ns

# Places on the board, a cache line apart. One claim flag for each thread's part follows them.
_LINE = 8
_ROUND, _TASK_ADDRESS, _STOP, _UNFINISHED, _FAILED, _CLAIMS = 0, 1, 2, _LINE, _LINE + 1, 2 * _LINE


def _place(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


@intrinsic
def _read(_: Any, board: Any, index: Any) -> Any:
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


_exchange, _add = _atomic("xchg"), _atomic("add")


@intrinsic
def _address(_: Any, task: Any) -> Any:
    return types.int64(_TASK), lambda context, builder, signature, args: args[0]


@intrinsic
def _run_part(_: Any, address: Any, part: Any) -> Any:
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


_yield, _nap = _procedure(_YIELD), _procedure(_NAP, _NAP_LENGTH)
# Leaves the core to its other hardware thread, which may be the one that is working.
_relax = _procedure("llvm.x86.sse2.pause" if platform.machine().lower() in ("x86_64", "amd64") else None)


@kernel
def _pause(spins: int) -> int:
    if spins > _SPINS_BEFORE_NAP:
        _nap()
    elif spins % _SPINS_PER_YIELD == _SPINS_PER_YIELD - 1:
        _yield()
    else:
        _relax()
    return spins + 1


class Team(Record):
    """`size` threads, the caller among them. Without `working()`, the caller runs every part itself."""

    size: Given[int]
    board: Indices
    errors: list[BaseException]

    @classmethod
    def of(cls, size: int) -> "Team":
        return cls(size=size, board=np.zeros(_CLAIMS + _LINE * size, np.int64), errors=[])

    @kernel
    def run(self, task: Link[[int], None], parts: int) -> None:
        """Call `task(part)` for each part below `parts`, at most `size`, and wait for them all."""
        if parts == 1:
            task(0)
            return
        board = self.board
        _exchange(board, _TASK_ADDRESS, _address(task))
        _exchange(board, _UNFINISHED, parts)
        for part in range(parts):
            _exchange(board, _CLAIMS + _LINE * part, 1)
        _add(board, _ROUND, 1)
        self._claim_parts(0)
        spins = 0
        while _read(board, _UNFINISHED) > 0:
            if _read(board, _FAILED):
                raise RuntimeError("a kernel failed on a helper thread")
            spins = _pause(spins)

    @kernel
    def _claim_parts(self, home: int) -> None:
        """Each thread starts from its own part, whose data is still in its cache."""
        board = self.board
        for offset in range(self.size):
            part = (home + offset) % self.size
            if _read(board, _CLAIMS + _LINE * part) and _exchange(board, _CLAIMS + _LINE * part, 0):
                _run_part(_read(board, _TASK_ADDRESS), part)
                _add(board, _UNFINISHED, -1)

    @kernel
    def _serve(self, home: int) -> None:
        board = self.board
        served, spins = 0, 0
        while not _read(board, _STOP):
            announced = _read(board, _ROUND)
            if announced == served:
                spins = _pause(spins)
            else:
                served, spins = announced, 0
                self._claim_parts(home)

    def _help(self, home: int, finished: Any) -> None:
        try:
            self._serve(home)
        except BaseException as error:
            self.errors.append(error)
            self.board[_FAILED] = 1
        finally:
            finished.release()

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Keep the helper threads running inside the block."""
        helpers = []
        try:
            if self.size > 1:
                self.board[_STOP] = 1
                self._serve(0)  # returns at once; compiles here, where the clock and the listeners see it
                self.board[_STOP] = 0
            for home in range(1, self.size):
                finished = threading.Lock()
                finished.acquire()
                pool.start(functools.partial(self._help, home, finished))
                helpers.append(finished)
            yield
        finally:
            self.board[_STOP] = 1
            # Only after an error can a helper still be inside a part, whose buffers must outlive it.
            for finished in helpers if self.board[_UNFINISHED] else ():
                finished.acquire()
            if self.errors:
                raise self.errors[0]


@kernel(inline=True)
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The start and stop of one of `parts` even shares of range(count)."""
    return count * part // parts, count * (part + 1) // parts
