import numpy as np
import pytest

import proxframe as pf
from support import classification, regression

X, Y = classification(400)
PROBLEM = {"X": X[:300], "y": Y[:300], "loss": "logistic", "prox": "l1:0.01"}
TEST = X[300:], Y[300:]


def test_it_runs_the_product_and_ranks_it_against_the_optimum():
    from sklearn.linear_model import LogisticRegression

    found = pf.compare(**PROBLEM, method=["svrg", "saga"], step=["bb", "fixed:1e-6"], max_iter=60)
    peer = LogisticRegression(alpha=3, l1_ratio=1, solver="saga", tol=1e-10, max_iter=10_000).fit(X[:300], Y[:300])
    optimum = np.logaddexp(0, -Y[:300] * peer.decision_function(X[:300])).mean() + 0.01 * np.abs(peer.coef_).sum()
    assert found.optimum == pytest.approx(optimum, rel=1e-10)
    assert len({run.label for run in found}) == 4
    assert [run.choices["step"] for run in found] == ["bb"] * 2 + ["fixed:length=1e-06"] * 2
    assert [bool(run.reached) for run in found] == [True, True, False, False]
    assert found[0].reached["seconds"] <= found[1].reached["seconds"]
    for run in found:
        np.testing.assert_allclose(run.suboptimality, run.result.history["objective"] / optimum - 1, atol=1e-9)
    first = found.best.reached["iteration"]
    assert found.best.suboptimality[first - 1] <= 1e-6 < found.best.suboptimality[first - 2]
    assert found.columns()["rank"] == [1, 2, 3, 4]


def test_all_runs_share_one_start():
    found = pf.compare(**PROBLEM, method="svrg", mirror=["diagonal", "euclidean"], max_iter=0)
    assert found[0].result.intercept == pytest.approx(found[1].result.intercept)
    assert found[0].result.intercept != 0


def test_the_shared_start_lies_in_every_mirrors_domain():
    found = pf.compare(*regression(), prox="simplex", mirror=["euclidean", "entropy"])
    assert [bool(run.reached) for run in found] == [True, True]


def test_a_budget_of_passes_ends_each_run_as_it_is_spent():
    for run in pf.compare(**PROBLEM, method=["sgd", "svrg"], tol=0, max_passes=20):
        passes = run.result.history["passes"]
        assert passes[-2] < 20 <= passes[-1]
        assert run.result.status == "max-iter"


def test_test_scores_follow_the_run():
    run = pf.compare(**PROBLEM, method="svrg", test=TEST).best
    with pytest.warns(pf.ConvergenceWarning):
        early = pf.solve(**PROBLEM, method="svrg", max_iter=2)
    assert run.test["iteration"].tolist() == list(range(1, run.result.iterations + 1))
    assert run.test["loss"][1] == pytest.approx(early.evaluate(*TEST)["loss"])
    assert run.test["accuracy"][-1] == np.mean(run.result.predict(TEST[0]) == TEST[1])


def test_seeds_are_a_list_too():
    assert sorted(pf.compare(**PROBLEM, method="saga", seed=range(3)).columns()["seed"]) == [0, 1, 2]


def test_a_single_run_is_named_after_what_the_user_chose():
    assert [run.label for run in pf.compare(**PROBLEM, method="svrg", step="bb")] == ["method svrg, step bb"]
    assert [run.label for run in pf.compare(**PROBLEM)] == ["method auto"]


def test_ctrl_c_between_runs_keeps_those_that_are_done():
    def press(text):
        if text.startswith("run 2"):
            raise KeyboardInterrupt

    found = pf.compare(**PROBLEM, method="saga", seed=range(3), progress=press)
    assert found.interrupted
    assert [run.label for run in found] == ["seed 0"]


def test_parts_that_do_not_fit_are_skipped_and_listed():
    found = pf.compare(**PROBLEM, method="svrg", step=["wolfe", "bb"])
    assert [run.label for run in found] == ["step bb"]
    assert "no line to search" in found.skipped["step wolfe"]
    assert "step wolfe" in found.table()


def test_a_run_that_diverges_comes_last_and_is_drawn(tmp_path):
    pytest.importorskip("matplotlib")
    data = regression()
    found = pf.compare(*data, prox="l1:0.1", method="svrg", step=["fixed:100", "bb"], test=data)
    assert [run.result.status for run in found] == ["converged", "diverged"]
    assert "test rmse" in found.table()
    found.plot(tmp_path / "runs.svg")
    assert "Test rmse" in (tmp_path / "runs.svg").read_text()


def test_an_interrupt_keeps_the_runs_so_far(monkeypatch):
    from proxframe.engine.methods.saga import SagaRun

    def interrupt(run):
        raise KeyboardInterrupt

    monkeypatch.setattr(SagaRun, "accepted", interrupt)
    found = pf.compare(**PROBLEM, method=["svrg", "saga", "sgd"], max_passes=500)
    assert found.interrupted
    assert [run.result.status for run in found] == ["converged", "interrupted"]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"step": ["bb", "polyack"]}, "polyak"),
        ({"step": []}, "empty"),
        ({"method": "svrg", "step": ["wolfe", "exact"]}, "no line"),
        ({"max_passes": -1}, "max_passes"),
        ({"optimum": float("nan")}, "optimum"),
        ({"seed": range(10**12)}, "limit"),
        ({"method": "svrg", "test": (X[:, :3], Y)}, "3 features"),
    ],
)
def test_bad_input(keywords, cause):
    with pytest.raises(pf.InputError, match=cause):
        pf.compare(**PROBLEM, **keywords)


def test_test_data_needs_an_offset_if_the_fit_has_one():
    offset = np.linspace(-2, 2, 400)
    for test in TEST, (*TEST, offset[300:]):
        with pytest.raises(pf.InputError, match=r"pf\.Dataset"):
            pf.compare(**PROBLEM, offset=offset[:300], test=test)
    best = pf.compare(**PROBLEM, offset=offset[:300], test=pf.Dataset(*TEST, offset=offset[300:])).best
    scores = TEST[0] @ best.result.x + best.result.intercept + offset[300:]
    assert best.test["loss"][-1] == pytest.approx(np.logaddexp(0, -TEST[1] * scores).mean())


def test_the_reference_keeps_to_the_domain_that_every_run_shares():
    found = pf.compare(*regression(), prox="l1:0.1", mirror="entropy")
    assert found.optimum == pytest.approx(pf.solve(*regression(), prox="l1:0.1,lower=0", tol=1e-12).objective)
    assert found.best.reached


def test_an_optimum_that_a_run_beats_is_doubted():
    with pytest.warns(pf.ProxframeWarning, match="below the optimum that was given"):
        pf.compare(**PROBLEM, optimum=100.0)


def test_ctrl_c_while_the_test_data_is_scored_ends_the_comparison(monkeypatch):
    evaluate, calls = pf.Result.evaluate, []

    def interrupt(*arguments):
        calls.append(None)
        if len(calls) == 2:  # the first only checks the data
            raise KeyboardInterrupt
        return evaluate(*arguments)

    monkeypatch.setattr(pf.Result, "evaluate", interrupt)
    found = pf.compare(**PROBLEM, method="saga", seed=range(3), test=TEST)
    assert (found.interrupted, len(found.runs)) == (True, 1)
    assert "100,000 iterations or 10 s a run" in found.table()
