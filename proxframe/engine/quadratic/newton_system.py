"""Solving with the Hessian on a subset of the coordinates, by preconditioned conjugate gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.preconditioner import Preconditioner
from proxframe.maths import dot
from proxframe.matrix.conjugate_gradients import conjugate_gradients


class Solution(NamedTuple):
    move: Vector  # on the free coordinates
    decrease: float  # of the quadratic model
    remainder: float  # a bound on what an exact solve would add to it
    products: int


@dataclass
class NewtonSystem:
    """The model r.d + d'(H + diag(extra)) d / 2 on the `free` coordinates, after `Objective.fix_curvature`.

    `extra` must be positive. Products go through the data, not through a Gram matrix, which would square the
    condition number; a factorised one serves as the preconditioner.
    """

    problem: Problem
    free: Indices
    extra: Vector
    preconditioner: Preconditioner | None = None

    def solve(self, r: Vector, enough: Callable[[float, float], bool], products: int) -> Solution:
        """Stops when `enough(decrease, remainder)`, or after this many Hessian products."""
        problem, free, extra = self.problem, self.free, self.extra
        diagonal = problem.curvatures[free] + extra
        precondition, exact, improves = self.preconditioner or Preconditioner(lambda v: v / diagonal, False)
        if exact:
            move = precondition(-r)
            return Solution(move, -0.5 * dot(r, move), -0.005 * dot(r, move), 0)
        padded, product = np.zeros((2, problem.null.size))
        # Intercepts alone need no pass over the matrix.
        out = product if free.size == 0 or free[0] < problem.penalty.size else product[problem.penalty.size :]

        def multiply(direction: Vector) -> tuple[Vector, float]:
            padded[free], pull = direction, extra * direction
            bend = problem.objective.hessian_product(padded, out) + dot(direction, pull)
            return product[free] + pull, bend

        for done, (move, residual, decrease) in enumerate(conjugate_gradients(multiply, -r, precondition, improves)):
            found = Solution(move, decrease, 0.5 * dot(residual, residual / extra), done)
            if done == products or found.remainder == 0 or enough(decrease, found.remainder):
                break
        return found
