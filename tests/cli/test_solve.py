import csv
import inspect
import json
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import proxframe as pf
from proxframe.cli import main
from proxframe.cli.commands.solve import command
from support import classification, data_file, regression


def run(*arguments, **keywords):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **keywords)


def solved(*arguments, **keywords):
    outcome = run("solve", *arguments, "--json", **keywords)
    assert outcome.exit_code == 0, outcome.output
    return json.loads(outcome.stdout)


@pytest.fixture
def table(tmp_path):
    X, y = regression()
    pl.DataFrame(X, schema=list("abcde")).with_columns(y=y, w=np.arange(40) % 3).write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


def test_help_imports_no_heavy_library():
    check = "assert not {'numpy', 'numba', 'polars', 'rich'} & set(sys.modules)"
    script = f"import sys; from proxframe.cli import main; main(['--help'], standalone_mode=False); {check}"
    assert (
        "predict" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    )


def test_every_keyword_of_solve_is_an_option():
    flags = {flag for option in command.params for flag in option.opts}
    keywords = set(inspect.signature(pf.solve).parameters) - {"X", "y", "callback", "progress"}
    assert {f"--{name.replace('_', '-')}" for name in keywords} <= flags


def test_with_no_data_a_problem_is_generated():
    outcome = run("solve", "--loss", "logistic", "--step", "polyak")
    assert outcome.exit_code == 0
    assert "generated problem" in outcome.stderr
    assert "step polyak" in outcome.stdout


@pytest.mark.parametrize(
    ("name", "options", "optimum"),
    [
        ("heart_scale", "--loss logistic --prox l1:0.01", 0.4119981287),
        ("mushrooms.bz2", "--loss logistic --prox l1:0.001", 0.0505605374),
        ("cpusmall.bz2", "--prox l1:1", 50.2293365893),
        ("winequality-red.csv", "--prox l1:0.01 --target quality", 0.2312047890),
        ("diabetes.tsv", "--prox l1:1 --target Y", 1511.5983799521),
    ],
)
def test_known_optima(name, options, optimum):
    assert solved(data_file(name), *options.split())["objective"] == pytest.approx(optimum, rel=1e-6)


def test_columns_outputs_and_standard_input(table, tmp_path):
    X, y = regression()
    expected = pf.solve(X[:, :3], y, prox="l1:0.1", sample_weight=np.arange(40) % 3, offset=X[:, 4])
    files = {name: tmp_path / name for name in ("m.json", "h.csv", "c.json", "p.png")}
    outputs = zip(("--save", "--history", "--coefficients", "--plot"), files.values(), strict=True)
    options = ["--prox", "l1:0.1", "--target", "y", "--sample_weight", "w", "--offset", "e", "--drop", "d"]
    found = solved("-", *options, "--test", table, *np.ravel(list(outputs)), input=table.read_bytes())
    assert found["x"] == pytest.approx(expected.x, abs=1e-5)
    assert found["feature_names"] == ["a", "b", "c"]
    assert found["test"]["loss"] == pytest.approx(found["objective"] - 0.1 * np.abs(found["x"]).sum())
    assert pf.load_model(files["m.json"]).x.tolist() == found["x"]
    assert json.loads(files["c.json"].read_text())["coefficient"] == [found["intercept"], *found["x"]]
    assert len(list(csv.DictReader(files["h.csv"].read_text().splitlines()))) == found["iterations"]
    assert files["p.png"].read_bytes().startswith(b"\x89PNG")
    assert solved(table, *options, "--x0", files["m.json"], "--tol", "1e-4")["iterations"] == 0


@pytest.mark.parametrize("reader", ["--prox l1:alpha=0.1,weights=@{0}", "--x0 {0}", "--x0 @{0}"])
def test_no_output_overwrites_a_file_of_numbers(table, tmp_path, reader):
    (file := tmp_path / "numbers.txt").write_text("1\n" * 6)
    outcome = run("solve", table, "--target", "y", *reader.format(file).split(), "--history", file)
    assert (outcome.exit_code, file.read_text()) == (2, "1\n" * 6)
    assert "one would overwrite the other" in outcome.stderr


