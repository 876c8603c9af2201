"""The timing rule: the best of up to 7 warm fits, at the loosest setting that is accurate."""

import gc
import time
from collections.abc import Callable
from typing import Any

from numba.core import event

from benchmarks.harness.cases import Solver

REPEATS = 7
BUDGET = 0.7  # seconds of repeats after the first fit
LONG = 2.0  # seconds, beyond which one fit is enough
_NAP, _MOST_NAPS = 0.02, 10  # for the last solver's BLAS and OpenMP threads to stop spinning
_COUNT_CAPS = 4  # the one run that counts iterations may take this many caps
_TICK = 0.004  # of the processor clock, while the watch on a peer is set


class Dropped(Exception):
    """A solver has no accurate time. The message says why."""


class CutOff(Dropped):
    """A solver was stopped before it was accurate, so it needs more than these `seconds`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"cut off, not accurate after {seconds:.2g} s")
        self.seconds = seconds


def best_time(work: Callable[[], Any], expected: float = 0.0, budget: float = BUDGET) -> float:
    """Seconds. The first call may compile, so a second follows, unless the first was long and as `expected`."""
    gc.collect(1)  # a full collection takes longer than most fits
    wait_for_quiet()
    times: list[float] = []
    while len(times) <= REPEATS and sum(times[1:]) < budget:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
        if LONG < times[0] < 1.5 * expected:
            break
    return min(times)


def wait_for_quiet() -> None:
    for _ in range(_MOST_NAPS):
        before = time.process_time()
        time.sleep(_NAP)
        if time.process_time() - before < _TICK:
            return


def _rough_time(solver: Solver, work: Callable[[Any], Any], setting: Any) -> tuple[Any, float]:
    """The answer and the seconds of one call, without compiling or, where that is known, time lost to others."""
    for _ in range(2):  # a tighter setting may reach code that the looser ones did not compile
        with event.install_recorder("numba:compile") as compiled:
            wall, processor = time.perf_counter(), time.process_time()
            answer = work(setting)
            wall, processor = time.perf_counter() - wall, time.process_time() - processor
        if not compiled.buffer:
            break
    return answer, wall if solver.elsewhere or solver.timer else min(wall, processor + _TICK)


def loosest(solver: Solver, accurate: Callable[[Any], bool], cap: float) -> tuple[Any, float]:
    """The loosest accurate setting, and the rough time of a fit at it."""
    if solver.count:
        setting, seconds = solver.count(_cut_off_after(_COUNT_CAPS * cap, accurate)), None
    else:
        setting, seconds = _search(solver, accurate, cap)
    if solver.count and setting is None:
        raise Dropped("not accurate within its budget")
    if seconds is None or solver.probe:
        seconds = _rough_time(solver, solver.fit, setting)[1]
    return setting, seconds


def _cut_off_after(seconds: float, accurate: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """`accurate`, until the solver has spent these seconds between the calls. Its first iteration may compile."""
    wall = processor = 0.0
    left: tuple[float, float] | None = None

    def judge(answer: Any) -> bool:
        nonlocal wall, processor, left
        if left:
            wall, processor = wall + time.perf_counter() - left[0], processor + time.process_time() - left[1]
        if not (verdict := accurate(answer)) and min(wall, processor) > seconds:
            raise CutOff(min(wall, processor))
        left = time.perf_counter(), time.process_time()
        return verdict

    return judge


def _search(solver: Solver, accurate: Callable[[Any], bool], cap: float) -> tuple[Any, float | None]:
    """Tries every second setting, and then the one that was stepped over. The first fit may compile."""
    settings, looser = solver.settings, -1
    for index in sorted({*range(0, len(settings), 2), len(settings) - 1}):
        answer, seconds = _rough_time(solver, solver.answer, settings[index])
        if accurate(answer):
            if index - 1 > looser:
                answer, shorter = _rough_time(solver, solver.answer, settings[index - 1])
                if accurate(answer):
                    return settings[index - 1], shorter
            return settings[index], seconds if index or solver.elsewhere else None
        if index and seconds > cap:
            raise CutOff(seconds)
        looser = index
    raise Dropped("not accurate at its tightest setting")
