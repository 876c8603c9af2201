"""Threads that compiled code can hand work to in about a microsecond.

A team has its helpers to itself for one solve, so Python threads can solve side by side. Work
comes in numbered parts, and whichever thread is free claims the next: the caller never waits for a helper
that has not started, which keeps a busy machine from losing to one thread. A part writes only to its own
buffers, so results do not depend on who ran it.
"""

import collections
import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Iterator

import numpy as np

from proxframe.arrays import Indices
from proxframe.fusion.atomics import SPINS_BEFORE_NAP, add, exchange, mask, pause, read, run_part, task_address
from proxframe.fusion.cores import start_elsewhere
from proxframe.fusion.kernel import kernel
from proxframe.fusion.link import Link
from proxframe.fusion.record import Given, Record

# Places on the board, a cache line apart. A line for each thread follows them, with its part's claim and its duty.
_LINE = 8
_ROUND, _TASK_ADDRESS, _STOP, _UNFINISHED, _FAILED, _CLAIMS = 0, 1, 2, _LINE, _LINE + 1, 2 * _LINE
_DUTIES = _CLAIMS + 1
# Masking a duty with _ON_DUTY turns _LINGERING into _GONE, in one atomic step.
_GONE, _LINGERING, _ON_DUTY = 0, 1, 2
_LINGERED_NAPS = 500  # some 50 ms


def _board(size: int) -> Indices:
    return np.zeros(_CLAIMS + _LINE * size, np.int64)


class Team(Record):
    """`size` threads, the caller among them. Without `working()`, the caller runs every part itself."""

    size: Given[int]
    board: Indices

    @classmethod
    def of(cls, size: int) -> Team:
        return cls(size=size, board=_board(size))

    @kernel
    def run(self, task: Link[[int], None], parts: int) -> None:
        """Call `task(part)` for each part below `parts`, at most `size`, and wait for them all."""
        if parts == 1:
            task(0)
            return
        board = self.board
        exchange(board, _TASK_ADDRESS, task_address(task))
        exchange(board, _UNFINISHED, parts)
        for part in range(parts):
            exchange(board, _CLAIMS + _LINE * part, 1)
        add(board, _ROUND, 1)
        self._claim_parts(0)
        spins = 0
        while read(board, _UNFINISHED) > 0:
            if read(board, _FAILED):
                raise RuntimeError("a kernel failed on a helper thread")
            spins = pause(spins)

    @kernel
    def _claim_parts(self, home: int) -> None:
        """Each thread starts from its own part, whose data is still in its cache."""
        board = self.board
        for offset in range(self.size):
            part = (home + offset) % self.size
            if read(board, _CLAIMS + _LINE * part) and exchange(board, _CLAIMS + _LINE * part, 0):
                run_part(read(board, _TASK_ADDRESS), part)
                add(board, _UNFINISHED, -1)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Have helper threads inside the block."""
        if self.size == 1:
            yield
            return
        crew, own = _Crew.hire(self.size), self.board
        try:
            self.board = crew.board
            crew.muster()
            yield
        finally:
            self.board = own
            crew.release()


class _Crew(Team):
    """The helpers of one team at a time. They linger afterwards, since starting them takes as long as a small fit."""

    threads: dict[int, threading.Thread]
    errors: list[BaseException]

    @classmethod
    def hire(cls, size: int) -> _Crew:
        try:
            return _lingering[size].pop()
        except IndexError:
            _crews.add(crew := cls(size=size, board=_board(size), threads={}, errors=[]))
            return crew

    def muster(self) -> None:
        for home in range(1, self.size):
            if self._set_duty(home, _ON_DUTY) == _GONE:
                self._serve(0)  # returns at once; compiles here, where the clock and the listeners see it
                self.threads[home] = start_elsewhere(functools.partial(self._help, home))

    def release(self) -> None:
        # Only after an error can a helper still be inside a part, whose buffers must outlive it.
        if self.board[_UNFINISHED] or len(self.threads) < self.size - 1:
            self.dismiss()
        else:
            for home in range(1, self.size):
                self._set_duty(home, _LINGERING)
            _lingering[self.size].append(self)
        if self.errors:
            raise self.errors[0]

    def dismiss(self) -> None:
        self.board[_STOP] = 1
        for thread in self.threads.values():
            thread.join()

    @kernel
    def _set_duty(self, home: int, duty: int) -> int:
        return exchange(self.board, _DUTIES + _LINE * home, duty)

    @kernel
    def _serve(self, home: int) -> None:
        board, served, spins = self.board, 0, 0
        while home and not read(board, _STOP):
            announced = read(board, _ROUND)
            if announced != served:
                served, spins = announced, 0
                self._claim_parts(home)
            elif spins < SPINS_BEFORE_NAP + _LINGERED_NAPS:
                spins = pause(spins)
            elif mask(board, _DUTIES + _LINE * home, _ON_DUTY) == _ON_DUTY:  # else it has marked itself gone
                spins = SPINS_BEFORE_NAP
            else:
                return

    def _help(self, home: int) -> None:
        try:
            self._serve(home)
        except BaseException as error:
            self.errors.append(error)
            self.board[_FAILED] = 1


_crews: weakref.WeakSet[_Crew] = weakref.WeakSet()
_lingering: dict[int, list[_Crew]] = collections.defaultdict(list)


def _dismiss_lingering() -> None:
    for crews in list(_lingering.values()):
        with contextlib.suppress(IndexError):
            while True:
                crews.pop().dismiss()


def _stop_all() -> None:
    for crew in list(_crews):
        crew.board[_STOP] = 1


# A forked child inherits no threads, and exiting would wait for these. Python's own pools use the same hook.
with contextlib.suppress(RuntimeError):  # the main thread has ended, and exiting waits out the last lingering
    threading._register_atexit(_stop_all)  # type: ignore[attr-defined]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss_lingering, after_in_child=_lingering.clear)


@kernel(inline=True)
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The start and stop of one of `parts` even shares of range(count)."""
    return count * part // parts, count * (part + 1) // parts
