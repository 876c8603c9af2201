"""`new-plugin` and `check`: from nothing to a checked plugin."""

import json
import tomllib

import pytest
from click.testing import CliRunner

from proxframe.cli import main
from proxframe.registry import catalogue
from proxframe.scaffold import KINDS


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    catalogue.cache_clear()


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def test_each_kind_passes_the_whole_suite(tmp_path):
    for kind in KINDS:
        assert run("new-plugin", kind, f"my-{kind}").exit_code == 0
        project = tomllib.loads((tmp_path / f"proxframe-my-{kind}" / "pyproject.toml").read_text())["project"]
        assert project["entry-points"]["proxframe"] == {f"my-{kind}": f"proxframe_my_{kind}"}
    checked = run("check", "--json", *tmp_path.glob("*/proxframe_*/__init__.py"))
    reports = json.loads(checked.stdout)["plugins"]
    assert checked.exit_code == 0, checked.stdout
    assert {report["spec"] for report in reports} == {f"my-{kind}" for kind in KINDS}
    assert {report["checks"][-1]["outcome"] for report in reports} == {"ok"}


def test_a_wrong_edit_fails_with_status_1(tmp_path):
    run("new-plugin", "loss", "mine")
    source = tmp_path / "proxframe-mine" / "proxframe_mine" / "__init__.py"
    source.write_text(source.read_text().replace("return (z - y) /", "return (y - z) /"))
    checked = run("check", "mine", "--plugin", source, "--quick")
    assert checked.exit_code == 1
    assert "FAILED   the derivative matches differences of the value" in checked.stdout
    assert checked.stdout.endswith("failed: loss 'mine'\n")


@pytest.mark.parametrize(
    ("kind", "name"), [("loss", "loss"), ("prox", "separable"), ("step", "class"), ("loss", "a_2")]
)
def test_an_awkward_name_still_gives_a_working_file(tmp_path, kind, name):
    assert run("new-plugin", kind, name, "--folder", "here").exit_code == 0
    (source,) = tmp_path.glob("here/*/__init__.py")
    assert run("plugins", f"{kind}/{name}", "--plugin", source).stdout.startswith(f"{kind}/{name}\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new-plugin", "los", "mine"], "'loss'"),
        (["new-plugin", "loss", "../mine"], "lower-case letters"),
        (["new-plugin", "loss", "logistic"], "already provided by proxframe"),
        (["new-plugin", "loss", "plugins"], "proxframe_plugins is already installed"),
        (["new-plugin", "loss", "mine", "--folder", "."], "is not empty"),
        (["new-plugin", "loss", "mine", "--folder", "notes.txt"], "cannot write"),
        (["check"], "name a plugin"),
        (["check", "logistc"], "Did you mean 'logistic'"),
        (["check", "missing.py"], "no plugin file"),
    ],
)
def test_bad_usage_is_refused_and_writes_nothing(tmp_path, arguments, message):
    (tmp_path / "notes.txt").write_text("mine")
    refused = run(*arguments)
    assert (refused.exit_code, [path.name for path in tmp_path.iterdir()]) == (2, ["notes.txt"])
    assert message in refused.stderr
