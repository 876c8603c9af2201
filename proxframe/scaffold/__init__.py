"""The package that `proxframe new-plugin` writes. The module named after each kind is its template."""

import importlib.util
import re
from importlib.resources import files
from pathlib import Path

from proxframe.errors import InputError

KINDS = "loss", "prox", "step", "momentum", "restart", "mirror"

_HOOK = """

def proxframe_plugins() -> list[type]:
    return [{cls}]
"""
_PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{package}"
version = "0.1.0"
description = "The {name} {kind} for proxframe"
requires-python = ">=3.14"
dependencies = ["proxframe", "numba"]

[project.entry-points.proxframe]
{name} = "{module}"

[tool.pytest.ini_options]
pythonpath = ["."]
"""
_TEST = """\
from proxframe.testing import check_plugin
from {module} import {cls}


def test_it_keeps_its_contract():
    check_plugin({cls})
"""
_README = """\
# {package}

The `{name}` {kind} for proxframe.

    pip install -e .
    proxframe check {kind}/{name}    # or: pytest
    proxframe solve --{kind} {name}
"""


def write_package(kind: str, name: str, folder: Path | None = None) -> Path:
    """Write the package into a folder that is new or empty, and return the path of the plugin's source."""
    _check_name(kind, name)
    words = re.split("[-_]", name)
    package, module = "-".join(["proxframe", *words]), "_".join(["proxframe", *words])
    if importlib.util.find_spec(module):
        raise InputError(f"a module named {module} is already installed; choose another name")
    stem = words[:-1] if words[-1] == kind else words
    cls = "".join(word.capitalize() for word in [*(stem or ["my"]), kind])
    template = files(__name__).joinpath(f"{kind}.py").read_text("utf-8")
    cls = f"My{cls}" if re.search(rf"\b{cls}\b", template) else cls
    names = {"kind": kind, "name": name, "package": package, "module": module, "cls": cls}
    source = f"{module}/__init__.py"
    contents = {
        source: template.replace("Template", cls).replace('"template"', f'"{name}"') + _HOOK.format(**names),
        f"tests/test_{'_'.join(words)}.py": _TEST.format(**names),
        "pyproject.toml": _PROJECT.format(**names),
        "README.md": _README.format(**names),
    }
    folder = folder or Path(package)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} exists and is not empty; choose another --folder")
        for path, text in contents.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None
    return folder / source


def _check_name(kind: str, name: str) -> None:
    from proxframe.registry import catalogue

    if len(name) > 60 or not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise InputError(
            f"a name is up to 60 lower-case letters, digits and hyphens, such as my-{kind}; not {name!r:.70}"
        )
    if kind in catalogue().kinds_of(name):
        raise InputError(f"{kind} {name!r} is already provided by {catalogue().find(kind, name).origin}")
