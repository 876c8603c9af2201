"""Fits on worker processes, against the same fit on one machine."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso, LogisticRegression

import proxframe as pf
from proxframe.cluster import workers
from support import classification, regression

UNEVEN = (37, 0, 1, 110, 0, 52)


def cut(array, lengths=UNEVEN):
    return da.from_array(array, chunks=(lengths, *array.shape[1:]), asarray=False)


def sorted_classes():
    """The first and the last partition each hold one class."""
    X, y = classification()
    order = np.argsort(y, kind="stable")
    return X[order] * np.geomspace(0.1, 10, X.shape[1]) + 3, y[order]


def assert_same_fit(remote, local):
    assert remote.converged
    assert remote.objective == pytest.approx(local.objective, rel=1e-9)
    np.testing.assert_allclose(remote.x, local.x, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(remote.intercept, local.intercept, rtol=1e-3, atol=1e-4)


@pytest.fixture
def rounds(monkeypatch):
    """The method that each round ran."""
    seen, original = [], workers.ClusterWorkers.round
    monkeypatch.setattr(
        workers.ClusterWorkers, "round", lambda *args, **more: seen.append(args[3]) or original(*args, **more)
    )
    return seen


@pytest.mark.parametrize(("method", "prox"), [("auto", "l1"), ("auto", "l2"), ("gradient", "l1"), ("lbfgs", "l2")])
def test_uneven_empty_and_one_class_partitions_reach_scikit_learns_optimum(client, method, prox):
    X, y = sorted_classes()
    assert len(set(y[:37])) == len(set(y[-52:])) == 1
    result = pf.solve(cut(X), cut(y), "logistic", f"{prox}:0.01", method=method)

    mean = X.mean(axis=0)
    peer = LogisticRegression(alpha=0.01 * len(y), l1_ratio=float(prox == "l1"), solver="saga", tol=1e-12)
    x = peer.set_params(max_iter=100_000).fit(X - mean, y).coef_[0]
    penalty = 0.01 * (np.abs(x).sum() if prox == "l1" else x @ x / 2)
    optimum = np.logaddexp(0, -y * peer.decision_function(X - mean)).mean() + penalty
    assert result.converged
    assert result.objective == pytest.approx(optimum, rel=1e-6)
    assert result.classes.tolist() == [-1, 1]


def test_a_faint_effect_on_large_counts_is_found(client):
    X = regression(200)[0]
    y = np.random.default_rng(0).poisson(1e6 * np.exp(1e-3 * X[:, 0]))
    assert pf.solve(cut(X), cut(y), "poisson").x[0] == pytest.approx(1e-3, rel=0.3)


def test_several_targets_are_named_by_a_list(client):
    frame = pd.DataFrame(regression(200)[0], columns=list("abcde"))
    fits = (pf.solve(rows, ["d", "e"], "multitask", tol=1e-10) for rows in (dd.from_pandas(frame, 3), frame))
    assert_same_fit(*fits)


def test_auto_takes_few_rounds(client, rounds):
    X, y = sorted_classes()
    result = pf.solve(cut(X), cut(y), "logistic", "l1:0.01")
    assert result.parts["method"] == "newton"
    assert len(rounds) < 35


def test_a_round_is_one_task_on_each_worker(client, rounds):
    from distributed import get_task_stream

    X, y = regression(200)
    with get_task_stream(client) as stream:
        pf.solve(da.from_array(X, chunks=(10, 5)), y, prox="l1:0.1")
    served = [task for task in stream.data if "proxframe-" in str(task["key"])]
    assert len(rounds) <= len(served) <= 2 * len(rounds)


def test_weights_offsets_and_standardising(client):
    X, y = regression(200)
    rng = np.random.default_rng(1)
    weights, offset = rng.uniform(0, 5, 200) * np.repeat([0, 1, 1e3, 1], 50), rng.normal(size=200)
    X[:, 3], X[:, 4] = 0.7, X[:, 4] + 1e9  # constant, and nearly so
    keywords = {"prox": "l1:0.05", "standardize": True, "tol": 1e-10}
    remote = pf.solve(cut(X), y, sample_weight=da.from_array(weights, chunks=64), offset=cut(offset), **keywords)
    local = pf.solve(X, y, sample_weight=weights, offset=offset, **keywords)
    assert remote.objective == pytest.approx(local.objective, rel=1e-7)
    np.testing.assert_allclose(remote.x, local.x, atol=1e-5)
    assert remote.x[3] == 0


def test_sparse_blocks_and_a_working_set(client):
    rng = np.random.default_rng(0)
    X = sparse.random_array((200, 900), density=0.05, format="csr", rng=rng)
    y = X[:, :10] @ rng.normal(size=10) + 0.01 * rng.normal(size=200)
    result = pf.solve(cut(sparse.csr_matrix(X)), y, prox="l1:0.002", tol=1e-10)
    np.testing.assert_allclose(result.x, Lasso(0.002, tol=1e-12).fit(X.toarray(), y).coef_, atol=1e-5)
    labels = y > np.median(y)
    keywords = {"loss": "logistic", "prox": "l1:0.005", "tol": 1e-10}
    assert_same_fit(pf.solve(cut(sparse.csr_matrix(X)), labels, **keywords), pf.solve(X, labels, **keywords))


def test_gradient_steps_take_over_when_the_gram_matrix_outgrows_its_limit(client, monkeypatch):
    monkeypatch.setattr("proxframe.engine.quadratic.costs._LARGEST_TRAVELLING", 4)
    X, y = regression(200)
    remote = pf.solve(cut(X), y, prox="l1:0.01", tol=1e-10)
    assert_same_fit(remote, pf.solve(X, y, prox="l1:0.01", tol=1e-10))
    assert remote.parts["method"] == "gradient"


@pytest.mark.parametrize("prox", ["l1", "total-variation"])
@pytest.mark.parametrize("method", ["auto", "gradient"])
def test_a_path_goes_on_when_the_gram_matrix_outgrows_its_limit(client, monkeypatch, prox, method):
    monkeypatch.setattr("proxframe.engine.quadratic.costs._LARGEST_TRAVELLING", 4)
    X, y = regression(200)
    remote, local = (pf.path(rows, y, prox=prox, method=method, n_alphas=6, alpha_ratio=0.1) for rows in (cut(X), X))
    assert remote.objectives == pytest.approx(local.objectives, rel=1e-5)


def test_classes_that_no_partition_has_all_of(client):
    X, score = regression(200)
    y = np.array(["low", "middle", "top"])[np.digitize(score + np.random.default_rng(1).normal(size=200), [-1, 1])]
    order = np.argsort(y)
    X, y = X[order], y[order]
    keywords = {"loss": "multinomial", "prox": "l2:0.01", "tol": 1e-10}
    remote, local = pf.solve(cut(X), cut(y), **keywords), pf.solve(X, y, **keywords)
    assert remote.objective == pytest.approx(local.objective, rel=1e-9)
    np.testing.assert_allclose(remote.predict_proba(cut(X)).compute(), local.predict_proba(X), atol=1e-4)
    assert (remote.predict(cut(X)).compute() == local.predict(X)).all()


def test_a_frame_with_a_factor_whose_levels_are_spread_over_partitions(client):
    X, y = regression(200)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(y=y, site=np.repeat(["north", "east", "south", "west"], 50))
    parts = dd.from_pandas(frame, npartitions=7)
    parts, frame = parts[parts["site"] != "north"], frame[50:]  # the first is empty, and the lengths are unknown
    for prox in ("none", "l2:0.1"):
        remote, local = pf.solve(parts, "y", prox=prox, tol=1e-10), pf.solve(frame, "y", prox=prox, tol=1e-10)
        assert remote.feature_names == local.feature_names
        assert_same_fit(remote, local)
    assert_same_fit(pf.solve(parts.drop(columns="y"), parts["y"], prox="l2:0.1", tol=1e-10), local)
    np.testing.assert_allclose(remote.predict(parts).compute(), local.predict(frame), atol=1e-4)


def test_columns_of_parquet_files_line_up_however_dask_would_merge_them(client, tmp_path):
    X, y = regression(200)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(y=y)
    dd.from_pandas(frame, npartitions=5).to_parquet(tmp_path)
    parts, local = dd.read_parquet(tmp_path), pf.solve(frame[["a", "b"]], y)
    assert_same_fit(pf.solve(parts[["a", "b"]], parts["y"]), local)
    assert_same_fit(pf.solve(parts[["a", "b"]], parts["y"].to_dask_array()), local)
    np.testing.assert_allclose(local.predict(parts[["a", "b"]]).compute(), local.predict(frame))


def test_a_path(client):
    X, y = sorted_classes()
    alphas = [0.1, 0.03, 0.01]
    remote = pf.path(cut(X), cut(y), loss="logistic", alphas=alphas, tol=1e-10)
    np.testing.assert_allclose(remote.x, pf.path(X, y, loss="logistic", alphas=alphas, tol=1e-10).x, atol=1e-4)


def test_the_estimators(client):
    from proxframe.estimators import ProxClassifier

    X, y = sorted_classes()
    remote, local = (ProxClassifier(tol=1e-10).fit(*data) for data in ((cut(X), cut(y)), (X, y)))
    np.testing.assert_allclose(remote.coef_, local.coef_, atol=1e-4)
    assert (np.asarray(remote.predict(cut(X))) == local.predict(X)).all()


def test_the_estimators_take_the_name_of_a_column(client):
    from proxframe.estimators import ProxClassifier, ProxRegressor

    X, y = regression(200)
    for estimator, target in ((ProxRegressor, y), (ProxClassifier, np.digitize(y, [-1, 1]))):
        frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcde")).assign(y=target), npartitions=2)
        remote, local = (estimator(prox="l2:0.1", tol=1e-10).fit(*data) for data in ((frame, "y"), (X, target)))
        np.testing.assert_allclose(remote.coef_, local.coef_, atol=1e-4, strict=True)


def test_replies_from_many_workers_are_summed_in_a_tree(client, monkeypatch):
    X, y = regression(200)
    data = da.from_array(X, chunks=(20, 5)), y
    flat, locate = pf.solve(*data), workers.ClusterWorkers._locate
    monkeypatch.setattr(workers, "FAN_IN", 3)
    monkeypatch.setattr(
        workers.ClusterWorkers, "_locate", lambda self: [(home, [one]) for home, own in locate(self) for one in own]
    )
    assert (pf.solve(*data).x == flat.x).all()


def test_the_bits_do_not_depend_on_where_the_partitions_are(client, monkeypatch):
    X, y = sorted_classes()
    spread = pf.solve(cut(X), cut(y), "logistic", "l1:0.01")
    monkeypatch.setattr("proxframe.cluster.partitions.start", workers.Workers)
    monkeypatch.setattr("proxframe.cluster.storage.reserve", lambda *_: False)
    here_on_disk = pf.solve(cut(X), cut(y), "logistic", "l1:0.01")
    assert (spread.x == here_on_disk.x).all()
    assert spread.iterations == here_on_disk.iterations


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "saga"}, "needs all the rows on one machine.*'newton'"),
        ({"method": "coordinate"}, "needs all the rows on one machine.*'newton'"),
        ({"method": "newton:updates=residual"}, "needs all the rows"),
        ({"loss": "hinge"}, "not smooth.*'squared-hinge'"),
        ({"loss": "cox"}, "ties each row"),
        ({"y": np.ones(199)}, "X has 200 rows and y has 199"),
        ({"y": None}, "needs a target"),
        ({"y": np.ones(200), "loss": "logistic"}, "only one class"),
        ({"y": np.arange(200) // 70, "loss": "logistic"}, "3 classes"),
        ({"y": np.where(np.arange(200) == 40, np.nan, 1.0)}, "partition 3: y must be finite.*row 2"),
        ({"sample_weight": np.zeros(200)}, "zero for every row"),
        ({"sample_weight": -np.ones(200)}, "non-negative"),
    ],
)
def test_what_cannot_run_is_refused(client, keywords, message):
    X, y = regression(200)
    with pytest.raises(pf.InputError, match=message):
        pf.solve(cut(X), **{"y": y} | keywords)


def test_a_nan_is_placed_by_partition_and_row(client):
    X, y = regression(200)
    X[150, 2] = np.nan
    with pytest.raises(pf.InputError, match=r"partition 5: X must be finite.*row 2, column 2"):
        pf.solve(cut(X), y)
