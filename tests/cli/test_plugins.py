"""`plugins`, `cache`, and the reference page."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

import processes
from proxframe.cli import main
from proxframe.fusion import store
from proxframe.registry import catalogue

ROOT = Path(__file__).parents[2]


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_the_list_has_every_plugin_under_its_kind(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")  # so that no summary is cut
    sections = {section.split()[0]: section for section in run("plugins").stdout.split("\n\n")}
    for kind in catalogue().kinds():
        assert re.findall(r"^  (\S+)", sections[kind], re.M) == [e.plugin.name for e in catalogue().entries(kind)]
    assert run("plugins", "restart").stdout.split("\n\n")[0].split() == sections["restart"].split()


def test_one_plugin_shows_its_formula_parameters_traits_and_origin():
    shown = run("plugins", "L1").stdout
    for expected in r"g\(x\) = alpha", r"alpha +1 +a number in \[0, inf\)", "traits .*separable", "origin +proxframe":
        assert re.search(expected, shown)


def test_a_shared_name_shows_each_and_a_misspelt_one_gets_a_suggestion():
    found = json.loads(run("plugins", "gradient", "--json").stdout)["plugins"]
    assert [one["kind"] for one in found] == ["method", "restart"]
    refused = run("plugins", "logistc")
    assert (refused.exit_code, refused.stderr) == (2, "error: unknown plugin 'logistc'. Did you mean 'logistic'?\n")


def test_the_reference_page_is_current():
    page = runpy.run_path(ROOT / "scripts" / "plugin_reference.py")["page"]()
    assert (ROOT / "docs" / "plugin-reference.md").read_text("utf-8") == page, "run scripts/plugin_reference.py"


def test_the_cache_is_shown_and_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("PROXFRAME_CACHE_DIR", str(tmp_path))
    store.save("key", bytes(2**20))
    assert run("cache").stdout == run("cache", "show").stdout == f"{tmp_path}\n1 kernel, 1.0 of 256 MiB\n"
    assert run("cache", "clear").stdout == "removed 1 kernel\n"
    assert list(tmp_path.iterdir()) == []


def test_a_warm_cache_leaves_a_solve_nothing_to_compile(tmp_path):
    source = """
        from click.testing import CliRunner
        from proxframe.cli import main
        result = CliRunner().invoke(main, "{} --loss logistic --prox l1:0.01".split())
        print([result.exit_code, result.stderr.count("compiling;")])
    """
    assert processes.run(source.format("cache warm"), tmp_path) == [0, 0]
    assert processes.run(source.format("solve"), tmp_path) == [0, 0]
    assert "Did you mean 'logistic'" in run("cache", "warm", "--loss", "logistc").stderr


def test_an_error_raised_by_a_plugin_is_a_message_with_its_place(tmp_path):
    (file := tmp_path / "picky.py").write_text(
        "from proxframe.contracts import Loss\n"
        "class Picky(Loss):\n"
        "    name = 'picky'\n"
        "    def __init__(self):\n"
        "        raise ValueError('not today')\n"
    )
    call = [sys.executable, "-m", "proxframe", "solve", "--plugin", file, "--loss", "picky"]
    outcome = subprocess.run(call, capture_output=True, text=True)
    assert (outcome.returncode, "Traceback" in outcome.stderr) == (2, False)
    assert f"error: ValueError: not today ({file}, line 5)" in outcome.stderr
