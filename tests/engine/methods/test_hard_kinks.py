"""Problems of the random sweep that try the envelopes."""

import pytest

from soundness.trial import trials


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(10580, id="separable classes under a vanishing penalty"),
        pytest.param(13533, id="a wide box magnifies the rounding of the duals"),
        pytest.param(14151, id="a step that would lose the penalty's slope"),
        pytest.param(11930, id="blocks whose sizes are far apart"),
        pytest.param(20935, id="an optimum a billion times further off, along collinear columns"),
    ],
)
def test_auto_converges(seed):
    (trial,) = trials(seed, ["auto"])
    assert (trial.status, trial.fault) == ("converged", "")
