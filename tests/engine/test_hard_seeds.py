"""Problems of the random sweep that need more than the usual steps, against its independent solver."""

import pytest

from soundness.trial import trials


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(79, id="a ball around nearly equal columns"),
        pytest.param(5, id="total variation, which its tangent cannot certify"),
        pytest.param(403, id="wide data and a vanishing penalty"),
        pytest.param(247, id="nearly separable classes and weak groups"),
        pytest.param(220, id="a loss whose curvature switches on"),
        pytest.param(599, id="a kinked loss and groups"),
        pytest.param(1406, id="a kinked loss on collinear columns"),
        pytest.param(763, id="a kinked loss and a bare prox that leaves nothing"),
        pytest.param(2384, id="a kinked loss, no gap and a loose tolerance"),
        pytest.param(967, id="an exponential tail near a perfect fit"),
        pytest.param(5028, id="a model with no minimum, under a vanishing penalty"),
        pytest.param(5352, id="an envelope that is far too loose for one column"),
        pytest.param(71329, id="the certificate's small moves must leave the method a turn"),
        pytest.param(21950, id="bounds that are tight before the envelope's point is"),
        pytest.param(10580, id="separable classes under a vanishing penalty"),
        pytest.param(13533, id="a wide box magnifies the rounding of the duals"),
        pytest.param(14151, id="a step that would lose the penalty's slope"),
        pytest.param(11930, id="blocks whose sizes are far apart"),
        pytest.param(20935, id="an optimum a billion times further off, along collinear columns"),
        pytest.param(27239, id="a curvature far below the null model's, along collinear columns"),
        pytest.param(33347, id="a weak penalty whose slope is lost in rounding"),
        pytest.param(26252, id="a faint slope on the intercept, where the loss has all but vanished"),
        pytest.param(28258, id="a round of multipliers that runs astray"),
        pytest.param(36489, id="a bound within a nudge is no curvature"),
        pytest.param(48950, id="several exponential tails under total variation"),
        pytest.param(49372, id="a ball that the envelope starts inside"),
        pytest.param(602600, id="a weak penalty whose slope is overstated by rounding"),
        pytest.param(600385, id="rounding in the objective does not count against a Newton decrement"),
        pytest.param(703870, id="rows that the Newton step would carry past the hinge"),
        pytest.param(1363, id="the squared hinge under a vanishing penalty"),
        pytest.param(10641, id="only the last solve finds the way on"),
        pytest.param(1683, id="a perfect fit by coefficients that cancel"),
        pytest.param(485, id="a perfect fit that needs its last digits chosen together"),
        pytest.param(1297, id="classes that can all move alike, under a vanishing penalty"),
        pytest.param(10177, id="an objective that doubles cannot sum"),
        pytest.param(2004862, id="rows that the Newton step would carry out of a parabola, with no penalty"),
        pytest.param(4004664, id="a coordinate that rests on its lower bound with no slope"),
        pytest.param(702226, id="a direction so flat that the damping holds the Newton step back"),
    ],
)
def test_auto_converges(seed):
    (trial,) = trials(seed, ["auto"])
    assert (trial.status, trial.fault) == ("converged", "")


def test_a_real_fall_along_a_flat_direction_is_not_overruled(monkeypatch):
    """Gradient steps from the first Newton step stop on a bound that the optimum, 1e10 away, has left."""
    monkeypatch.setattr(
        "proxframe.engine.working_set.run.WorkingSetRun.gradient_allowance", lambda run: 5000 if run.sub else 0
    )
    monkeypatch.setattr("proxframe.engine.quadratic.costs.Updating.prefer_gram", lambda *_: False)
    (trial,) = trials(36489, ["auto"])
    assert trial.fault != "false success"


def test_duals_outside_the_range_of_slopes_prove_nothing():
    proxes = "none l1 l2 weighted-l1 box total-variation group-lasso bare-lasso non-negative"
    (trial,) = trials(50038, ["auto"], ("hinge", "quantile:0.3"), tuple(proxes.split()))  # hinge, total variation
    assert (trial.status, trial.fault) == ("converged", "")


def test_a_weak_penalty_lets_its_stiffest_group_go_furthest():
    losses = "squared logistic poisson huber gamma multinomial squared-hinge"
    (trial,) = trials(406800, ["auto"], tuple(losses.split()), ("total-variation", "bare-lasso", "group-lasso"))
    assert (trial.status, trial.fault) == ("converged", "")


@pytest.mark.parametrize("seed", [2141, 3106, 34730])
def test_rounding_at_a_kink_counts_against_the_gap(seed):
    (trial,) = trials(seed, ["auto"])  # large coefficients cancel, along collinear columns or their means
    assert trial.fault in ("", "auto failed")


def test_a_long_run_does_not_pass_on_a_lucky_rounding():
    (trial,) = trials(347, ["auto"], ("hinge", "quantile:0.3"))
    assert (trial.status, trial.fault) == ("converged", "")


def test_a_perfect_fit_that_no_doubles_can_hold_names_the_precision_limit():
    (trial,) = trials(3048, ["auto"])
    assert (trial.status, trial.fault) == ("precision", "auto failed")
