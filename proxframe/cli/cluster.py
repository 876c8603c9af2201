"""The options that put a command on a Dask cluster, and the reading of partitioned data."""

import functools
import glob
import os
from collections.abc import Callable
from typing import Any

import click

_CHOSEN = "proxframe.cluster"


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --scheduler and --workers, which `read_parts` acts on."""

    @click.option("--scheduler", metavar="ADDRESS", help="Fit on the Dask cluster at tcp://HOST:PORT.")
    @click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="Fit on N local worker processes.")
    @functools.wraps(command)
    def remember(scheduler: str | None, workers: int | None, **values: Any) -> Any:
        if scheduler is not None and workers is not None:
            raise click.UsageError("give --scheduler for a running cluster or --workers for a local one, not both")
        if (scheduler is not None or workers is not None) and values["data"] in (None, "-"):
            raise click.UsageError('a cluster needs DATA that its workers can read, such as "parts/*.parquet"')
        click.get_current_context().meta[_CHOSEN] = scheduler, workers
        return command(**values)

    return remember


def names_parts(path: str) -> bool:
    """Whether the command takes partitions, and is given a cluster or a pattern."""
    context = click.get_current_context(silent=True)
    if context is None or _CHOSEN not in context.meta:
        return False
    return context.meta[_CHOSEN] != (None, None) or (glob.escape(path) != path and not os.path.exists(path))


def read_parts(pattern: str, **reading: Any) -> Any:
    """The Dataset of the files that match, on a cluster that lasts as long as the command."""
    from proxframe.cluster import connect, read_partitions

    context = click.get_current_context()
    context.with_resource(connect(*context.meta[_CHOSEN]))
    return read_partitions(pattern, **reading)
