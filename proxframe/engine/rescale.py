"""Measuring the scale of each coordinate of a function, which has no columns to read them from."""

from dataclasses import dataclass, replace

import numpy as np

from proxframe.arrays import Vector
from proxframe.contracts import QuadraticMirror
from proxframe.engine.handover import Handover
from proxframe.engine.objective import PROBED
from proxframe.engine.parts import Method, Parts, Run
from proxframe.engine.problem import Problem, bind_penalty

_ROUNDS, _PROBES = 4, 6
_UNEVEN, _ALL_BUT_FLAT = 20.0, 1e10  # the largest curvature over the least
_PATIENCE = 100  # calls of the function, which is about twice what measuring takes


def may_rescale(problem: Problem, parts: Parts) -> bool:
    """Not if the function gives its own curvatures, the mirror is to be taken as it is, or the prox needs one step."""
    adapts = parts.mirror is None or (isinstance(parts.mirror, QuadraticMirror) and parts.mirror.preconditions)
    splits = parts.prox.separable or parts.prox.block_separable
    return parts.loss.smooth and adapts and splits and np.ptp(problem.curvatures) == 0


@dataclass(frozen=True)
class Rescaled(Method):
    """If a run is slow and the function proves badly scaled, it starts again from there in those scales."""

    method: Method

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        run, due = self.method.start(problem, parts, x, seed), problem.objective.passes + _PATIENCE

        def successor(_: Problem, point: Vector) -> Run:
            if (curvatures := _uneven_curvatures(problem, point, np.random.default_rng(seed))) is None:
                return run
            penalty = bind_penalty(parts.prox, parts.ridge, problem.coordinates, curvatures)
            return self.method.start(replace(problem, curvatures=curvatures, penalty=penalty), parts, point, seed)

        return Handover(run, problem, lambda *_: problem.objective.passes >= due, successor)


def _uneven_curvatures(problem: Problem, x: Vector, rng: np.random.Generator) -> Vector | None:
    """Each round divides the Hessian's rows and columns by the roots of their norms (Ruiz), from random products."""
    objective, curvatures, product = problem.objective, problem.curvatures.copy(), np.empty(x.size)
    objective.value(x, PROBED)
    objective.fix_curvature(PROBED)
    for _ in range(_ROUNDS):
        roots, squares = curvatures**-0.5, np.zeros(x.size)
        for _ in range(_PROBES):
            objective.hessian_product(roots * rng.choice([-1.0, 1.0], x.size), product)
            squares += (roots * product) ** 2 / _PROBES
        curvatures *= np.sqrt(squares)
        if not _UNEVEN < curvatures.max() / curvatures.min() < _ALL_BUT_FLAT:
            return None
    return curvatures
