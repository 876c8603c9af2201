"""Imports run one way, and the core never reaches for a built-in plugin. docs/architecture.md has the layers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "proxframe"
# From the bottom up.
LAYERS = [
    "errors", "arrays", "text", "fusion", "maths", "contracts", "registry", "combinators", "matrix", "data", "engine",
    "io", "cluster", "plots", "results", "api", "scaffold", "checks", "testing", "estimators", "cli", "__main__",
]  # fmt: skip


def imported(node):
    """The modules that are imported at run time, anywhere within `node`."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def test_every_part_of_the_package_has_a_layer():
    assert {path.stem for path in SOURCE.iterdir()} - {"__init__", "__pycache__", "py"} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_below(layer):
    above = [f"proxframe.{other}." for other in LAYERS[LAYERS.index(layer) + 1 :]]
    for path in [*SOURCE.glob(f"{layer}.py"), *SOURCE.glob(f"{layer}/**/*.py")]:
        names = imported(ast.parse(path.read_text(encoding="utf-8")))
        assert not [name for name in names if f"{name}.".startswith((*above, "proxframe_plugins."))], path


def test_the_parts_of_the_engine_import_one_way():
    needs = {}
    for path in (SOURCE / "engine").rglob("*.py"):
        part = path.relative_to(SOURCE / "engine").parts[0].removesuffix(".py")
        names = imported(ast.parse(path.read_text(encoding="utf-8")))
        others = {name.split(".")[2] for name in names if name.startswith("proxframe.engine.")}
        needs.setdefault(part, set()).update(others - {part})
    order = list(TopologicalSorter(needs).static_order())  # a CycleError names the cycle
    assert order.index("objective") < order.index("certificates") < order.index("methods")
