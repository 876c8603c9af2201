"""`proxframe plugins`: what is installed."""

import shutil
import textwrap
from typing import Any

import click

from proxframe.cli import options
from proxframe.cli.console import print_json
from proxframe.text import printable, shorten, table


@click.command("plugins", short_help="List the plugins, or describe one.")
@click.argument("name", required=False, metavar="[NAME | KIND | KIND/NAME]")
@options.plugin_option
@options.json_option
def command(name: str | None, as_json: bool) -> None:
    """List every plugin, or those of one KIND. With a NAME, show its formula, parameters, traits and origin."""
    from proxframe.registry import catalogue
    from proxframe.registry.describe import describe, in_order

    kinds, wanted = in_order(catalogue().kinds()), (name or "").strip().lower()
    listed = [describe(entry) for kind in kinds for entry in catalogue().entries(kind)]
    named = [one for one in listed if wanted in (one.name.lower(), f"{one.kind}/{one.name.lower()}")]
    if wanted in kinds:  # `function` is also a restart, which `restart/function` names
        listed, named = [one for one in listed if one.kind == wanted], []
    elif wanted and not named:
        named = [describe(catalogue().resolve(wanted.partition(":")[0]))]
    if as_json:
        print_json({"plugins": [one._asdict() for one in named or listed], "failures": catalogue().failures})
    else:
        click.echo("\n\n".join(map(_in_full, named)) if named else _listing(listed))


def _listing(plugins: list[Any]) -> str:
    width = max(shutil.get_terminal_size((120, 24)).columns, 60)
    longest, lines = max(len(one.name) for one in plugins), []
    for index, one in enumerate(plugins):
        if index == 0 or one.kind != plugins[index - 1].kind:
            lines.append(f"\n{printable(one.kind)}")
        origin = "" if one.origin == "proxframe" else f"[{one.origin}] "
        lines.append(shorten(printable(f"  {one.name:<{longest}}  {origin}{one.summary}"), width).rstrip())
    return "\n".join([*lines, "", "`proxframe plugins NAME` describes one."]).lstrip()


def _in_full(one: Any) -> str:
    from proxframe.registry.describe import traits_in_words

    parameters = [(row["name"], row["default"], row["accepts"]) for row in one.parameters]
    facts = [("traits", traits_in_words(one.traits)), ("kernels", ", ".join(one.kernels))]
    sections = [
        "\n".join(map(printable, one.text.splitlines())),
        table(parameters, ("parameter", "default", "accepts")) if parameters else "It has no parameters.",
        table([*(row for row in facts if row[1]), ("origin", f"{one.origin} ({one.source})")]),
    ]
    return printable(f"{one.kind}/{one.name}") + "\n" + textwrap.indent("\n\n".join(filter(None, sections)), "  ")
