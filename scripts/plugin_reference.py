"""Write docs/plugin-reference.md from the built-in plugins themselves."""

import textwrap
from pathlib import Path

from proxframe.registry import catalogue
from proxframe.registry.describe import Description, describe, in_order, traits_in_words

PAGE = Path(__file__).parents[1] / "docs" / "plugin-reference.md"
OPENING = """\
# Plugin reference

Every built-in plugin, as `proxframe plugins NAME` shows it. `scripts/plugin_reference.py` generates this page from
their docstrings and annotations.

A spec is `name`, `name:value` (the first parameter) or `name:key=value,key=value`. A value is a number, `true`,
`false`, a word, or `@FILE` for an array. Write `kind/name` where two kinds share a name. Traits are shown for the
default parameters; [Writing plugins](writing-plugins.md) says what each means.
"""


def section(plugin: Description) -> list[str]:
    parts = [f"### {plugin.kind}/{plugin.name}", textwrap.indent(plugin.text, "    ")]
    if plugin.parameters:
        rows = [f"| `{row['name']}` | {row['default']} | {row['accepts']} |" for row in plugin.parameters]
        parts.append("\n".join(["| parameter | default | accepts |", "|---|---|---|", *rows]))
    if traits := traits_in_words(plugin.traits):
        parts.append(f"Traits: `{traits}`")
    return parts


def link(plugin: Description) -> str:
    return f"[{plugin.name}](#{plugin.kind}{plugin.name.replace('+', '')})"


def page() -> str:
    kinds = {
        kind: [describe(entry) for entry in catalogue().entries(kind) if entry.origin == "proxframe"]
        for kind in in_order(catalogue().kinds())
    }
    index = [f"| {kind} | {', '.join(map(link, plugins))} |" for kind, plugins in kinds.items()]
    parts = [OPENING.strip(), "\n".join(["| kind | plugins |", "|---|---|", *index])]
    for kind, plugins in kinds.items():
        parts += [f"## {kind}", *(part for plugin in plugins for part in section(plugin))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
