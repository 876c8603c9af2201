import bz2
import gzip
import lzma
import random
import warnings

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

import proxframe as pf
from proxframe.io import libsvm as reader
from support import data_file, libsvm

TEXT = "1 1:0.5 3:-2\n-1\n+1 2:1e3\n"
X, Y = [[0.5, 0, -2], [0, 0, 0], [0, 1000, 0]], [1, -1, 1]


@pytest.fixture
def read(tmp_path):
    def read_content(content, **keywords):
        file = tmp_path / "data"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return pf.read_data(file, **keywords)

    return read_content


@pytest.mark.parametrize("name", ["heart_scale", "w8a.t.bz2", "cpusmall.bz2", "dna.scale.bz2", "reuters-moneyfx.bz2"])
def test_public_sets_match_scikit_learn_bit_for_bit(name):
    ours, (theirs, y) = pf.read_data(data_file(name)), libsvm(name)
    assert ours.X.shape == theirs.shape
    assert (theirs != ours.X).nnz == 0
    assert np.array_equal(ours.y, y)


def test_the_format_samples():
    file = data_file("svmlight_classification.txt")
    assert np.array_equal(pf.read_data(file).X.toarray(), load_svmlight_file(file)[0].toarray())
    with pytest.warns(pf.ProxframeWarning, match="line 2: '1,0' is read as a list of labels"):
        _, y = pf.read_data(data_file("svmlight_multilabel.txt"))
    assert y.tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0], [0, 1, 1]]
    for name in ("svmlight_invalid.txt", "svmlight_invalid_order.txt"):
        with pytest.raises(pf.InputError, match="line 1"):
            pf.read_data(data_file(name))


def test_every_number_is_rounded_as_python_rounds_it(read):
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=6000) * 10.0 ** rng.integers(-323, 307, 6000)).tolist() + rng.random(6000).tolist()
    tokens = [form % number for number in numbers for form in ("%r", "%.15g", "%.18e", "%.25E", "%.6f")]
    halfway = [str(2**53 + 1), str(2**54 + 2), f"{2**53 + 1}.0000000000000000001", "1.7976931348623157e308", "1e23"]
    tokens += [*halfway, "-0", ".5", "5.", "+1E+2", "0e999", "1e-0000007", "0." + "0" * 400 + "1", "9" * 19, "9" * 20]
    data = read("".join(f"{token} 1:{token}\n" for token in tokens))
    expected = np.array([float(token) for token in tokens])
    assert data.X.data.tobytes() == data.y.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " \t\n\n  ").replace(" ", "  "),
        TEXT.replace("\n", "# 9:9 é\n"),
        TEXT.replace("1 1:", "1 qid:7 1:"),
        "\ufeff# title\n" + TEXT.rstrip(),
        "1 0:0.5 2:-2\n-1\n+1 1:1e3\n",
        *(module.compress(TEXT.encode()) for module in (gzip, bz2, lzma)),
    ],
    ids=range(10),
)
def test_other_spellings_give_the_same_data(read, content):
    data = read(content)
    assert data.X.toarray().tolist() == X
    assert data.y.tolist() == Y


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:1 2:1", "must rise"),
        ("1 1000000000000:1", "above the limit"),
        ("1 " + "9" * 5000 + ":1", "above the limit"),
        ("50000001:1", "above the limit"),
        ("1 -1:1", "not index:value"),
        ("1 1.5:1", "not index:value"),
        ("1 2", "not index:value"),
        ("1 2:", "no value"),
        ("1 2:0,5", "decimal point"),
        ("1 2:nan", "'nan' is not a finite"),
        ("1 2:1e999", "not a finite"),
        ("1 2:1_0", "not a finite"),
        ("1 2:x 1:1", "'x' is not a finite"),
        ("yes 2:1", "label 'yes'"),
        ("2:1", "no label"),
    ],
    ids=range(15),
)
def test_a_fault_is_named_with_its_line(read, monkeypatch, line, message):
    monkeypatch.setattr(reader, "_PIECE", 16)
    with pytest.raises(pf.InputError, match=f"line 14: .*{message}"):
        read(TEXT * 4 + "\n" + line + "\n" + TEXT)


def test_width_and_base(read):
    assert read(TEXT, n_features=5).X.shape == (3, 5)
    assert read(TEXT, index_base=0).X.toarray()[0].tolist() == [0, 0.5, 0, -2]
    assert read("1:2\n2:3\n").y is None
    assert read("1\n" * 300 + "-1 2:1\n").X.shape == (301, 2)
    with pytest.raises(pf.InputError, match="beyond n_features=2"):
        read(TEXT, n_features=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (gzip.compress(TEXT.encode() * 99)[:-9], "cannot read"),
        (bz2.compress(TEXT.encode())[:-9], "cannot read"),
        (TEXT.encode("utf-16"), "--encoding"),
        (TEXT.encode("utf-16-le"), "--encoding utf-16"),
    ],
    ids=range(5),
)
def test_unreadable_files(read, content, message):
    with pytest.raises(pf.InputError, match=message):
        read(content)


def test_a_named_encoding(read):
    assert read(TEXT.encode("utf-16"), encoding="utf-16").y.tolist() == Y
    for unknown in ("klingon", "hex"):
        with pytest.raises(pf.InputError, match=unknown):
            read(TEXT, encoding=unknown)


def test_fuzzed_text_is_refused_or_read_as_scikit_learn_reads_it(read, tmp_path):
    rng, compared = random.Random(0), 0
    for _ in range(1500):
        text = list(TEXT * 2)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 1)] = rng.choice([*"0123456789 :.eE+-#\n\t,q\0é", "qid:", ""])
        try:
            with warnings.catch_warnings(action="ignore"):
                data = read("".join(text), format="libsvm")
        except pf.InputError:
            continue
        if data.y is not None and data.y.ndim == 1 and "qid" not in "".join(text) and "\0" not in text:
            theirs, y = load_svmlight_file(tmp_path / "data")
            assert (theirs != data.X).nnz == 0
            assert np.array_equal(data.y, y)
            compared += 1
    assert compared > 150


@pytest.mark.parametrize(("old", "new"), [(" ", ","), (" ", "; "), (":", ": "), (":", " : ")])
def test_other_separators_are_named_as_the_cause(tmp_path, old, new):
    (tmp_path / "t").write_text("+1 1:0.5 2:-1 4:2\n-1 1:1e-3 3:1 4:2 5:1\n".replace(old, new))
    with pytest.raises(pf.InputError, match="spaces between entries"):
        pf.read_data(tmp_path / "t")


def test_a_title_is_named_as_the_cause_and_can_be_skipped(tmp_path):
    (tmp_path / "t").write_text("My data\n+1 1:0.5 2:-1\n-1 2:3\n")
    with pytest.raises(pf.InputError, match="title, pass --skip-rows"):
        pf.read_data(tmp_path / "t")
    assert pf.read_data(tmp_path / "t", skip_rows=1).y.tolist() == [1, -1]


def test_a_loss_without_a_target_ignores_the_labels(tmp_path):
    (tmp_path / "ratios.svm").write_text("0 1:2 2:1\n0 1:0.5 2:1\n")
    result = pf.solve(pf.read_data(tmp_path / "ratios.svm"), loss="portfolio", prox="simplex", tol=1e-10)
    np.testing.assert_allclose(result.x, [0.5, 0.5], atol=1e-4)
