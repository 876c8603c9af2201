"""Workers that die, memory that runs short, plugins that are missing, and a scheduler that is not there."""

import importlib
import os
import signal
import socket
import sys
import time
import tracemalloc
from unittest.mock import Mock

import dask.array as da
import numpy as np
import pytest

import proxframe as pf
from proxframe.cluster import connect, storage, workers
from proxframe.registry import load_file
from support import classification, regression

TRUTH = np.linspace(-1, 1, 50)
LOOSE_FILE = """
from numba import njit
from proxframe.contracts import Loss

class Doubled(Loss):
    name = "doubled"

    @njit
    def value(self, z, y):
        return (z - y) ** 2

    @njit
    def derivative(self, z, y):
        return 2 * (z - y)
"""


def lazy_regression(rows, rows_per_partition):
    """Made on the workers: y = X TRUTH + 2, with a little noise."""
    rng = da.random.default_rng(0)
    X = rng.random((rows, 50), chunks=(rows_per_partition, 50))
    return X, (X * TRUTH).sum(axis=1) + 2 + 0.01 * (rng.random(rows, chunks=rows_per_partition) - 0.5)


def test_the_clients_memory_does_not_grow_with_the_rows(client):
    def peak(rows):
        X, y = lazy_regression(rows, rows // 4)
        tracemalloc.start()
        result = pf.solve(X, y, prox="l1:1e-6")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        np.testing.assert_allclose(result.x, TRUTH, atol=0.01)
        return used

    peak(1000)
    assert peak(400_000) < peak(1000) + 1e6  # one number a row would be 3.2e6


def test_a_loss_from_a_loose_file_runs_on_the_workers(client, tmp_path, monkeypatch):
    monkeypatch.setattr("proxframe.registry.files.catalogue", Mock())  # other tests must not find it installed
    (tmp_path / "doubled.py").write_text(LOOSE_FILE)
    [Doubled] = load_file(tmp_path / "doubled.py")
    X, y = regression(200)
    result = pf.solve(da.from_array(X, chunks=50), y, Doubled(), intercept=False, tol=1e-10)
    np.testing.assert_allclose(result.x, np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-5)


def test_a_plugin_that_the_workers_lack_is_named(client, tmp_path, monkeypatch):
    source = "from proxframe_plugins.losses.squared import Squared\nclass Mine(Squared):\n    name = 'mine'\n"
    (tmp_path / "only_on_the_client.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    loss = importlib.import_module("only_on_the_client").Mine()
    X, y = regression(200)
    with pytest.raises(pf.PluginError, match=r"loss 'mine' cannot be loaded on a worker.*only_on_the_client.*install"):
        pf.solve(da.from_array(X, chunks=50), y, loss)


def test_the_blocks_are_freed_with_the_fit(client):
    X, y = regression(200)
    pf.solve(da.from_array(X, chunks=50), y)
    deadline = time.monotonic() + 20
    while any(client.has_what().values()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(client.has_what().values())


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killing_a_worker_changes_no_bit_of_the_answer(client, monkeypatch):
    X, y = classification(8000, 40)
    data = da.from_array(X, chunks=(1100, 40)), y, "logistic", "l1:0.01"
    undisturbed = pf.solve(*data)
    processes, submit, sent = client.run(os.getpid), workers.ClusterWorkers._submit, []

    def submit_and_kill(self, *arguments):
        sent.append(self.homes[0][0])
        if len(sent) == 10:
            os.kill(processes[sent[-1]], signal.SIGKILL)
        return submit(self, *arguments)

    monkeypatch.setattr(workers.ClusterWorkers, "_submit", submit_and_kill)
    disturbed = pf.solve(*data)
    assert sent[9] not in client.nthreads()
    assert disturbed.converged
    assert (disturbed.x == undisturbed.x).all()


def test_data_of_three_times_a_workers_memory_limit():
    limit, rows = 500e6, 3_750_000
    X, y = lazy_regression(rows, 50_000)
    assert X.nbytes >= 3 * limit
    with connect(workers=2, threads_per_worker=1, memory_limit=limit) as client:
        before = client.run(os.getpid)
        result = pf.solve(X, y, prox="l1:1e-6")
        assert client.run(os.getpid) == before  # none was restarted
    assert result.converged
    np.testing.assert_allclose(result.x, TRUTH, atol=1e-3)


def test_a_value_on_disk_comes_back_mapped_and_its_file_goes_with_it():
    array = np.asfortranarray(np.arange(12.0).reshape(3, 4))
    stored = storage.OnDisk({"X": array, "empty": np.empty(0), "odd": np.ones(3, np.int8)})
    loaded, path = stored.load()["X"], stored.path
    assert (loaded == array).all()
    assert loaded.flags.f_contiguous
    assert loaded.flags.aligned
    assert not loaded.flags.owndata
    del stored, loaded
    assert not os.path.exists(path)


def test_an_unreachable_scheduler_is_a_quick_clear_error():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
    with pytest.raises(pf.ProxframeError, match=f"cannot reach a Dask scheduler at {address}.*refused"):
        connect(address).__enter__()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_memory_mapped_file_is_solved_in_place(tmp_path, order, dtype):
    X, y = regression(40_000, 200)
    np.save(tmp_path / "X.npy", np.asarray(X, dtype, order))
    mapped = pf.read_data(tmp_path / "X.npy").X
    assert isinstance(mapped, np.memmap)
    pf.solve(mapped, y, prox="l1:0.01")
    tracemalloc.start()
    result = pf.solve(mapped, y, prox="l1:0.01")
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < mapped.nbytes / 4
    np.testing.assert_allclose(result.x[:5], [2, -1, 0, 0, 0.5], atol=0.02)
