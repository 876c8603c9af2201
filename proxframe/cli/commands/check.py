"""`proxframe check`: the contract suite."""

import sys
from typing import Any

import click

from proxframe.cli import options
from proxframe.cli.console import note, print_json
from proxframe.text import counted


@click.command("check", short_help="Test a plugin against its contract.")
@click.argument("specs", nargs=-1, metavar="NAME...")
@click.option("--all", "everything", is_flag=True, help="Check every installed plugin.")
@click.option("--quick", is_flag=True, help="Leave out the solve, which takes longest to compile.")
@click.option(
    "--max-time",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=300,
    metavar="SECONDS",
    show_default=True,
    help="Give up on a check after this long.",
)
@options.plugin_option
@options.json_option
def command(specs: tuple[str, ...], everything: bool, quick: bool, max_time: float, as_json: bool) -> None:
    """Test derivatives, proxes, conjugates, mirror maps, traits and convergence, with bounds checking on.

    NAME is a spec, such as l1, l1:0.1 or restart/gradient, or a FILE.py whose plugins are all checked.
    The exit status is 1 if a check fails.
    """
    from proxframe.checks import check_plugins

    chosen = [subject for spec in specs for subject in _subjects(spec)] + (_installed() if everything else [])
    if not chosen:
        raise click.UsageError("name a plugin to check, or give --all")
    if sys.stderr.isatty():
        note("checking; the first run compiles the engine with bounds checks")
    reports = check_plugins(chosen, quick, max_time, lambda report: None if as_json else click.echo(f"{report}\n"))
    failed = [report.plugin.label for report in reports if report.failures]
    if as_json:
        print_json({"passed": not failed, "plugins": [_fields(report) for report in reports]})
    else:
        click.echo(f"failed: {', '.join(failed)}" if failed else f"{counted(len(reports), 'plugin')} passed")
    sys.exit(1 if failed else 0)


def _subjects(spec: str) -> list[Any]:
    from proxframe.registry import catalogue, load_file, plugin

    if spec.endswith(".py"):
        return load_file(spec)
    return [plugin(spec, kind) for kind in catalogue().kinds_of(spec.strip().lower())] or [plugin(spec)]


def _installed() -> list[Any]:
    from proxframe.errors import SpecError
    from proxframe.registry import catalogue, plugin

    found = []
    for entry in (entry for kind in catalogue().kinds() for entry in catalogue().entries(kind)):
        try:
            found.append(plugin(entry.plugin))
        except SpecError as reason:
            note(f"not checked: {reason}")
    return found


def _fields(report: Any) -> dict[str, Any]:
    checks = [finding._asdict() for finding in report.findings]
    return {"kind": report.plugin.kind, "spec": report.plugin.spec, "passed": not report.failures, "checks": checks}
