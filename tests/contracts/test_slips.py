import numpy as np
import pytest
from numba import njit

import proxframe as pf
from proxframe.contracts import BlockProx, Loss, SeparableProx, Step
from support import regression

SQUARE = {"value": njit(lambda self, z, y: (z - y) ** 2), "derivative": njit(lambda self, z, y: 2 * (z - y))}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"convex": lambda self: False}, "'convex' is a method.*@property"),
        ({"curvature_bound": None}, "'curvature_bound' must be a number"),
        ({"smooth": "no"}, "'smooth' must be a number, True or False"),
        ({"target": "postive"}, "unknown target 'postive'. Did you mean 'positive'"),
    ],
)
def test_a_trait_of_the_wrong_kind_is_refused(members, message):
    with pytest.raises(pf.PluginError, match=message):
        pf.plugin(type("Slip", (Loss,), SQUARE | members))


def test_memory_needs_a_size():
    class Forgetful(Step):
        @njit
        def propose(self, memory, search):
            memory[search.iteration % 10] = search.objective
            return search.first

    with pytest.raises(pf.PluginError, match="uses `memory`, so memory_size"):
        pf.plugin(Forgetful)
    assert pf.plugin(type("Mindful", (Forgetful,), {"memory_size": 10})).memory_size == 10


def test_a_branch_that_returns_nothing_is_named():
    class NoElse(SeparableProx):
        value_at = njit(lambda self, x, j: abs(x))

        @njit
        def prox_at(self, x, step, j):
            if abs(x) > step:
                return x - step * x / abs(x)

    with pytest.raises(pf.PluginError, match=r"prox_at.*without returning a value"):
        pf.solve(*regression(), prox=NoElse())


class Pairs(BlockProx):
    """A tenth of each pair's norm, with a label for each feature and a value in single precision."""

    def block_of(self, shape):
        return np.arange(shape[0]) // 2

    @njit
    def block_value(self, x, b):
        return np.float32(0.1 * np.linalg.norm(x))

    @njit
    def block_prox(self, x, step, b):
        x *= max(0.0, 1 - 0.1 * step / (np.linalg.norm(x) + 1e-300))


@pytest.mark.filterwarnings("ignore::proxframe.errors.ConvergenceWarning")
def test_a_block_prox_may_label_features_and_round_its_value():
    X, y = regression(features=6)
    Y = np.column_stack([y, y**2])
    ours, built_in = (pf.solve(X, Y, "multitask", prox) for prox in (Pairs(), "group-lasso:0.1,groups=2"))
    assert ours.objective == pytest.approx(built_in.objective, rel=1e-5)


def test_too_few_labels_are_refused():
    with pytest.raises(pf.SpecError, match="gives 3 labels for x of 5 by 1"):
        pf.solve(*regression(), prox=type("Short", (Pairs,), {"block_of": lambda self, shape: np.arange(3)})())
