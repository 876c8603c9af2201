"""Threads: the team inside a solve, Python's around it, and a fork after it."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import processes
import proxframe as pf
from proxframe.contracts import Indices, kernel
from proxframe.fusion import Link, Record, Team, share
from proxframe.fusion.atomics import add, give_way, read
from support import classification

LARGE = 20_000, 20  # enough for several threads
OPTIONS = {"loss": "logistic", "step": "polyak"}


class Work(Record):
    counts: Indices
    failing: int = -1

    @kernel
    def count(self, part: int) -> None:
        self.counts[part] += 1

    @kernel
    def meet_then_fail(self, part: int) -> None:
        """Neither part goes on until both have started, so part 1 runs on the helper."""
        add(self.counts, 0, 1)
        while read(self.counts, 0) < 2:
            give_way()
        if part == self.failing:
            raise ValueError("this part failed")


@pytest.mark.parametrize("size", [1, 2, 5])
def test_each_part_runs_once_a_round(size):
    team, work = Team.of(size), Work(counts=np.zeros(size, np.int64))
    task = Link(work.count)
    team.run(task, size)  # with no helpers yet
    with team.working():
        for round_ in range(50 * size):
            team.run(task, 1 + round_ % size)
    assert work.counts.tolist() == [1 + 50 * (size - part) for part in range(size)]


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_on_either_thread_reaches_the_caller_and_ends_the_helpers(failing):
    team, before = Team.of(2), set(threading.enumerate())
    task = Link(Work(counts=np.zeros(1, np.int64), failing=failing).meet_then_fail)
    with pytest.raises(ValueError, match="this part failed"), team.working():
        team.run(task, 2)
    assert set(threading.enumerate()) <= before


def test_helpers_serve_the_next_team_or_leave_and_are_replaced():
    def meet():
        team = Team.of(2)
        with team.working():
            team.run(Link(Work(counts=np.zeros(1, np.int64)).meet_then_fail), 2)
            return {thread for thread in threading.enumerate() if thread.name == "proxframe helper"}

    meet()
    helpers = meet()
    for thread in helpers:
        thread.join(60)
    assert helpers
    assert not any(thread.is_alive() for thread in helpers)
    assert meet() - helpers


def test_shares_cover_the_range_evenly():
    assert [share(10, part, 3) for part in range(3)] == [(0, 3), (3, 6), (6, 10)]


def test_the_same_seed_and_thread_count_give_the_same_bits():
    X, y = classification(*LARGE)
    fits = {threads: [pf.solve(X, y, threads=threads, **OPTIONS) for _ in range(3)] for threads in (1, 2, 3)}
    for first, *others in fits.values():
        assert all(other.x.tobytes() == first.x.tobytes() for other in others)
        assert first.objective == pytest.approx(fits[1][0].objective, rel=1e-6)


def test_solves_on_python_threads_do_not_disturb_each_other():
    def fit(seed):
        return pf.solve(*classification(*LARGE, seed), threads=2, **OPTIONS).x

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, range(8)))
    np.testing.assert_array_equal(together, [fit(seed) for seed in range(8)])


def test_python_threads_may_compile_at_once():
    barrier = threading.Barrier(4)

    def first_call(scale):
        scaled = kernel(lambda x: x * scale)
        barrier.wait()
        return scaled(1.0), shared(scale)

    shared = kernel(lambda x: -x)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(first_call, range(4))) == [(scale, -scale) for scale in range(4)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_solves_and_compiles_after_a_threaded_solve(tmp_path):
    source = f"""
        import json, multiprocessing
        import numpy as np
        import proxframe as pf
        from proxframe.fusion import kernel

        rng = np.random.default_rng(0)
        X = rng.normal(size={LARGE})
        y = np.sign(X[:, 0] + rng.logistic(size=len(X)))

        def fit(scale):
            return [pf.solve(X, y, threads=2, **{OPTIONS}).objective, kernel(lambda: scale)()]

        before = fit(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(json.dumps([before, *pool.map(fit, [1, 2]), fit(3)]))
    """
    answers = processes.run(source, tmp_path)
    assert answers == [[answers[0][0], scale] for scale in range(4)]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs thread affinity")
@pytest.mark.parametrize("binding", ["TRUE", "false"])
def test_a_pin_by_openmp_does_not_hide_the_other_cores(binding, tmp_path):
    source = """
        import os, threading
        from proxframe.fusion import available_threads

        threading.Thread(target=threading.Event().wait, daemon=True).start()
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(available_threads())
    """
    expected = len(os.sched_getaffinity(0)) if binding == "TRUE" else 1
    assert processes.run(source, tmp_path, OMP_PROC_BIND=binding) == expected
