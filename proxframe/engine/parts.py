"""The parts of one run, and what a method must provide to be driven."""

from dataclasses import dataclass
from typing import Any, ClassVar

from proxframe.arrays import Vector
from proxframe.contracts import BregmanProx, Mirror, Momentum, Plugin, Prox, Restart, Step
from proxframe.data import Sample
from proxframe.engine.certificates.certifier import Assessment, Certifier
from proxframe.engine.history import Log
from proxframe.engine.problem import Problem

ROLES = ("step", "momentum", "restart", "mirror")


@dataclass(frozen=True)
class Parts:
    """A role is None if the method has no use for it."""

    loss: Any  # a Loss, or a Function where there is no data matrix
    prox: Prox
    ridge: float
    method: Method
    step: Step | None = None
    momentum: Momentum | None = None
    restart: Restart | None = None
    mirror: Mirror | None = None
    bregman: BregmanProx | None = None  # the prox in the geometry of a mirror that is not quadratic
    automatic: bool = False  # the engine chose the method, and all its roles

    @property
    def unpenalised(self) -> bool:
        return not (self.prox.active or self.ridge)

    def specs(self) -> dict[str, str]:
        named = {self.loss.kind: self.loss} | {role: getattr(self, role) for role in ("prox", "method", *ROLES)}
        specs = {role: part.spec for role, part in named.items() if part is not None}
        return specs | {"ridge": repr(self.ridge)} if self.ridge else specs


class Run:
    """A method under way. It works in bounded slices, between which the driver has control."""

    # The run has stalled after this many iterations, and half of all so far, without progress.
    patience = 500
    first_slice = 1  # iterations, before the driver has timed any
    wants_check = False  # the last slice ended where a certificate is due, whatever `check_interval` said
    lowest_is_best = True  # an unfinished run returns its lowest point, and not its last
    finisher: Parts | None = None  # those of another method, once that has taken over

    @property
    def x(self) -> Vector:
        """The current point, in the engine's coordinates."""
        raise NotImplementedError

    @property
    def answer(self) -> Vector:
        """The point that `assess` judges and the result holds."""
        return self.x

    @property
    def worker(self) -> Run:
        """The run that takes the steps, inside any wrappers."""
        return self

    def advance(self, iterations: int, log: Log) -> bool:
        """Take up to this many iterations and log each. Returns False if it can go no further."""
        raise NotImplementedError

    def resume(self, problem: Problem) -> Run | None:
        """The run going on from its point, on the same data under another alpha. None if it must start anew."""
        return None

    def check_interval(self, iteration: int) -> int:
        """Iterations until the next certificate. It must not depend on the time, or runs would not repeat."""
        return 1

    def assess(self, certifier: Certifier) -> Assessment:
        return certifier.assess(self.x)


class Wrapper(Run):
    """A run that leaves the work to another. A subclass overrides what it wants a say in."""

    def __init__(self, run: Run) -> None:
        self.run, self.patience, self.lowest_is_best = run, run.patience, run.lowest_is_best
        self.first_slice = run.first_slice

    @property
    def x(self) -> Vector:
        return self.run.x

    @property
    def answer(self) -> Vector:
        return self.run.answer

    @property
    def worker(self) -> Run:
        return self.run.worker

    def advance(self, iterations: int, log: Log) -> bool:
        able = self.run.advance(iterations, log)
        self.wants_check = self.run.wants_check
        return able

    def check_interval(self, iteration: int) -> int:
        return self.run.check_interval(iteration)

    def assess(self, certifier: Certifier) -> Assessment:
        return self.run.assess(certifier)


class Method(Plugin):
    """One of the engine's loops. Its fields are its parameters."""

    kind = "method"

    roles: ClassVar[tuple[str, ...]] = ()  # which of ROLES it takes
    max_iter: ClassVar[int]  # the default
    distributes: ClassVar[bool] = False  # it runs on partitioned data

    def default(self, role: str, parts: Parts) -> str | None:
        """The spec for a role that the user left open, given the roles before it. None leaves it to the catalogue."""
        return None

    def objection(self, parts: Parts) -> str | None:
        """Why these parts cannot run in this loop and what to use instead, or None if they can."""
        return None

    def centres(self, parts: Parts, sample: Sample) -> bool:
        """Whether to centre the columns and start from the best intercept, when there is one."""
        return parts.mirror is None or parts.mirror.preconditions

    def admit(self, problem: Problem, parts: Parts, point: Vector, given: bool) -> Vector:
        """The start, made from `point`: the user's if `given`, else the null model."""
        return problem.feasible(point)

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        raise NotImplementedError
