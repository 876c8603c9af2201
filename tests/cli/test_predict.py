import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import proxframe as pf
from proxframe.cli import main

MODEL = Path(__file__).parents[1] / "io" / "fixtures" / "model_v1.json"
NEW = "id,town,age\nu,Oslo,2\nv,Bergen,0\nw,Tromsø,4\n"


def predict(content, *options, model=MODEL):
    return CliRunner().invoke(main, ["predict", str(model), "-", *map(str, options)], content, catch_exceptions=False)


def test_labels_probabilities_and_scores():
    assert predict(NEW).stdout == "yes\nno\nno\n"
    assert predict(NEW, "--scores").stdout.split() == ["2.0", "-1.0", "-2.0"]
    header, *rows = predict(NEW, "--proba").stdout.split()
    assert header == "probability_no,probability_yes"
    assert np.loadtxt(rows, delimiter=",")[:, 1] == pytest.approx(1 / (1 + np.exp([-2, 1, 2])))


def test_one_row_and_no_header():
    assert predict("town,age\nOslo,2\n").stdout == predict("2,Oslo\n").stdout == "yes\n"


def test_a_file_with_the_target_is_scored():
    found = json.loads(predict("moved,town,age\nyes,Oslo,2\nyes,Bergen,0\n", "--json").stdout)
    assert (found["predictions"], found["test"]["accuracy"]) == (["yes", "no"], 0.5)


def test_a_target_that_is_not_known_yet_is_no_obstacle():
    assert predict("moved,town,age\n,Oslo,2\n?,Bergen,0\n").stdout == "yes\nno\n"


def test_dropped_rows_leave_the_others_numbered(tmp_path):
    predict(NEW.replace("Bergen", ""), "--drop-missing", "-o", tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text() == "row,prediction\n1,yes\n3,no\n"


def test_means(tmp_path):
    pf.Model(x=np.array([1.0, 2.0]), intercept=0.0, loss=pf.plugin("poisson"), parts={}).save(tmp_path / "m.json")
    printed = predict("1:1\n2:1\n", model=tmp_path / "m.json").stdout
    assert np.array(printed.split(), float) == pytest.approx(np.exp([1, 2]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (NEW.replace("Bergen", "Rome"), "line 3 (row 2), column 'town': the model has not seen the level 'Rome'"),
        (NEW.replace("age", "years"), "lacks columns that the model needs: age"),
        ("town,age\nOslo,old\n", "'old' is not a number"),
        ("1 1:2\n", "LIBSVM"),
    ],
)
def test_data_that_does_not_fit_the_model(content, message):
    outcome = predict(content)
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def test_a_stand_in_among_numeric_targets_is_no_obstacle(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n1,2\n2,4\n3,6\n")
    pf.solve(pf.read_data(tmp_path / "t.csv", "y"), tol=1e-12).save(tmp_path / "m.json")
    lines = predict("a,y\n1,5\n2,-\n3,6\n", model=tmp_path / "m.json").stdout.split()
    assert list(map(float, lines)) == pytest.approx([2, 4, 6])


def test_a_file_gets_labels_as_they_are_and_a_terminal_gets_no_control_characters(tmp_path):
    labels = np.array(["very\xa0good", "b\x1bad"])
    pf.solve([[1.0], [-1.0]], labels, loss="logistic", prox="l2:0.1").save(model := tmp_path / "m.json")
    assert predict("1\n-1\n", model=model).stdout == "very\xa0good\nb\\x1bad\n"
    predict("1\n-1\n", "-o", tmp_path / "out.csv", model=model)
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == labels.tolist()


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_redirected_standard_output_is_added_to_and_not_replaced(tmp_path, output):
    (log := tmp_path / "log.txt").write_text("earlier\n")
    with log.open("a") as stream:
        call = [sys.executable, "-m", "proxframe", "predict", MODEL, "-", "-o", output]
        subprocess.run(call, input=NEW.encode(), stdout=stream, check=True, cwd=tmp_path)
    assert log.read_text() == "earlier\nprediction\nyes\nno\nno\n"


def test_redirected_standard_input_is_not_overwritten(tmp_path):
    (file := tmp_path / "new.csv").write_text(NEW)
    with file.open() as stream:
        call = [sys.executable, "-m", "proxframe", "predict", MODEL, "-", "-o", file]
        assert subprocess.run(call, stdin=stream, capture_output=True).returncode == 2
    assert file.read_text() == NEW