def test_a_model_may_be_refitted_in_place(table, tmp_path):
    first = solved(table, "--target", "y", "--save", model := tmp_path / "m.json")
    solved(table, "--target", "y", "--prox", "l1:0.5", "--x0", model, "--save", model)
    assert pf.load_model(model).n_active < np.count_nonzero(first["x"])


def test_a_table_is_not_written_under_another_formats_name(table, tmp_path):
    outcome = run("solve", table, "--target", "y", "--coefficients", tmp_path / "c.xlsx")
    assert (outcome.exit_code, "not as .xlsx" in outcome.stderr) == (2, True)


@pytest.mark.parametrize("title", ["", "Sales,report\n"])
@pytest.mark.parametrize("header", ["", "column_1,column_2\n"])
def test_skip_rows_takes_no_row_from_the_test_file(tmp_path, title, header):
    rows = header + "1,5\n2,7\n3,6\n4,9\n"
    (tmp_path / "train.csv").write_text("Sales,report\n" + rows)
    (tmp_path / "test.csv").write_text(title + rows)
    found = solved(tmp_path / "train.csv", "--target", 2, "--skip-rows", 1, "--test", tmp_path / "test.csv")
    assert found["test"]["loss"] == pytest.approx(found["objective"])


def test_a_fit_that_does_not_converge_is_still_printed_and_saved(table, tmp_path):
    outcome = run("solve", table, "--target", "y", "--max-iter", 0, "--json", "--save", tmp_path / "m.json")
    assert (outcome.exit_code, json.loads(outcome.stdout)["status"]) == (1, "max-iter")
    assert outcome.stderr.splitlines()[-1].startswith("warning: not converged")
    assert (tmp_path / "m.json").exists()


def test_a_penalty_that_zeroes_everything_names_the_largest_alpha(table):
    X, y = regression()
    outcome = run("solve", table, "--target", "y", "--drop", "w", "--prox", "l1:100", "--json")
    largest = np.abs(X.T @ (y - y.mean())).max() / len(y)
    assert json.loads(outcome.stdout)["largest_alpha"] == pytest.approx(largest)
    assert f"{largest:.6g}" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{table}", "--target. It has: a, b, c, d, e, y, w"),
        ("absent.csv", "cannot read absent.csv"),
        ("absent.csv --prox l11", "Did you mean 'l1'"),
        ("absent.csv --save {table}.d/m.json", "cannot write"),
        ("absent.csv --plot p.gif", ".png"),
        ("{table} --target y --history {table}", "overwrite"),
        ("--target y", "no DATA"),
        ("--tol -1", "tol must be"),
        ("--seed -1", "seed must be"),
    ],
)
def test_bad_input_is_one_message_and_status_2(table, arguments, message):
    outcome = run("solve", *(word.format(table=table) for word in arguments.split()))
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr


