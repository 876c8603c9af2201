"""Partitions that the workers read from files, from Python and from the command line."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import proxframe as pf
from proxframe.cluster import read_partitions
from proxframe.errors import ProxframeWarning
from support import classification, regression

CUTS = ((0, 90), (90, 90), (90, 93), (93, 200))


@pytest.fixture
def table(tmp_path):
    X, y = regression(200)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(y=y, size=np.resize(["small", "large", "medium"], 200))
    for i, (start, stop) in enumerate(CUTS):
        frame[start:stop].to_parquet(tmp_path / f"{i}.parquet")
    return frame


def test_parquet_parts_on_a_running_cluster(client, table, tmp_path):
    from proxframe.cli import main

    table[:50].to_csv(tmp_path / "test.csv", index=False)
    options = ["--target", "y", "--prox", "l1:0.01", "--test", str(tmp_path / "test.csv"), "--json"]
    ran = CliRunner().invoke(
        main, ["solve", f"{tmp_path}/*.parquet", "--scheduler", client.scheduler.address, *options]
    )
    assert ran.exit_code == 0, ran.output
    found, local = json.loads(ran.stdout), pf.solve(table, "y", prox="l1:0.01")
    assert found["rows"] == 200
    assert found["objective"] == pytest.approx(local.objective, rel=1e-6)
    assert found["test"]["loss"] == pytest.approx(local.evaluate(table[:50], table["y"][:50])["loss"], rel=1e-2)


def test_local_workers_from_the_command_line(table, tmp_path):
    command = [sys.executable, "-m", "proxframe", "solve", "*.parquet", "--workers", "1", "--target", "y"]
    ran = subprocess.run([*command, "-q", "--save", "m.json"], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "200 rows" in ran.stdout
    np.testing.assert_allclose(pf.load_model(tmp_path / "m.json").x, pf.solve(table, "y").x, atol=1e-4)


def test_libsvm_parts_agree_on_their_base_and_width(client, tmp_path):
    X, y = classification()
    X[:90, 0] = X[90:, -2:] = X[90:93] = 0  # index 0 is only in the last part, and the highest only in the first
    for i, (start, stop) in enumerate(CUTS):
        rows = (
            f"{label:g} " + " ".join(f"{j}:{value:.17g}" for j, value in enumerate(row) if value)
            for row, label in zip(X[start:stop], y[start:stop], strict=True)
        )
        (tmp_path / f"{i}.txt").write_text("\n".join(rows))
    data = read_partitions(tmp_path / "*.txt", format="libsvm")
    assert (data.X.shape, data.schema.index_base) == (X.shape, 0)
    for prox in ("l1:0.01", "l2:0.01"):  # one reading serves both
        keywords = {"loss": "logistic", "prox": prox, "tol": 1e-10}
        np.testing.assert_allclose(pf.solve(data, **keywords).x, pf.solve(X, y, **keywords).x, atol=1e-4)


def test_parts_that_differ_are_named(client, table, tmp_path):
    table.rename(columns={"a": "z"}).to_parquet(tmp_path / "9.parquet")
    with pytest.raises(pf.InputError, match=r"0.parquet has numbers in 'a', but .*9.parquet has numbers in 'z'"):
        read_partitions(tmp_path / "*.parquet", target="y")
    with pytest.raises(pf.InputError, match="no file matches"):
        read_partitions(tmp_path / "*.csv")
    with pytest.raises(pf.InputError, match="has no column 'why'"):
        read_partitions(tmp_path / "*.parquet", target="why")


def test_the_workers_warnings_and_dropped_rows_reach_the_user(client, tmp_path):
    X, y = regression(90)
    frame = pd.DataFrame({"id": 2 * np.arange(90), "a": X[:, 0], "y": y})
    frame.loc[[3, *range(30, 60)], "a"] = np.nan
    for i in range(3):
        frame[30 * i : 30 * i + 30].to_csv(tmp_path / f"{i}.csv", index=False)
    with pytest.warns(ProxframeWarning) as heard:
        data = read_partitions(tmp_path / "*.csv", target="y", drop_missing=True)
    counter, dropped = (str(warning.message) for warning in heard)
    assert "0.csv: column 'id' names the rows" in counter
    assert counter.endswith("(and 1 more like it)")
    assert dropped == "dropped 31 of 90 rows with missing values"
    assert {warning.filename for warning in heard} == {__file__}
    assert pf.solve(data).objective == pytest.approx(pf.solve(frame.dropna(), "y").objective, rel=1e-6)
    with pytest.raises(pf.InputError, match="every row has a missing value"):
        read_partitions(tmp_path / "1.csv", target="y", drop_missing=True)
