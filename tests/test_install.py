"""proxframe and a plugin package, installed outside the checkout. Nothing is downloaded."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = sys.executable, "-m", "pip", "--disable-pip-version-check"
OFFLINE = "--no-deps", "--no-build-isolation", "--no-index"


def call(*command, cwd, **environment):
    finished = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def install(requirement, site):
    call(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, requirement, cwd=site.parent)


def call_with(site, *command):
    return call(sys.executable, "-B", *command, cwd=site.parent, PYTHONPATH=str(site))


def copy_of_source(folder):
    for name in "proxframe", "plugins":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(folder):
    call(*PIP, "wheel", *OFFLINE, copy_of_source(folder), cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    settings = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    copy_of_source(folder)
    for arguments in ["init"], ["add", "."], ["commit", "-m", "source"]:
        call("git", *settings, *arguments, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_solves_and_writes_nothing_into_itself(tmp_path, source):
    install(source(tmp_path / "source"), site := tmp_path / "site")
    shutil.rmtree(tmp_path / "source")
    files = set(site.rglob("*"))
    homes = call_with(
        site, "-c", "import proxframe as a, proxframe_plugins as b; print(a.__file__, b.__file__, sep='\\n')"
    )
    assert {Path(home).parents[1] for home in homes.splitlines()} == {site}
    solved = call_with(site, site / "bin" / "proxframe", "solve", "--loss", "logistic", "--step", "polyak", "--json")
    assert json.loads(solved)["converged"]
    assert set(site.rglob("*")) == files


def test_a_new_plugin_installs_passes_its_test_and_answers_to_its_name(tmp_path):
    call(sys.executable, "-m", "proxframe", "new-plugin", "loss", "outsider", cwd=tmp_path)
    install(tmp_path / "proxframe-outsider", site := tmp_path / "site")
    paths = {"PYTHONPATH": os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])}
    solved = call(sys.executable, "-m", "proxframe", "solve", "--loss", "outsider:2", "--json", cwd=tmp_path, **paths)
    assert (json.loads(solved)["converged"], json.loads(solved)["parts"]["loss"]) == (True, "outsider:width=2")
    assert "1 passed" in call(sys.executable, "-m", "pytest", cwd=tmp_path / "proxframe-outsider")