def test_ctrl_c_gives_the_best_result_so_far(tmp_path):
    X, y = classification(2000, 50)
    np.savez(tmp_path / "d.npz", X=X, y=y)
    options = [
        "--loss",
        "logistic",
        "--step",
        "fixed:1e-9",
        "--tol",
        "0",
        "--max-iter",
        "1000000000",
        "--max-time",
        "60",
        "--json",
    ]
    call = [sys.executable, "-m", "proxframe", "solve", tmp_path / "d.npz", *options]
    with subprocess.Popen(
        call,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(line.startswith("iteration") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        found = json.loads(process.stdout.read())
    assert (process.returncode, found["status"]) == (1, "interrupted")
    assert found["objective"] < np.log(2)


def test_a_file_of_weights_may_be_one_row_and_needs_no_at_sign(table, tmp_path):
    np.savetxt(tmp_path / "w.txt", [np.arange(40) % 3])
    common = table, "--target", "y", "--max-iter", "1e3"
    from_file = solved(*common, "--drop", "w", "--sample-weight", tmp_path / "w.txt")
    assert from_file["x"] == pytest.approx(solved(*common, "--weight", "w")["x"])
    assert "overwrite" in run("solve", *common, "--weight", f"@{tmp_path}/w.txt", "--save", tmp_path / "w.txt").stderr


def test_alpha_is_sent_to_the_spec():
    assert "--prox NAME:0.1" in run("solve", "--prox", "l1", "--alpha", "0.1").stderr


def test_a_generated_problem_gets_the_prox_that_its_loss_needs(table):
    assert sum(solved("--loss", "portfolio")["x"]) == pytest.approx(1)
    for arguments in (["--prox", "none"], [table]):
        assert "use prox 'simplex'" in run("solve", "--loss", "portfolio", *arguments).stderr


def test_skip_rows_takes_a_line_of_numbers_from_the_test_file_too(tmp_path):
    (file := tmp_path / "sized.csv").write_text("4,20\n1,5\n2,7\n3,6\n4,9\n")
    found = solved(file, "--target", 2, "--skip-rows", 1, "--test", file)
    assert found["test"]["loss"] == pytest.approx(found["objective"])


def test_a_test_archive_is_read_by_the_same_names(tmp_path):
    X, y = regression()
    np.savez(file := tmp_path / "t.npz", X=X, y=X[:, 0], other=y, w=np.arange(40.0), o=X[:, 1] ** 2)
    found = solved(file, "--target", "other", "--weight", "w", "--offset", "o", "--test", file)
    assert found["test"]["loss"] == pytest.approx(found["objective"])


def test_lists_of_labels_in_a_test_file_take_the_models_columns(tmp_path):
    (tmp_path / "a.txt").write_text("0,1 1:1 2:1\n0 1:1\n1 2:1\n2 3:1\n")
    (tmp_path / "b.txt").write_text("1,2,7 2:1 3:1\n2 3:1\n")
    found = solved(tmp_path / "a.txt", "--loss", "multitask", "--no-intercept", "--test", tmp_path / "b.txt")
    assert found["test"]["rmse"] == pytest.approx(0, abs=1e-6)


def test_no_output_overwrites_a_partition_or_joins_the_report(table):
    content = table.read_bytes()
    assert run("solve", table.parent / "*.csv", "--target", "y", "--coefficients", table).exit_code == 2
    assert table.read_bytes() == content
    assert "holds the report" in run("solve", table, "--target", "y", "--save", "-").stderr


def test_labels_that_are_bytes_are_printed_as_text(tmp_path):
    X, y = classification()
    np.savez(tmp_path / "b.npz", X=X, y=np.where(y > 0, b"yes", b"no"))
    assert solved(tmp_path / "b.npz", "--loss", "logistic", "--prox", "l2:0.1")["classes"] == ["no", "yes"]


def test_a_second_penalty_is_refused_and_not_taken_in_place_of_the_first():
    outcome = run("solve", "--prox", "l1:0.1", "--prox", "non-negative")
    assert outcome.exit_code == 2
    assert "--prox is given 2 times" in outcome.output


def test_a_second_target_beside_a_file_is_refused(table, tmp_path):
    (tmp_path / "y.txt").write_text("1\n2\n")
    outcome = run("solve", table, "--loss", "multitask", "--target", f"@{tmp_path}/y.txt", "--target", "1")
    assert (outcome.exit_code, "several targets" in outcome.stderr) == (2, True)


def test_numbers_from_standard_input_are_read_once(tmp_path):
    X, y = regression()
    np.save(tmp_path / "X.npy", X)
    found = solved(tmp_path / "X.npy", "--target", "@-", "--no-intercept", input="\n".join(map(str, y)))
    np.testing.assert_allclose(found["x"], np.linalg.lstsq(X, y)[0], atol=1e-5)


def test_quiet_leaves_out_every_note():
    assert "zeroes every coefficient" in run("solve", "--prox", "l1:1e6").stderr
    assert run("solve", "--prox", "l1:1e6", "--quiet").stderr == ""


@pytest.mark.parametrize("option", ["--no-header", "--index-base=0"])
def test_an_option_of_a_file_needs_the_file(option):
    assert "no DATA is given" in run("solve", option).stderr
