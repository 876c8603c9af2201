"""The disk cache, as separate processes meet it. Tiny kernels stand in for whole solves."""

import zipfile

import pytest

import processes

HELPERS = """
from collections import namedtuple

import numpy as np
from numba import float64, njit, vectorize
from numba.experimental import jitclass
from numba.extending import overload, register_jitable

CONSTANT = {constant}
TABLE = np.array([0.0, {array}])
Pair = namedtuple("Pair", "a b" if {field_order} == 1 else "b a")
PAIR = Pair(1.0, 2.0)

@njit
def inner():
    return {nested_helper}

@njit
def outer():
    return inner()

@njit
def with_default(value={default}):
    return value

@register_jitable
def jitable():
    return {jitable}

def stub():
    raise NotImplementedError

@overload(stub)
def _stub():
    return lambda: {overload}

@vectorize
def vectorised(x):
    return x * {vectorize}

@njit("int64(float64)" if {signature} == 1 else "float64(float64)")
def typed(x):
    return x

@jitclass([("size", float64)])
class Box:
    def __init__(self):
        self.size = 1.0

    def value(self):
        return self.size * {jitclass}

def make(value):
    return njit(lambda: value)

closed = make({closure})
one, two = make(1.0), make(2.0)
which = one if {alias} == 1 else two
"""
TOYS = """
from dataclasses import dataclass

from numba import njit

import helpers
from helpers import PAIR, TABLE, Box, closed, jitable, one, outer, stub, two, typed, vectorised, which, with_default
from proxframe.contracts import Plugin

class Toy(Plugin):
    kind = "toy"

@dataclass(frozen=True)
class Outer(Toy):
    inner: Toy

    @njit
    def get(self):
        return self.inner.get()
"""
# Each gives the number that the edit of the same name writes, and reaches no other edit.
BODIES = {
    "body": "{body}",
    "trait": "self.trait",
    "constant": "helpers.CONSTANT",
    "array": "TABLE[1]",
    "field_order": "PAIR.a",
    "nested_helper": "outer()",
    "default": "with_default()",
    "jitable": "jitable()",
    "overload": "stub()",
    "vectorize": "vectorised(1.0)",
    "signature": "2.0 * typed(0.5) + 1.0",
    "jitclass": "Box().value()",
    "closure": "closed()",
    "alias": "0.0 * (one() + two()) + which()",
}
COUNTING = """
import json
from proxframe.fusion import compile_listeners
compiles = []
compile_listeners.append(lambda: compiles.append(1))
"""
ALL_TOYS = f"""{COUNTING}
import toys
values = {{name: getattr(toys, name.upper())().get() for name in {list(BODIES)}}}
print(json.dumps({{"nested_plugin": toys.Outer(toys.BODY()).get(), "compiles": len(compiles), **values}}))
"""
TOY = """
from numba import njit
from proxframe.contracts import Plugin

SCALE = {}

@njit
def helper():
    return SCALE

class Toy(Plugin):
    kind = "toy"

    @njit
    def get(self, x):
        return x * helper()
"""
ONE_TOY = f"{COUNTING}\nimport toy\nprint(json.dumps([toy.Toy().get(1.0), len(compiles)]))"


def write_toys(folder, number):
    classes = [
        f"class {name.upper()}(Toy):\n    trait = {number if name == 'trait' else 0}\n"
        f"    @njit\n    def get(self):\n        return {body.format(body=number)}\n"
        for name, body in BODIES.items()
    ]
    (folder / "helpers.py").write_text(HELPERS.format_map(dict.fromkeys(BODIES, number)))
    (folder / "toys.py").write_text("\n".join([TOYS, *classes]))


def run(source, folder):
    return processes.run(source, folder, PROXFRAME_CACHE_DIR=folder / "cache")


def saved(folder):
    return sorted((folder / "cache").glob("*"))


def test_a_second_process_compiles_nothing_and_every_edit_takes_effect(tmp_path):
    names = [*BODIES, "nested_plugin"]
    write_toys(tmp_path, 1.0)
    assert run(ALL_TOYS, tmp_path) == dict.fromkeys(names, 1.0) | {"compiles": len(names)}
    second = run(ALL_TOYS, tmp_path)
    # Numba cannot save code that calls a @vectorize function or builds a jitclass.
    assert second.pop("compiles") <= 2
    assert second == dict.fromkeys(names, 1.0)
    write_toys(tmp_path, 2.0)
    assert run(ALL_TOYS, tmp_path) == dict.fromkeys(names, 2.0) | {"compiles": len(names)}


