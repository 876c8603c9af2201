"""`proxframe new-plugin`: start a package."""

import shlex
from pathlib import Path

import click

from proxframe.scaffold import KINDS, write_package
from proxframe.text import printable


@click.command("new-plugin", short_help="Write a package with a working plugin and its test.")
@click.argument("kind", type=click.Choice(KINDS, case_sensitive=False), metavar="KIND")
@click.argument("name")
@click.option("--folder", type=click.Path(path_type=Path), help="Where to write it.  [default: proxframe-NAME]")
def command(kind: str, name: str, folder: Path | None) -> None:
    """Write an installable package with one plugin, to edit into yours.

    KIND is loss, prox, step, momentum, restart or mirror.
    """
    source = write_package(kind, name, folder)
    folder = source.parents[1]
    lines = [
        f"wrote {folder}. Put your formula in {source}, then:",
        f"  pip install -e {shlex.quote(str(folder) if folder.is_absolute() else f'./{folder}')}",
        f"  proxframe check {kind}/{name}",
        f"  proxframe solve --{kind} {name}",
    ]
    click.echo("\n".join(map(printable, lines)))
