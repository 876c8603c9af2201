"""Running one method of every block and combining the results: a round."""

import collections
import functools
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

import dask

from proxframe.cluster.block import Block, Skipped
from proxframe.cluster.storage import this_worker
from proxframe.errors import ProxframeError
from proxframe.fusion import available_threads

Merge = Callable[[Any, Any], Any]

FAN_IN = 8  # replies that one task, or the client, adds up
_PATIENCE = 0.5  # seconds before the first look at whether the workers of a round are still there


class Workers:
    """Blocks that this process holds, for a Dask collection with no cluster."""

    def __init__(self, loads: Sequence[Any]) -> None:
        self.blocks: list[Any] = list(dask.compute(*loads, scheduler="threads"))

    def share(self, value: Any) -> Any:
        """An argument for many rounds, which travels to each worker once."""
        return value

    def release(self) -> None:
        """Free the blocks now: a traceback or a cycle of references may keep this object for long."""
        self.blocks = []

    def round(self, merge: Merge, threads: int | None, method: str, *arguments: Any, shared: Any = None) -> Any:
        """`merge` of every block's `method(shared, *arguments)`, or None if no block has anything to say."""
        return _serve(merge, threads or available_threads(), method, arguments, self.blocks, shared)


class ClusterWorkers(Workers):
    """Blocks that are the results of Dask tasks: Dask frees them, and makes one again if its worker dies."""

    def __init__(self, loads: Sequence[Any], client: Any) -> None:
        self.client, self.blocks = client, client.compute(list(loads))
        self.homes: list[tuple[str, list[Any]]] = []  # each worker's address and blocks
        self._last: list[Any] = []
        self._shared: list[Any] = []

    def share(self, value: Any) -> Any:
        # A task's result, unlike scattered data, outlives its worker.
        self._shared.append(future := self.client.submit(_itself, value, pure=False))
        return future

    def release(self) -> None:
        for future in [*self._last, *self._shared, *self.blocks]:
            future.release()

    def round(self, merge: Merge, threads: int | None, method: str, *arguments: Any, shared: Any = None) -> Any:
        from distributed import KilledWorker

        try:
            while True:
                self.homes = self.homes or self._locate()
                replies = self._submit(merge, threads, method, arguments, shared)
                if (results := self._collect(replies)) is not None:
                    return _fold(merge, results)
                self.client.cancel(replies)
                self.homes = []
        except KilledWorker as error:
            raise ProxframeError(
                f"workers keep dying on one task, most likely for lack of memory; use smaller partitions ({error})"
            ) from None
        except CancelledError as error:
            raise ProxframeError(f"the cluster lost data that it cannot make again, or has closed ({error})") from None

    def _locate(self) -> list[tuple[str, list[Any]]]:
        """Each worker's blocks, in the order of the partitions, once all are loaded."""
        from distributed import wait

        while True:
            wait(self.blocks)
            for block in self.blocks:
                if block.status in ("error", "cancelled"):
                    block.result()
            holders = self.client.who_has(self.blocks)
            if all(holders.get(block.key) for block in self.blocks):
                break
            time.sleep(0.05)  # the news of a loss is on its way
        homes = collections.defaultdict(list)
        for block in self.blocks:
            homes[min(holders[block.key])].append(block)
        return list(homes.items())

    def _submit(
        self, merge: Merge, threads: int | None, method: str, arguments: tuple[Any, ...], shared: Any
    ) -> list[Any]:
        """One task a worker, and a tree of tasks above them until few enough replies are left for the client."""
        name = f"proxframe-{method}-{uuid.uuid4().hex}"
        places = {(name, i): [home] for i, (home, _) in enumerate(self.homes)}
        serve = functools.partial(_serve, merge, threads, method, arguments)
        graph: dict[Any, Any] = {(name, i): (serve, blocks, shared) for i, (_, blocks) in enumerate(self.homes)}
        level = list(graph)
        while len(level) > FAN_IN:
            groups = [level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN)]
            level = [(name, len(graph) + i) for i in range(len(groups))]
            graph.update(
                (key, (functools.partial(_fold, merge), group)) for key, group in zip(level, groups, strict=True)
            )
        # The client sends one message every 10 ms. So the round goes as one graph, ahead of the last one's release.
        with dask.annotate(workers=lambda key: places.get(key, [])):
            earlier, self._last = self._last, self.client.get(graph, level, sync=False)
        for reply in earlier:
            reply.release()  # the traceback of a wait that timed out may still refer to it
        return self._last

    def _collect(self, replies: list[Any]) -> list[Any] | None:
        """None if a worker has gone: its task is tied to it, so that its blocks do not all land on one other."""
        results: list[Any] = []
        patience = _PATIENCE
        while len(results) < len(replies):
            try:
                results.append(replies[len(results)].result(timeout=patience))
            except TimeoutError:
                if replies[len(results)].status == "error":
                    raise
                if not {home for home, _ in self.homes} <= self.client.nthreads().keys():
                    return None
                patience *= 1.5  # a large reply needs time to arrive
        return results


def start(loads: Sequence[Any]) -> Workers:
    """Load the blocks on the current client's cluster, or here if there is none."""
    try:
        client = sys.modules["distributed"].get_client()
    except KeyError, ValueError:
        return Workers(loads)
    return ClusterWorkers(loads, client)


def _itself(value: Any) -> Any:
    return value


def _fold(merge: Merge, results: Iterable[Any]) -> Any:
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else merge(total, result)
    return total


def _serve(
    merge: Merge,
    threads: int | None,
    method: str,
    arguments: tuple[Any, ...],
    blocks: list[Block | Skipped],
    shared: Any,
) -> Any:
    """A worker's whole part in a round. Its threads take a block each."""
    calls = [
        functools.partial(getattr(block, method), shared, *arguments)
        for block in blocks
        if method == "describe" or (isinstance(block, Block) and block.outline.weight)
    ]
    worker = this_worker()
    count = min(len(calls), threads or worker.state.nthreads)
    return _fold(merge, (call() for call in calls) if count <= 1 else _in_order(calls, count))


def _in_order(calls: Sequence[Callable[[], Any]], threads: int) -> Iterator[Any]:
    """Only a few results wait at a time: each is as long as the features."""
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lambda call: call(), calls, buffersize=2 * threads)
