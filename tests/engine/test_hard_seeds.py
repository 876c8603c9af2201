"""Problems of the random sweep that need more than the usual steps."""

import pytest

from soundness.trial import trials


@pytest.mark.parametrize(
    ("seed", "status"),
    [
        pytest.param(1363, "converged", id="the squared hinge under a vanishing penalty"),
        pytest.param(10641, "converged", id="only the last solve finds the way on"),
        pytest.param(1683, "precision", id="a perfect fit by coefficients that cancel"),
    ],
)
def test_the_ending(seed, status):
    (trial,) = trials(seed, ["auto"])
    assert trial.status == status
    assert trial.fault == ("" if status == "converged" else "auto failed")
