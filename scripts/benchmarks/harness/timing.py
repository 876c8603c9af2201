"""The timing rule: the best of up to 7 warm fits, at the loosest setting that is accurate."""

import gc
import time
from collections.abc import Callable
from typing import Any

from benchmarks.harness.cases import Solver

REPEATS = 7
BUDGET = 0.7  # seconds of repeats after the first fit
LONG = 2.0  # seconds, beyond which one fit is enough
PAUSE = 0.2  # for the last solver's BLAS and OpenMP threads to stop spinning
_TICK = 0.004  # of the processor clock, while the watch on a peer is set


class Dropped(Exception):
    """A solver has no accurate time. The message says why."""


def best_time(work: Callable[[], Any], expected: float = 0.0) -> float:
    """Seconds. The first call may compile, so a second follows, unless the first was long and as `expected`."""
    gc.collect()
    time.sleep(PAUSE)
    times: list[float] = []
    while len(times) <= REPEATS and sum(times[1:]) < BUDGET:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
        if LONG < times[0] < 1.5 * expected:
            break
    return min(times)


def _rough_time(solver: Solver, work: Callable[[Any], Any], setting: Any) -> tuple[Any, float]:
    """The answer and the seconds of one call, not counting time lost to other programs where that is known."""
    wall, processor = time.perf_counter(), time.process_time()
    answer = work(setting)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    return answer, wall if solver.elsewhere else min(wall, processor + _TICK)


def loosest(solver: Solver, accurate: Callable[[Any], bool], cap: float) -> tuple[Any, float]:
    """The loosest accurate setting, and the rough time of a fit at it."""
    setting, seconds = (solver.count(accurate), None) if solver.count else _search(solver, accurate, cap)
    if solver.count and setting is None:
        raise Dropped("not accurate within its budget")
    if seconds is None or solver.probe:
        seconds = _rough_time(solver, solver.fit, setting)[1]
    return setting, seconds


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
            raise Dropped(f"not accurate after {seconds:.2g} s")
        looser = index
    raise Dropped("not accurate at its tightest setting")
