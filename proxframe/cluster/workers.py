"""Running one method of every block and combining the results: a round."""

import collections
import functools
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

import dask

from proxframe.cluster.block import Block
from proxframe.cluster.storage import this_worker
from proxframe.engine.linear import available_threads
from proxframe.errors import ProxframeError

Merge = Callable[[Any, Any], Any]

FAN_IN = 8  # replies that one task, or the client, adds up
_PATIENCE = 0.5  # seconds before the first look at whether the workers of a round are still there


class Workers:
    """Blocks that this process holds, for a Dask collection with no cluster. An empty partition is None."""

    def __init__(self, loads: Sequence[Any]) -> None:
        self.blocks: list[Any] = list(dask.compute(*loads, scheduler="threads"))

    def share(self, value: Any) -> Any:
        """An argument for many rounds, which travels to each worker once."""
        return value

    def round(self, merge: Merge, threads: int | None, method: str, *arguments: Any) -> Any:
        """`merge` of every block's `method(*arguments)`, or None if no block has anything to say."""
        return _serve(self.blocks, merge, threads or available_threads(), method, *arguments)


class ClusterWorkers(Workers):
    """Blocks that are the results of Dask tasks: Dask frees them, and makes one again if its worker dies."""

    def __init__(self, loads: Sequence[Any], client: Any) -> None:
        self.client, self.blocks = client, client.compute(list(loads))
        self._homes: dict[str, list[Any]] = {}

    def share(self, value: Any) -> Any:
        # A task's result, unlike scattered data, outlives its worker.
        return self.client.submit(_itself, value, pure=False)

    def round(self, merge: Merge, threads: int | None, method: str, *arguments: Any) -> Any:
        from distributed import KilledWorker

        try:
            while True:
                self._homes = self._homes or self._locate()
                replies = self._submit(merge, threads, method, arguments)
                if (results := self._collect(replies)) is not None:
                    return _merged(merge, *results)
                self.client.cancel(replies)
                self._homes = {}
        except KilledWorker as error:
            raise ProxframeError(
                f"workers keep dying on one task, most likely for lack of memory; use smaller partitions ({error})"
            ) from None
        except CancelledError as error:
            raise ProxframeError(f"the cluster lost data that it cannot make again, or has closed ({error})") from None

    def _locate(self) -> dict[str, list[Any]]:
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
        return homes

    def _submit(self, merge: Merge, threads: int | None, method: str, arguments: tuple[Any, ...]) -> list[Any]:
        """One task a worker, and a tree of tasks above them until few enough replies are left for the client."""
        submit = functools.partial(self.client.submit, pure=False)
        replies = [
            submit(_serve, blocks, merge, threads, method, *arguments, workers=[home])
            for home, blocks in self._homes.items()
        ]
        while len(replies) > FAN_IN:
            replies = [submit(_merged, merge, *replies[i : i + FAN_IN]) for i in range(0, len(replies), FAN_IN)]
        return replies

    def _collect(self, replies: list[Any]) -> list[Any] | None:
        """None if a worker has gone: its task is tied to it, so that its blocks do not all land on one other."""
        results, patience = [], _PATIENCE
        while len(results) < len(replies):
            try:
                results.append(replies[len(results)].result(timeout=patience))
            except TimeoutError:
                if replies[len(results)].status == "error":
                    raise
                if not self._homes.keys() <= self.client.nthreads().keys():
                    return None
                patience *= 1.5  # a large reply needs time to arrive
        return results


def start(loads: Sequence[Any]) -> Workers:
    """Load the blocks on the current client's cluster, or here if there is none."""
    try:
        client = sys.modules["distributed"].get_client()
    except (KeyError, ValueError):
        return Workers(loads)
    return ClusterWorkers(loads, client)


def _itself(value: Any) -> Any:
    return value


def _merged(merge: Merge, *results: Any) -> Any:
    return _fold(merge, iter(results))


def _fold(merge: Merge, results: Iterator[Any]) -> Any:
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else merge(total, result)
    return total


def _serve(blocks: list[Block | None], merge: Merge, threads: int | None, method: str, *arguments: Any) -> Any:
    """A worker's whole part in a round. Its threads take a block each."""
    calls = [
        functools.partial(getattr(block, method), *arguments)
        for block in blocks
        if block and (block.outline.weight or method == "describe")
    ]
    worker = this_worker()
    count = min(len(calls), threads or worker.state.nthreads)
    return _fold(merge, (call() for call in calls) if count <= 1 else _in_order(calls, count))


def _in_order(calls: list[Callable[[], Any]], threads: int) -> Iterator[Any]:
    """Only a few results wait at a time: each is as long as the features."""
    with ThreadPoolExecutor(threads) as pool:
        futures = map(pool.submit, calls)
        waiting: collections.deque[Future] = collections.deque(itertools.islice(futures, 2 * threads))
        while waiting:
            yield waiting.popleft().result()
            waiting.extend(itertools.islice(futures, 1))
