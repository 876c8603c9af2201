import math
import pickle
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pytest
from numba import njit

import proxframe as pf
from proxframe.contracts import (
    Array,
    Count,
    Fraction,
    IntegerArray,
    Loss,
    NonNegative,
    PerFeature,
    Plugin,
    Range,
    derived,
)


@dataclass(frozen=True)
class Every(Plugin):
    kind, name = "toy", "every"
    alpha: NonNegative = 1.0
    share: Fraction = 0.5
    count: Count = 3
    flag: bool = False
    word: Literal["long", "short"] = "long"
    table: Array | None = None
    labels: IntegerArray | None = None
    weights: Annotated[PerFeature, Range(0, 1, "[]")] | None = None
    inner: Plugin | None = None
    worked_out: float = derived(0.0)


def test_each_value_takes_its_one_compiled_form():
    given = np.asfortranarray([[1, 2], [3, 4]], np.float32)
    plugin = Every(np.int8(2), count=4.0, flag=np.True_, table=given, labels=[1.0, 2.0], weights=1)
    assert [type(value) for value in (plugin.alpha, plugin.count, plugin.flag, plugin.weights)] == [
        float,
        int,
        bool,
        float,
    ]
    assert (plugin.table.dtype, plugin.table.flags.c_contiguous, plugin.labels.dtype) == (float, True, np.int64)


def test_an_array_is_copied_so_that_the_plugin_stays_frozen():
    given = np.ones(2)
    plugin = Every(table=given)
    given[0] = 5
    assert plugin.table.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("alpha", -1, r"a number in \[0, inf\), not -1"),
        ("alpha", math.nan, "not nan"),
        ("alpha", math.inf, "not inf"),
        ("alpha", True, "not True"),
        ("alpha", "1", "not '1'"),
        ("alpha", None, "not None"),
        ("share", 1, r"\(0, 1\)"),
        ("count", 1.5, "a whole number"),
        ("count", 2**70, "a whole number"),
        ("flag", 1, "true or false"),
        ("word", "lng", "one of long, short"),
        ("table", [[1], [1, 2]], "an array"),
        ("table", ["a"], "an array"),
        ("table", [1, math.nan], "entry 1 is nan"),
        ("labels", [0.5], "whole numbers"),
        ("weights", [0, 1, 2], "entry 2 is 2"),
        ("inner", "l1", "a Plugin"),
    ],
)
def test_a_bad_value_is_named(name, value, message):
    with pytest.raises(pf.SpecError, match=f"toy 'every': {name} must be .*{message}"):
        Every(**{name: value})


def test_the_spec_shows_what_differs_from_the_defaults():
    assert Every().spec == "every"
    changed = Every(2, flag=True, table=np.ones((2, 3)), inner=Every(count=1))
    assert changed.spec == "every:alpha=2,flag=true,table=array[2x3],inner=(every:count=1)"


def test_a_used_plugin_pickles_without_its_addresses():
    plugin = pf.plugin("l1:2", weights=[1.0, 3.0])
    assert plugin.value_at(1.0, 1) == 6.0
    arrived = pickle.loads(pickle.dumps(plugin))
    assert "_address" not in vars(arrived)
    assert arrived.value_at(1.0, 1) == 6.0


class Whole(Loss):
    scale = 1.0
    value = njit(lambda self, z, y: z)
    derivative = njit(lambda self, z, y: 1.0)


class Partial(Loss):
    value = njit(lambda self, z, y: z)


class PlainOptional(Whole):
    def conjugate(self, u, y):
        return 0.0


@dataclass
class Mutable(Whole):
    scale: float = 1.0


class Initialised(Whole):
    def __init__(self):
        self.scale = 2.0


@pytest.mark.parametrize(
    ("cls", "message"),
    [
        (Partial, "needs a method 'derivative', decorated with @njit"),
        (PlainOptional, "'conjugate' must be decorated with @njit"),
        (Mutable, r"@dataclass\(frozen=True\)"),
        (Initialised, "scale .* must be a dataclass field"),
    ],
)
def test_a_class_that_cannot_work_is_refused_before_compiling(cls, message):
    with pytest.raises(pf.PluginError, match=message):
        pf.plugin(cls)


def test_provides_tells_a_kernel_from_its_stand_in():
    assert [Whole().provides(name) for name in ("value", "conjugate", "nothing")] == [True, False, False]


def test_plugins_compare_by_their_parameters_even_arrays():
    l1 = type(pf.plugin("l1", "prox"))
    weighted = l1(alpha=1.0, weights=[1.0, 2.0])
    assert (weighted == l1(alpha=1.0, weights=np.array([1.0, 2.0]))) is True
    for other in l1(alpha=1.0, weights=[1.0, 3.0]), l1(alpha=1.0, weights=[1.0]), l1(alpha=1.0), "l1":
        assert (weighted == other) is False
    assert len({l1(alpha=1.0), l1(alpha=1.0), l1(alpha=2.0)}) == 2
