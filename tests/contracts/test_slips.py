import pytest
from numba import njit

import proxframe as pf
from proxframe.contracts import Loss, SeparableProx, Step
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
