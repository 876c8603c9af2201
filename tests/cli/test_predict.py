import json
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
