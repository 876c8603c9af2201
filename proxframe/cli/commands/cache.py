"""`proxframe cache`: the folder of compiled kernels."""

import itertools
import warnings
from typing import Any

import click

from proxframe.cli import options
from proxframe.cli.console import note
from proxframe.errors import ConvergenceWarning, InputError, SpecError
from proxframe.text import counted, printable

# Rows and features. `auto` chooses by shape, and the first is large enough for threads.
_SHAPES = (12_000, 20), (40, 400)


@click.group("cache", invoke_without_command=True, short_help="Show, clear or warm the cache of compiled kernels.")
@click.pass_context
def command(ctx: click.Context) -> None:
    """Compiled kernels are kept on disk, so that only the first run with some parts has to compile them.

    Set PROXFRAME_CACHE_DIR to keep them elsewhere.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(show)


@command.command()
def show() -> None:
    """Print where the cache is, and its size."""
    from proxframe.fusion import store

    sizes = [size for _, size in store.entries()]
    click.echo(printable(store.folder()))
    click.echo(f"{counted(len(sizes), 'kernel')}, {sum(sizes) / 2**20:.1f} of {store.SIZE_LIMIT / 2**20:g} MiB")


@command.command()
def clear() -> None:
    """Delete the compiled kernels."""
    from proxframe.fusion import store

    count = len(store.entries())
    try:
        store.shrink_to(-1)
    except OSError as error:
        raise InputError(f"cannot clear {store.folder()}: {error.strerror}") from None
    click.echo(f"removed {counted(count, 'kernel')}")


@command.command()
@click.option("--loss", "losses", multiple=True, default=("squared", "logistic"), show_default=True, metavar="SPEC")
@click.option(
    "--prox", "proxes", multiple=True, default=("none", "l1", "l2", "elastic-net"), show_default=True, metavar="SPEC"
)
@options.method_options(multiple=True)
@options.plugin_option
@click.pass_context
def warm(ctx: click.Context, losses: tuple[str, ...], proxes: tuple[str, ...], **roles: tuple[str, ...]) -> None:
    """Compile each combination of these parts, for dense and sparse data. Every option can be repeated."""
    import numpy as np
    import scipy.sparse

    from proxframe.api.solve import solve
    from proxframe.data.generated import generated_problem
    from proxframe.fusion import store
    from proxframe.registry import plugin

    choices = {"loss": losses, "prox": proxes} | {role: specs for role, specs in roles.items() if specs}
    for role, specs in choices.items():
        for spec in set(specs) - {"auto"}:
            plugin(spec, role)  # a misspelt name is refused before anything compiles
    for specs in itertools.product(*choices.values()):
        parts: dict[str, Any] = dict(zip(choices, specs, strict=True))
        note("compiling " + " ".join(f"--{role} {spec}" for role, spec in parts.items()))
        if getattr(prox := plugin(parts["prox"], "prox"), "alpha", None) == 1.0:
            prox = prox.replace(alpha=0.01)  # an answer of all zeros would leave most kernels unused
        try:
            for shape, layout in itertools.product(
                _SHAPES, (np.ascontiguousarray, np.asfortranarray, scipy.sparse.csr_array)
            ):
                X, y = generated_problem(plugin(parts["loss"], "loss").target, 0, *shape)
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    solve(layout(X), y, max_iter=100, **parts | {"prox": prox})
        except SpecError as objection:
            note(f"skipped: {objection}")
    if not store.entries():
        raise InputError(f"nothing could be saved in {store.folder()}; set PROXFRAME_CACHE_DIR to a writable folder")
    ctx.invoke(show)
