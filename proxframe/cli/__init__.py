"""The `proxframe` command.

Each module in `commands/` is one command: `new_plugin.py` defines `command`, which runs as `new-plugin`. Listing
the commands imports them all, so they import NumPy, Numba and the engine inside their functions.
"""

import atexit
import gc
import importlib
import pkgutil
import traceback
import warnings
from typing import Any

import click

from proxframe import __version__
from proxframe.cli import commands
from proxframe.cli.console import note
from proxframe.errors import ProxframeError, ProxframeWarning

BAD_INPUT, INTERRUPTED = 2, 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        """Warnings and errors reach the user as one line each."""
        with warnings.catch_warnings():
            warnings.simplefilter("default", ProxframeWarning)
            warnings.showwarning = lambda message, *details, **more: note(f"warning: {message}")
            try:
                return super().invoke(ctx)
            except ProxframeError as error:
                note(f"error: {error}")
            except MemoryError as error:
                note(f"error: out of memory. {error}")
            except KeyboardInterrupt:
                note("interrupted")
                ctx.exit(INTERRUPTED)
            except click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError:
                raise
            except Exception as error:
                if not (suspects := _outside_plugins()):
                    raise
                place = traceback.extract_tb(error.__traceback__)[-1]
                note(f"error: {type(error).__name__}: {error} ({place.filename}, line {place.lineno})")
                note(f"The cause may lie in the plugins of {suspects}, which `proxframe check` tests.")
        ctx.exit(BAD_INPUT)


def _outside_plugins() -> str:
    """The packages and files, other than ours, whose plugins may have been in use."""
    from proxframe.registry import catalogue

    entries = [entry for kind in catalogue().kinds() for entry in catalogue().entries(kind)]
    return " or ".join(sorted({entry.origin for entry in entries} - {"proxframe"}))


@click.group(
    cls=Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 110,
        # So that --max_iter, as Python spells it, works too.
        "token_normalize_func": lambda token: token.replace("_", "-"),
    },
)
@click.version_option(__version__, prog_name="proxframe")
def main() -> None:
    """Composite optimisation, min f(x) + g(x), from plugins fused into compiled loops."""
    atexit.register(gc.freeze)  # spares a last collection of Numba's many objects, a tenth of a short run
    gc.set_threshold(50_000)  # and the many collections while they are imported
