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


def test_duals_outside_the_range_of_slopes_prove_nothing():
    proxes = "none l1 l2 weighted-l1 box total-variation group-lasso bare-lasso non-negative"
    (trial,) = trials(50038, ["auto"], ("hinge", "quantile:0.3"), tuple(proxes.split()))  # hinge, total variation
    assert (trial.status, trial.fault) == ("converged", "")
