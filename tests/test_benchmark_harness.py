"""A race ends, and says so, when one side never gets there."""

import itertools
import time

import pytest

from benchmark_report import MARKER, section, updated
from benchmarks import Contest, Race, Solver
from benchmarks.harness.notebook import Page
from benchmarks.harness.referee import Referee
from benchmarks.harness.report import judge


@pytest.fixture
def race(tmp_path, monkeypatch):
    """Runs solvers whose answer is their objective, and whose optimum is 1."""
    monkeypatch.setattr("benchmarks.harness.notebook.FOLDER", tmp_path)

    def wrong(_):
        until = time.process_time() + 0.3
        while time.process_time() < until:
            pass
        return 2.0

    solvers = {
        "right": Solver("right", lambda _: 1.0),
        "wrong": Solver("wrong", wrong),
        "endless": Solver("endless", wrong, count=lambda accurate: next(k for k in itertools.count() if accurate(2))),
    }

    def run(ours, peer, target=None):
        contest = Contest(solvers[ours], [solvers[peer]], float, 1.0, cap=0.04)
        return judge(
            Race(f"loss {ours} {peer}", lambda: contest, target), Referee(contest, Page(ours + peer)).run(False)
        )

    return run


def test_a_side_that_is_cut_off_gives_a_bound(race):
    rows = [race("right", "endless"), race("wrong", "right"), race("wrong", "endless"), race("right", "right")]
    text = section("sweep", rows)
    assert "| all | 4 |" in text
    worst = [line for line in text.splitlines() if line.startswith("| loss ") and not line.startswith("| loss |")]
    assert [line.split("|")[1].strip() for line in worst] == [rows[k]["case"] for k in (2, 1, 3, 0)]
    assert "| cut off at" in worst[1]
    assert "| under " in worst[1]
    assert "endless, cut off at" in worst[3]
    assert "| over " in worst[3]


def test_a_fit_that_is_cut_off_meets_no_target(race):
    assert race("wrong", "right", target=1e-12)["met"] is False


def test_a_target_with_no_peer_to_compare_with_is_not_met():
    assert judge(Race("alone", None, 2), {"seconds": 1.0, "peers": {}})["met"] is False


def test_a_report_keeps_the_suites_that_were_not_run(race):
    old, new = [race("right", "right")], [race("right", "endless")]
    page = updated(f"Method\n{MARKER}", {"race": old, "prox": old})
    assert updated(page, {}) == page
    assert updated(page, {"race": new}) == f"Method\n{MARKER}\n{section('race', new)}\n{section('prox', old)}"