def test_a_whole_solve_compiles_nothing_in_a_second_process(tmp_path):
    source = f"""{COUNTING}
import proxframe as pf
result = pf.solve([[1.0], [2.0], [3.0], [4.0]], [0, 1, 0, 1], loss="logistic", step="polyak")
print(json.dumps([result.objective, len(compiles)]))
"""
    objective, _ = processes.run(source, tmp_path)
    assert processes.run(source, tmp_path) == [objective, 0]


def test_a_plugin_from_a_script_never_touches_the_disk(tmp_path):
    (tmp_path / "toys.py").write_text(TOYS.replace("import helpers\nfrom helpers", "#"))
    source = f"{TOY.format(3.0)}\nimport toys\nclass Own(toys.Toy):\n    get = njit(lambda self: helper())\n"
    assert run(source + "print([Toy().get(1.0), toys.Outer(Own()).get()])", tmp_path) == [3.0, 3.0]
    assert saved(tmp_path) == []


def test_code_that_changes_inside_a_process_is_not_saved_under_its_old_digest(tmp_path):
    (tmp_path / "toy.py").write_text(TOY.format(1.0))
    rebinding = "import toy\nplugin = toy.Toy()\nplugin._numba_type_\ntoy.SCALE = 5.0\nprint(plugin.get(1.0))"
    assert run(rebinding, tmp_path) == 5.0
    (tmp_path / "toy.py").write_text(TOY.format(5.0))
    assert run(ONE_TOY, tmp_path) == [5.0, 1]
    (tmp_path / "toy.py").write_text(TOY.format(1.0))
    assert run(ONE_TOY, tmp_path) == [1.0, 1]


def test_concurrent_first_runs_keep_their_own_code(tmp_path):
    """Same-named plugins with same-named helpers, two of them identical, and then all in one process."""
    scales = [1.0, 2.0, 3.0, 3.0]
    for index, scale in enumerate(scales):
        (tmp_path / str(index)).mkdir()
        (tmp_path / str(index) / "toy.py").write_text(TOY.format(scale))
    running = [processes.start(ONE_TOY, tmp_path / str(i), PROXFRAME_CACHE_DIR=tmp_path / "cache") for i in range(4)]
    assert [processes.answer(process)[0] for process in running] == scales
    together = f"""{COUNTING}
import sys
toys = []
for folder in "0123":
    sys.path.insert(0, folder)
    toys.append(__import__("toy").Toy())
    toys[-1].get(1.0)
    del sys.modules["toy"]
print(json.dumps([[toy.get(1.0) for toy in toys], len(compiles)]))
"""
    assert run(together, tmp_path) == [scales, 0]


def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path):
    (tmp_path / "toy.py").write_text(TOY.format(2.0))
    run(ONE_TOY, tmp_path)
    (path,) = saved(tmp_path)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert run(ONE_TOY, tmp_path) == [2.0, 1]
    assert run(ONE_TOY, tmp_path) == [2.0, 0]


# Permissions do not stop the superuser, so these make writing impossible in other ways.


def test_a_read_only_package_is_cached(tmp_path):
    with zipfile.ZipFile(tmp_path / "package.zip", "w") as archive:
        archive.writestr("toy.py", TOY.format(2.0))
    source = "import sys\nsys.path.append('package.zip')" + ONE_TOY
    assert [run(source, tmp_path) for _ in range(2)] == [[2.0, 1], [2.0, 0]]


def test_a_cache_folder_that_cannot_be_made_only_costs_time(tmp_path):
    (tmp_path / "toy.py").write_text(TOY.format(2.0))
    assert processes.run(ONE_TOY, tmp_path, PROXFRAME_CACHE_DIR=tmp_path / "toy.py" / "cache") == [2.0, 1]


def test_a_full_disk_leaves_nothing_that_would_be_loaded(tmp_path):
    pytest.importorskip("resource")
    (tmp_path / "toy.py").write_text(TOY.format(2.0))
    full = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(full + ONE_TOY, tmp_path) == [2.0, 1]
    assert run(ONE_TOY, tmp_path) == [2.0, 1]


def test_a_helper_can_move_to_another_module(tmp_path):
    helper = "from numba import njit\n@njit\ndef helper():\n    return 2.0\n"
    for home in ("first_home", "second_home"):
        (tmp_path / f"{home}.py").write_text(helper)
        (tmp_path / "toy.py").write_text(f"{TOY.format(1.0)}\nfrom {home} import helper\n")
        assert run(ONE_TOY, tmp_path) == [2.0, 1]
        (tmp_path / f"{home}.py").unlink()
