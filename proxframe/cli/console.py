"""What commands print. Results go to standard output; notes, warnings and progress to standard error."""

import contextlib
import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from proxframe.text import duration, printable

_CLEAR_LINE = "\r\x1b[K"
_QUIET_SECONDS = 0.5
_LOG_SECONDS = 2.0  # the first gap between lines, where standard error is no terminal


def note(message: str) -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    click.echo((_CLEAR_LINE if sys.stderr.isatty() else "") + lines, err=True)


def remark(message: str) -> None:
    """A note that --quiet leaves out."""
    if not click.get_current_context().params.get("quiet"):
        note(message)


def print_json(document: Any, **streamed: Iterable[Any]) -> None:
    """One line of strict JSON. Arrays become lists, and numbers that are not finite become null.

    Each of `streamed` is one more key, whose list is too large to hold and is printed an item at a time.
    """
    from proxframe.io.output import plain

    def spelled(value: Any) -> str:
        return json.dumps(plain(value), allow_nan=False)

    click.echo(spelled(document).removesuffix("}"), nl=False)
    for key, items in streamed.items():
        click.echo(f", {spelled(key)}: [", nl=False)
        for place, item in enumerate(items):
            click.echo(", " * bool(place) + spelled(item), nl=False)
        click.echo("]", nl=False)
    click.echo("}")


def describe(state: Any) -> str:
    return (
        f"iteration {state.iteration:,}  objective {state.objective:.10g}  "
        f"certificate {state.certificate:.1e}  {duration(state.seconds)}"
    )


@contextlib.contextmanager
def progress(quiet: bool = False) -> Iterator[Callable[[Any], None] | None]:
    """Say when kernels compile, and yield a `progress=` function that takes a State or a line of text.

    A short run shows nothing. A terminal gets one line that is redrawn; a log gets lines at growing intervals.
    """
    from proxframe.fusion import clock, compile_listeners

    if quiet:
        yield None
        return
    terminal, announced, started = sys.stderr.isatty(), False, clock()
    wait = _QUIET_SECONDS if terminal else _LOG_SECONDS

    def announce() -> None:
        nonlocal announced
        if not announced:
            note("compiling; the next run with these parts will start at once")
        announced = True

    def show(state: Any) -> None:
        nonlocal wait
        elapsed = clock() - started
        if elapsed < wait:
            return
        wait = elapsed + (0.1 if terminal else min(elapsed, 60.0))
        line = printable(state) if isinstance(state, str) else describe(state)
        if terminal:
            click.echo(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1], err=True, nl=False)
        else:
            note(line)

    compile_listeners.append(announce)
    try:
        yield show
    finally:
        compile_listeners.remove(announce)
        if terminal:
            click.echo(_CLEAR_LINE, err=True, nl=False)
