"""Installed packages and plugin files, as the registry finds them."""

import sys

import pytest

import proxframe as pf
from proxframe.registry import catalogue, load_file

RESTART = """
from numba import njit
from proxframe.contracts import Restart

class Mine(Restart):
    name = {!r}
    fires = njit(lambda self, trend: False)
"""
HOOK = "\ndef proxframe_plugins():\n    return [Mine]\n"


@pytest.fixture(autouse=True)
def _fresh_catalogue(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    catalogue.cache_clear()
    yield
    catalogue.cache_clear()
    for name in [name for name in sys.modules if name.startswith("stranger_")]:
        del sys.modules[name]


@pytest.fixture
def install(tmp_path):
    def write(package, source):
        (tmp_path / f"stranger_{package}.py").write_text(source)
        (record := tmp_path / f"{package}-1.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[proxframe]\n{package} = stranger_{package}\n")

    return write


def test_an_entry_point_provides_a_plugin(install):
    install("one", RESTART.format("mine") + HOOK)
    assert pf.plugin("mine").label == "restart 'mine'"
    assert catalogue().find("restart", "mine").origin == "one"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        ("def (", "SyntaxError"),
        ("raise SystemExit('gone')", "gone"),
        ("def proxframe_plugins(): return [3]", "3 is not a plugin class"),
        ("def proxframe_plugins(extra): return []", "extra"),
        (RESTART.format("lost"), r"no proxframe_plugins\(\)"),
        (RESTART.format("a:b") + HOOK, "'a:b' cannot be written in a spec"),
    ],
    ids=range(7),
)
def test_a_package_that_fails_is_reported_and_stops_no_other(install, source, reason):
    install("broken", source)
    install("sound", RESTART.format("mine") + HOOK)
    with pytest.warns(pf.ProxframeWarning, match=f"(?s)the plugins of broken failed to load: .*{reason}"):
        assert pf.plugin("mine").kind == "restart"
    with pytest.raises(pf.SpecError, match="broken failed to load"):
        pf.plugin("lost", "restart")


def test_a_duplicate_name_is_an_error_that_names_both_packages(install):
    install("one", RESTART.format("mine") + HOOK)
    install("two", RESTART.format("mine") + HOOK)
    install("three", RESTART.format("periodic") + HOOK)
    with pytest.raises(pf.PluginError, match="restart 'mine' is provided by both one and two"):
        pf.plugin("mine")
    with pytest.raises(pf.PluginError, match="both proxframe and three"):
        pf.plugin("periodic")
    assert pf.plugin("either").kind == "restart"


def test_a_package_cannot_change_the_defaults(install):
    install("a", "def proxframe_defaults():\n    return {'step': 'bb'}")
    assert catalogue().defaults["step"] == "backtracking"


def test_a_name_is_matched_in_any_case(install):
    install("one", RESTART.format("MyRestart") + HOOK)
    assert pf.plugin("MyRestart") is not None
    assert type(pf.plugin("myrestart")) is type(pf.plugin("MyRestart", "restart"))


def test_a_file_provides_its_named_classes_once(tmp_path):
    (path := tmp_path / "json.py").write_text(RESTART.format("mine") + "\nclass Unnamed(Restart): ...")
    assert load_file(path) == load_file(str(path)) == [type(pf.plugin("mine"))]
    assert catalogue().find("restart", "mine").origin == str(path)
    assert hasattr(sys.modules["json"], "loads")


def test_the_hook_of_a_file_decides_and_may_import_its_neighbours(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    (folder / "stranger_neighbour.py").write_text(RESTART.format("theirs"))
    (folder / "file.py").write_text(RESTART.format("mine") + "from stranger_neighbour import Mine" + HOOK)
    assert [plugin.name for plugin in load_file(folder / "file.py")] == ["theirs"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "there is no plugin file"),
        ("x = 1", "defines no plugin"),
        ("x = 1\nx / 0", "failed to load at line 2: ZeroDivisionError"),
        ("x = 1\ndef (", "SyntaxError.*line 2"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, source, message):
    if source:
        (tmp_path / "file.py").write_text(source)
    with pytest.raises(pf.PluginError, match=message):
        load_file(tmp_path / "file.py")
