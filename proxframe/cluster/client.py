"""A client for the length of a command."""

import contextlib
from collections.abc import Iterator
from typing import Any

from proxframe.errors import InputError, ProxframeError

_CONNECT_SECONDS, _WORKER_SECONDS = 5, 30


@contextlib.contextmanager
def connect(scheduler: str | None = None, workers: int | None = None, **options: Any) -> Iterator[Any]:
    """A client of the scheduler at this address, or of this many new local workers, or else None.

    Local workers listen on loopback only and serve no dashboard. `options` go to `LocalCluster`.
    """
    try:
        import distributed
    except ImportError:
        raise ProxframeError("partitioned data needs Dask: pip install 'proxframe[dask]'") from None
    import logging

    with contextlib.ExitStack() as stack:
        if scheduler is not None:
            client = stack.enter_context(_reach(scheduler))
            try:
                client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            except TimeoutError:
                raise ProxframeError(f"the scheduler at {scheduler} has no workers") from None
        elif workers is not None:
            cluster = distributed.LocalCluster(
                n_workers=workers,
                host="127.0.0.1",
                dashboard_address=None,
                # Without an address, the scheduler's health pages would take the dashboard's usual port.
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
                **options,
            )
            client = stack.enter_context(distributed.Client(stack.enter_context(cluster)))
        else:
            client = None
        yield client


def _reach(address: str) -> Any:
    import socket

    from distributed import Client
    from distributed.comm import get_address_host_port

    try:
        host_and_port = get_address_host_port(address)
    except ValueError, NotImplementedError, ImportError:
        raise InputError(f"{address!r:.80} is no scheduler address; write it as tcp://HOST:PORT") from None
    try:
        # Dask would retry a refused connection until its time was up.
        socket.create_connection(host_and_port, _CONNECT_SECONDS).close()
        return Client(address, timeout=2 * _CONNECT_SECONDS)
    except (OSError, OverflowError, RuntimeError, UnicodeError) as error:
        raise ProxframeError(f"cannot reach a Dask scheduler at {address}: {error}") from None
