"""Plugins and records as compiled code sees them."""

import copy
import gc
import inspect
import pickle
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from numba import njit

import processes
from proxframe import PluginError
from proxframe.contracts import Array, Plugin, Positive, Prox, Vector, derived, kernel
from proxframe.fusion import Link, Record, clock, portable
from proxframe.maths import entry


@njit
def ones(size):
    return np.ones(size)


@kernel
def same(x):
    return x


class Toy(Plugin):
    kind = "toy"


@dataclass(frozen=True)
class Holder(Toy):
    name = "holder"
    held: Any = None

    @njit
    def second(self):
        return entry(self.held, 1, -1.0)

    @njit
    def through(self):
        return self.held.second()

    @njit
    def difference(self, x, y=2.0):
        return x - y

    @njit
    def by_keyword(self):
        return self.difference(y=1.0, x=50.0) + self.difference(5.0)

    @njit
    def allocating(self, size):
        first = ones(size)
        total = same(first)[0]
        second = np.zeros(size)  # would take the memory of `first`, had that been freed
        return total + first.sum() + second.sum()


@pytest.mark.parametrize(
    ("held", "expected"),
    [
        (None, -1),
        (2.5, 2.5),
        (np.float32(2.5), 2.5),
        (np.int8(3), 3),
        (np.True_, 1),
        (np.array(2.5), 2.5),
        ((1.0, 2.5), 2.5),
        (np.arange(6.0)[::2], 2),
        (np.arange(3.0).astype(">f8"), 1),
        (np.arange(3, dtype=np.float32), 1),
        ([4, 5], 5),
        (np.broadcast_to(7.0, 3), 7),
    ],
    ids=repr,
)
def test_a_field_reaches_the_kernel_whatever_its_form(held, expected):
    assert Holder(held).second() == expected


def test_a_field_that_kernels_cannot_read_is_not_mistaken_for_none():
    with pytest.raises(PluginError, match="Python object"):
        Holder({"a": 1}).second()
    assert Holder({"a": 1}).difference(3.0) == 1.0


def test_a_new_value_does_not_recompile():
    Holder(1.0).second()
    before = len(Holder.second.entry.overloads)
    assert [Holder(value).second() for value in (2.0, np.float64(3))] == [2.0, 3.0]
    assert len(Holder.second.entry.overloads) == before


def test_a_nested_plugin_keeps_its_arrays_alive():
    outer = Holder(Holder(np.arange(10_000.0)[::2]))
    outer.through()
    gc.collect()
    litter = [np.full(5_000, -9.0) for _ in range(20)]
    assert outer.through() == 2.0 != litter[0][0]


def test_keywords_and_defaults_work_on_both_sides():
    assert Holder().by_keyword() == 52.0
    assert Holder().difference(y=1.0, x=3.0) == 2.0


def test_an_array_survives_a_kernel_that_counts_no_references():
    assert Holder().allocating(800) == 801.0


def test_a_kernel_leaks_no_reference_to_its_arguments():
    x = np.ones(3)
    before = sys.getrefcount(x)
    for _ in range(5):
        Holder().difference(x)
    assert sys.getrefcount(x) == before


def test_a_field_set_after_a_kernel_has_run_in_post_init():
    @dataclass(frozen=True, slots=True)
    class Late(Toy):
        values: Array
        extra: float = derived(0.0)

        def __post_init__(self):
            object.__setattr__(self, "extra", self.total())

        @njit
        def total(self):
            return self.values[0] + self.extra

    assert Late([2]).total() == 4.0


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
def test_a_copy_does_not_keep_the_address_of_the_original(clone):
    original = Holder(np.array([1.0, 2.0]))
    original.second()
    twin = clone(original)
    assert twin._address != original._address
    del original
    assert twin.second() == 2.0


