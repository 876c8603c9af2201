import csv
import json

import pytest
from click.testing import CliRunner

from proxframe.cli import main
from proxframe.errors import InputError
from support import data_file

PROBLEM = ["--loss", "logistic", "--prox", "l1:0.01"]


def compare(*arguments):
    return CliRunner().invoke(main, ["compare", *PROBLEM, *map(str, arguments)], catch_exceptions=False)


def test_it_ranks_two_steps_on_a_file_and_draws_them(tmp_path):
    pytest.importorskip("matplotlib")
    heart, plot, table = data_file("heart_scale"), tmp_path / "runs.png", tmp_path / "runs.csv"
    outcome = compare(heart, "--step", "bb", "--step", "polyak", "--test", heart, "--plot", plot, "--table", table)
    assert outcome.exit_code == 0
    for expected in ("step bb", "step polyak", "test accuracy", "optimum  0.4119981287"):
        assert expected in outcome.stdout
    assert plot.read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["rank"] for row in rows] == ["1", "2"]
    assert all(float(row["suboptimality"]) <= 1e-6 for row in rows)


def test_json_holds_the_product_of_the_repeated_options():
    outcome = compare("--method", "svrg", "--method", "saga", "--seed", 5, "--seeds", 2, "--json")
    runs = json.loads(outcome.stdout)["runs"]
    assert sorted((run["method"], run["seed"]) for run in runs) == [("saga", 5), ("saga", 6), ("svrg", 5), ("svrg", 6)]
    assert all(len(run["history"]["suboptimality"]) == run["iterations"] for run in runs)


@pytest.mark.parametrize(("arguments", "status"), [(["--max-iter", 1], 1), (["--step", "bb", "--step", "nonsense"], 2)])
def test_the_exit_status(arguments, status):
    assert compare("--method", "svrg", *arguments).exit_code == status


def test_the_ranking_is_printed_even_if_its_file_cannot_be_written(tmp_path, monkeypatch):
    def refuse(*_):
        raise InputError("cannot write runs.csv: No space left on device")

    monkeypatch.setattr("proxframe.io.output.write_table", refuse)
    outcome = compare("--method", "saga", "--table", tmp_path / "runs.csv")
    assert (outcome.exit_code, "method saga" in outcome.stdout) == (2, True)
