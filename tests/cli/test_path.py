import inspect
import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import proxframe as pf
from proxframe.cli import main
from support import regression

X, Y = regression()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(X, schema=["$a^$", "b", "c", "d", "e"]).with_columns(y=Y).write_csv("t.csv")
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.mark.parametrize(("name", "function"), [("path", "path"), ("cv", "cross_validate")])
def test_every_keyword_is_an_option(name, function):
    options = {word for option in main.get_command(None, name).params for word in option.opts}
    keywords = set(inspect.signature(getattr(pf, function)).parameters) - {"X", "y", "callback", "progress"}
    assert {f"--{keyword.replace('_', '-')}" for keyword in keywords} <= options


def test_path_prints_and_writes_what_python_finds(run, tmp_path):
    files = "--table rows.csv --coefficients x.csv --plot p.svg --test t.csv"
    outcome, expected = run(f"path t.csv --target y --alphas 0.1,9,0 --json {files}"), pf.path(X, Y, alphas=[0.1, 9, 0])
    found = json.loads(outcome.stdout)
    assert outcome.exit_code == 0
    np.testing.assert_allclose(found["x"], expected.x, atol=1e-6)
    assert pl.read_csv("rows.csv")["test_loss"][1] == found["test"]["loss"][1] == pytest.approx(Y.var() / 2)
    first = pl.read_csv("x.csv").filter(alpha=0.1)
    assert first["feature"].to_list() == ["(intercept)", "$a^$", "b", "e"]
    assert first["coefficient"].to_list() == [found["intercepts"][0], *filter(None, found["x"][0])]
    assert "$a^" in (tmp_path / "p.svg").read_text().replace("\\", "")


def test_cv_saves_the_refit(run, tmp_path):
    np.savetxt("folds.txt", np.arange(40) % 3)
    outcome = run("cv t.csv --target y --folds @folds.txt --refit 1se --save m.json --plot c.svg --table c.csv --json")
    found, expected = json.loads(outcome.stdout), pf.cross_validate(X, Y, folds=np.arange(40) % 3, refit="1se")
    assert outcome.exit_code == 0
    assert found["alpha_1se"] == pytest.approx(expected.alpha_1se)
    np.testing.assert_allclose(pl.read_csv("c.csv")["score"], expected.scores, rtol=1e-4)
    np.testing.assert_allclose(pf.load_model("m.json").x, expected.result.x, atol=1e-6)
    assert f"1-SE: {expected.alpha_1se:.4g}" in (tmp_path / "c.svg").read_text()


@pytest.mark.parametrize("name", ["path", "cv"])
def test_exit_statuses(run, name):
    generated, unfinished = run(f"{name} --n-alphas 20"), run(f"{name} --n-alphas 3 --max-iter 0")
    assert (generated.exit_code, unfinished.exit_code) == (0, 1)
    assert "of 20 alphas" in generated.stdout
    assert unfinished.stderr.count("warning:") == 1
    for bad, message in [("--prox none", "no alpha"), ("--alphas 1,x", "commas"), ("--alphas -1", "not negative")]:
        refused = run(f"{name} missing.csv {bad}")
        assert refused.exit_code == 2
        assert message in refused.stderr


def test_a_file_of_folds_loses_the_rows_that_the_data_loses(run):
    pl.DataFrame({"a": np.r_[np.nan, X[1:, 0]], "y": Y}).write_csv("gap.csv")
    np.savetxt("folds.txt", folds := np.arange(len(Y)) % 3)
    found = json.loads(run("cv gap.csv --target y --drop-missing --folds @folds.txt --alphas 0.1 --json").stdout)
    assert found["scores"] == pytest.approx(pf.cross_validate(X[1:, :1], Y[1:], folds=folds[1:], alphas=[0.1]).scores)


def test_the_folds_can_be_a_column(run):
    folds = np.arange(len(Y)) % 3
    np.savetxt("sites.csv", np.c_[X[:, 0], folds, Y], delimiter=",", header="a,site,y", comments="")
    found = json.loads(run("cv sites.csv --target y --folds site --alphas 0.1 --test sites.csv --json").stdout)
    assert found["scores"] == pytest.approx(pf.cross_validate(X[:, :1], Y, folds=folds, alphas=[0.1]).scores)


def test_a_model_remembers_an_offset_that_was_an_array(run):
    np.save("new.npy", X)
    np.save("offset.npy", offset := X[:, 0] ** 2)
    pf.solve(X, Y, offset=offset).save("m.json")
    with pytest.warns(UserWarning, match="fitted with an offset"):
        bare = pf.load_model("m.json").predict(X)
    assert "--offset" in run("predict m.json new.npy").stderr
    np.testing.assert_allclose(
        np.float64(run("predict m.json new.npy --offset @offset.npy").stdout.split()), bare + offset
    )
