"""One cluster of two worker processes, on loopback, serves the tests of a file that do not harm it."""

import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def running_cluster():
    from proxframe.cluster import connect

    with connect(workers=2, threads_per_worker=2) as client:
        yield client


@pytest.fixture
def client(running_cluster):
    with running_cluster.as_current():
        yield running_cluster
