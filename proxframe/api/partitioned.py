"""From partitioned data and the chosen parts to a Problem whose objective is on the workers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxframe.api.choose import alternatives, choose_parts, refined
from proxframe.arrays import Vector
from proxframe.cluster import pilot
from proxframe.cluster.model import NoRoomForGram, RemoteModel, Surveyed
from proxframe.cluster.sample import check_partitions
from proxframe.contracts.parameters import derived
from proxframe.engine.handover import Handover
from proxframe.engine.history import Log
from proxframe.engine.linear.null_model import fit_null
from proxframe.engine.methods.gradient import Gradient
from proxframe.engine.methods.newton import Newton
from proxframe.engine.parts import Parts, Run
from proxframe.engine.prepare import pose
from proxframe.engine.problem import Problem
from proxframe.errors import SpecError
from proxframe.io import Dataset


def refuse_local_parts(parts: Parts) -> None:
    """Before any partition is loaded."""
    loss, method = parts.loss, parts.method
    if not loss.separable_rows:
        raise SpecError(f"{loss.label} ties each row to the others, so it needs all the rows on one machine")
    if not loss.smooth:
        raise SpecError(
            f"{loss.label} is not smooth, and its methods need all the rows on one machine; on partitioned data use "
            + alternatives("loss", lambda other: other.smooth is True and other.target == loss.target)
        )
    if not method.distributes or getattr(method, "updates", None) == "residual":
        others = alternatives("method", lambda other: other.distributes)
        raise SpecError(f"method {method.spec!r} needs all the rows on one machine; on partitioned data use {others}")


def pose_on_workers(
    data: Dataset, parts: Parts, intercept: bool, standardize: bool, threads: int | None
) -> tuple[Problem, Parts]:
    sample = check_partitions(data, parts.loss, threads)
    parts = refined(parts, sample)  # type: ignore[arg-type]
    newton = isinstance(parts.method, Newton)
    model: Any = RemoteModel(sample, parts.loss, intercept)
    centred = intercept and parts.method.centres(parts, sample)  # type: ignore[arg-type]
    shift = np.zeros(model.shape[0]) if centred else None  # each block takes its own from the centre
    with np.errstate(all="ignore"):  # whatever is not finite is reported by name
        null = fit_null(model)
        guess = pilot.mean_fit(model, parts, standardize) if newton else None
        columns, value, gradient = model.survey(null.point if guess is None else guess.point, centred)
        problem = pose(model, columns, parts, shift, standardize, null._replace(gradient=gradient))
        if guess is not None:  # the gradient, which is now in the engine's coordinates, is not the null model's
            problem, size = replace(problem, null_gradient=None), problem.penalty.size
            x = problem.coordinates.from_user(guess.point[:size], guess.point[size:])
            if value + problem.penalty.value(x) < null.value + problem.penalty.value(null.point):
                model.remember(Surveyed(guess.point, x, value, gradient, guess.gram_for(problem)))
                return problem, replace(parts, method=_GramNewton(guess=(parts.prox, x)))
    return problem, replace(parts, method=_GramNewton()) if newton else parts


@dataclass(frozen=True)
class _GramNewton(Newton):
    """Newton steps for as long as the Gram matrix of the working set may travel, and gradient steps from there."""

    max_iter = Gradient.max_iter

    guess: Any = derived()  # a prox, and a better start under it than the null model

    def admit(self, problem: Problem, parts: Parts, point: Vector, given: bool) -> Vector:
        guessed = self.guess and self.guess[0] is parts.prox and not given
        return super().admit(problem, parts, self.guess[1].copy() if guessed else point, given)

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        own = choose_parts(parts.loss, parts.prox, parts.ridge, Gradient())
        first = super().start(problem, parts, x, seed)
        return _Relay(first, problem, lambda *_: False, lambda now, x: own.method.start(now, own, x, seed), own)


class _Relay(Handover):
    """It is due in the middle of a slice, and not at a certificate."""

    def advance(self, iterations: int, log: Log) -> bool:
        try:
            return super().advance(iterations, log)
        except NoRoomForGram:
            self.take_over()
            return super().advance(iterations, log)
