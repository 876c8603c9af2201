"""What a suite is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

TOLERANCES = tuple(float(f"{digit}e{-power}") for power in range(15) for digit in (3, 1))[1:]
CAP = 3.0
WATCHED_CAPS = 25  # of processor time, after which a peer's fit is killed
OUR_CAPS = 5  # proxframe is cut off later than a peer, since a slow time says more than none


class Skip(Exception):
    """The case or the peer cannot run here: a data set is missing, say."""


@dataclass(frozen=True)
class Solver:
    """`fit(setting)` is what is timed, so put the data in the solver's preferred layout beforehand.

    `settings` are tolerances or budgets, the loosest first. Use `[None]` where there is nothing to choose.
    A solver that stops only on a budget can give `count` instead: `count(accurate)` runs once, and returns the
    first iteration whose answer is `accurate`, or None.
    """

    name: str
    fit: Callable[[Any], Any]
    settings: Sequence[Any] = TOLERANCES
    count: Callable[[Callable[[Any], bool]], int | None] | None = None
    default: Any = None  # for proxframe: a setting to report beside the loosest
    probe: Callable[[Any], Any] | None = None  # judged in place of `fit`, as a path is for a cross-validation
    elsewhere: bool = False  # the work is done in other processes, which have nothing to warm up
    timer: Callable[[Any, float, float], float] | None = None  # `best_time` of a setting, by a process that hosts it

    def answer(self, setting: Any) -> Any:
        return (self.probe or self.fit)(setting)


@dataclass(frozen=True)
class Contest:
    """Solvers of one problem. Without an `objective`, every answer passes.

    `objective(answer)` is computed apart from every solver, and may be an array, as for a path. If the `optimum`
    is not known, `reference()` or else the first peer at a tight setting gives it, and any solver that does better
    corrects it; on a problem that is not `convex`, the first value stands.
    """

    ours: Solver | Sequence[Solver]  # several, as for layouts: `counts` picks the time that is judged
    peers: Sequence[Solver]
    objective: Callable[[Any], Any] | None = None
    optimum: Any = None
    accuracy: float = 1e-6  # relative to the optimum
    convex: bool = True
    cap: float = CAP  # seconds: a peer is cut off after a longer fit that is still not accurate
    reference: Callable[[], Any] | None = None  # returns an answer
    counts: Callable[..., Any] = min
    shares_peers: str = ""  # contests with one name here have the same peers, which are timed once in a run


@dataclass(frozen=True)
class Race:
    """proxframe must be `target` times as fast as the fastest peer. With no target, the ratio is only reported."""

    name: str
    build: Callable[[], Contest]
    target: float | None = None


@dataclass(frozen=True)
class Figure:
    """Any other measurement. `measure()` returns a number, or a number and a note."""

    name: str
    measure: Callable[[], float | tuple[float, str]]
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
