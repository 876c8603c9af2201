"""Fits of a fixed number of steps, with their iterates."""

import numpy as np
import pytest

import proxframe as pf

MOMENTA = ("none", "heavy-ball", "nesterov")
RESTARTS = ("none", "function", "gradient", "either", "periodic")
PERIOD, BETA = 7, 0.3


def rules(momentum="none", restart="none", reset_step=False):
    """The keywords `momentum` and `restart`, with the parameters that the transcriptions use."""
    spec = f"periodic:{PERIOD}" if restart == "periodic" else restart
    return {
        "momentum": f"heavy-ball:{BETA}" if momentum == "heavy-ball" else momentum,
        "restart": pf.plugin(spec, "restart", reset_step=reset_step),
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
