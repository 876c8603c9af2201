"""A momentum and a restart that hand over to a built-in one at run time, so that tests share one compiled loop."""

from dataclasses import dataclass

import numpy as np
import pytest
from numba import njit

import proxframe as pf
from proxframe.contracts import Momentum, Restart

MOMENTA = ("none", "heavy-ball", "nesterov")
RESTARTS = ("none", "function", "gradient", "either", "periodic")
PERIOD, BETA = 7, 0.3


@dataclass(frozen=True)
class AnyMomentum(Momentum):
    which: int
    none: Momentum
    heavy_ball: Momentum
    nesterov: Momentum

    memory_size = 1

    @property
    def active(self):
        return self.which > 0

    @njit
    def weights(self, memory, ratio):
        if self.which == 0:
            return self.none.weights(memory, ratio)
        return self.heavy_ball.weights(memory, ratio) if self.which == 1 else self.nesterov.weights(memory, ratio)


@dataclass(frozen=True)
class AnyRestart(Restart):
    which: int
    none: Restart
    function: Restart
    gradient: Restart
    either: Restart
    periodic: Restart

    @property
    def active(self):
        return self.which > 0

    @njit
    def fires(self, trend):
        none, function, gradient = self.none.fires(trend), self.function.fires(trend), self.gradient.fires(trend)
        return (none, function, gradient, self.either.fires(trend), self.periodic.fires(trend))[self.which]


def switched(momentum="none", restart="none", reset_step=False):
    """The keywords `momentum` and `restart`."""
    momenta = [pf.plugin(name, "momentum") for name in ("none", f"heavy-ball:{BETA}", "nesterov")]
    restarts = [pf.plugin(name, "restart") for name in (*RESTARTS[:-1], f"periodic:{PERIOD}")]
    return {
        "momentum": AnyMomentum(MOMENTA.index(momentum), *momenta) if momentum in MOMENTA else momentum,
        "restart": AnyRestart(RESTARTS.index(restart), *restarts, reset_step=reset_step),
    }


def traced(*arguments, steps=25, solver=None, **keywords):
    """The result of a fixed number of steps, with no intercept, and the iterates from the first on."""
    points = []
    keywords |= {} if solver else {"intercept": False}
    with pytest.warns(pf.ConvergenceWarning):
        result = (solver or pf.solve)(
            *arguments, tol=0, max_iter=steps, callback=lambda state: points.append(state.x), **keywords
        )
    return result, np.array(points)