def test_a_plugin_from_a_script_travels_by_cloudpickle(tmp_path):
    sender = """
        from __future__ import annotations
        import cloudpickle, dataclasses, numba, pathlib
        from proxframe.contracts import Loss, Positive
        from proxframe.maths import entry, exp

        helper = numba.njit(lambda z: z + 1.0)

        @dataclasses.dataclass(frozen=True)
        class Mine(Loss):
            scale: Positive

            @numba.njit
            def value(self, z, y):
                return entry(self.scale, 0, 0.0) * helper(exp(z))

        plugin = Mine(2)
        print(plugin.value(0.0, 0.0))
        pathlib.Path("plugin").write_bytes(cloudpickle.dumps(plugin))
    """
    assert processes.run(sender, tmp_path) == 4.0
    arrived = pickle.loads((tmp_path / "plugin").read_bytes())
    assert (arrived.value(0.0, 0.0), arrived.replace(scale=3).value(0.0, 0.0)) == (4.0, 6.0)
    assert arrived.spec == "Mine:scale=2"


class Counter(Record):
    values: Vector
    total: float = 0.0
    calls: int = 0
    used: bool = False

    @kernel
    def add(self, index: int) -> float:
        self.total += self.values[index]
        self.calls += 1
        self.used = True
        return self.total


@portable
def twice(add):
    add(0)
    return add(1)


def test_a_record_is_shared_by_python_and_kernels():
    counter = Counter(values=np.array([1.0, 2.0]), total=10)
    counter.add(0)
    counter.values = np.array([5.0])
    counter.calls += 10
    counter.add(0)
    assert (counter.total, counter.calls, counter.used) == (16.0, 12, True)
    with pytest.raises(TypeError, match="cannot change its type"):
        counter.values = np.ones(2, np.float32)
    with pytest.raises(TypeError, match="totl"):
        Counter(values=np.ones(1), totl=1)


def test_a_portable_function_runs_around_a_link_or_a_callable():
    assert twice.kernel(Link(Counter(values=np.array([1.0, 2.0])).add)) == 3.0
    assert twice(lambda index: index + 6) == 7


def plain(z):
    return z


class Faulty(Prox):
    name = "faulty"
    alpha = 1.0

    @njit
    def misspelt(self):
        return self.alpah

    @njit
    def undecorated(self):
        return plain(1.0)

    @njit
    def parent(self):
        return super().value(1.0)

    @njit
    def unsupported(self):
        return "a" + self.alpha

    @njit
    def value(self, x):
        return np.nothing(x)

    @njit
    def prox(self, x, step):
        return x / 2


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("misspelt", "no field, constant trait or @njit method 'alpah'"),
        ("undecorated", "'plain' is a plain function; decorate it with @njit"),
        ("parent", "super() does not compile"),
        ("unsupported", "Numba has no version of add("),
    ],
)
def test_a_compile_error_is_one_line_with_the_plugin_the_kernel_and_the_place(name, reason):
    with pytest.raises(PluginError) as caught:
        getattr(Faulty(), name)()
    message, line = str(caught.value), inspect.getsourcelines(getattr(Faulty, name).py_func)[1] + 2
    assert message.startswith(f"Faulty.{name} of prox 'faulty' does not compile ({__file__}, line {line}): ")
    assert reason in message
    assert "\n" not in message


def test_a_misspelt_numpy_function_is_a_compile_error():
    with pytest.raises(PluginError, match=r"Faulty\.value .* no attribute 'nothing'"):
        Faulty().value(np.ones(2))


def test_a_prox_that_returns_its_result_is_refused():
    with pytest.raises(PluginError, match=r"Faulty\.prox .* in place"):
        Faulty().scaled_prox(np.ones(2), 1.0, np.ones(2))


def test_the_clock_stands_still_while_a_kernel_compiles(monkeypatch):
    @dataclass(frozen=True)
    class Fresh(Toy):
        scale: Positive = 1.0
        get = njit(lambda self: self.scale)

    module, wall = sys.modules[clock.__module__], [100.0]
    monkeypatch.setattr(module.time, "perf_counter", lambda: wall[0])
    monkeypatch.setattr(module._DiskCache, "load_overload", lambda *_: wall.__setitem__(0, 107.0))
    monkeypatch.setattr(module._compiling, "seconds", 0.0)
    assert Fresh().get() == 1.0
    assert (wall[0], clock()) == (107.0, 100.0)
