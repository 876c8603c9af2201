import gzip
import random
import warnings

import numpy as np
import pandas as pd
import pytest

import proxframe as pf
from proxframe.io.schema import sorted_levels
from support import data_file

ROWS = [["size", "town", "age", "y"], ["1.5", "Oslo", "30", "2.25"], ["-2", "Bergen", "41", "3"]]
ROWS += [["0.25", "Oslo", "52", "-1"], ["4", "Bergen", "63", "0.5"]]
X, Y = [[1.5, 0, 1, 30], [-2, 1, 0, 41], [0.25, 0, 1, 52], [4, 1, 0, 63]], [2.25, 3, -1, 0.5]


def joined(separator=",", end="\n", cell="{}", rows=ROWS):
    return "".join(separator.join(map(cell.format, row)) + end for row in rows)


CSV = joined()


@pytest.fixture
def read(tmp_path):
    def read_content(content, target="y", **keywords):
        file = tmp_path / "data[1].txt"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return pf.read_data(file, target, **keywords)

    return read_content


SPELLINGS = {
    "commas": CSV,
    "tabs": joined("\t"),
    "semicolons": joined(";"),
    "bars": joined("|"),
    "spaces": joined(" "),
    "aligned": joined(" ", cell="{:>8}"),
    "padded": joined(", ", cell=" {} "),
    "quoted": joined(cell='"{}"'),
    "quoted after spaces": joined(", ", cell='"{}"'),
    "decimal commas": joined(";").replace(".", ","),
    "decimal commas and spaces": joined(" ").replace(".", ","),
    "quoted decimal commas": joined(cell='"{}"').replace(".", ","),
    "byte-order mark": "\ufeff" + CSV,
    "crlf": joined(end="\r\n"),
    "cr": joined(end="\r"),
    "cr in the body": CSV.replace("3\n", "3\r"),
    "no final newline": CSV.rstrip(),
    "blank rows": "\n" + joined(end="\n\n  \n,,,\n"),
    "titles": "House prices\nExported 2024, by the office\n\n" + CSV,
    "padded title": "House prices,,,\n,,,\n" + CSV,
    "comment": "# made by a script\n" + CSV,
    "trailing separators": joined(end=",\n"),
    "trailing separators in the body": joined(rows=ROWS[:1]) + joined(end=",\n", rows=ROWS[1:]),
    "pandas index": joined(rows=[[str(k - 1) if k else "", *row] for k, row in enumerate(ROWS)]),
    "R row names": joined(" ", cell='"{}"', rows=[[f"r{k}"] * (k > 0) + row for k, row in enumerate(ROWS)]),
    "gzip": gzip.compress(CSV.encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_same_data(read, spelling):
    data = read(SPELLINGS[spelling])
    assert data.feature_names == ["size", "town=Bergen", "town=Oslo", "age"]
    assert data.X.tolist() == X
    assert data.y.tolist() == Y


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("diabetes.tsv", "Y", {"sep": "\t"}),
        ("winequality-red.csv", "quality", {"sep": ";"}),
        ("riboflavin.csv.bz2", "y", {}),
        ("prostate.data", "lpsa", {"sep": r"\s+"}),
        ("SAheart.data", "chd", {"index_col": 0}),
        ("djia.csv.bz2", None, {"header": None}),
    ],
)
def test_public_tables_match_pandas(name, target, options):
    data = pf.read_data(data_file(name), target)
    frame = pd.read_csv(data_file(name), **options)
    if target:
        assert np.array_equal(data.y, frame.pop(target))
        frame = pd.get_dummies(frame, prefix_sep="=")
        assert sorted(frame) == sorted(data.feature_names)
        frame = frame[data.feature_names]
    assert np.array_equal(data.X, frame.to_numpy(float))


def test_many_levels_are_stored_sparse_and_a_row_counter_is_not_silent():
    with pytest.warns(pf.ProxframeWarning, match="'instant' counts the rows"):
        data = pf.read_data(data_file("bike-hour.csv.bz2"), "cnt", drop="casual,registered")
    assert data.X.shape == (17379, 13 + 731)
    assert data.X[:, 1:732].sum(axis=1).tolist() == [1] * 17379


def test_roles(read, tmp_path):
    data = read(CSV, "town", weight="age", offset="y")
    assert (data.feature_names, data.y.tolist()) == (["size"], ["Oslo", "Bergen"] * 2)
    assert (data.sample_weight.tolist(), data.offset.tolist()) == ([30, 41, 52, 63], Y)
    assert read(CSV, ["y", "age"], drop=["town"]).y.tolist() == np.column_stack([Y, data.sample_weight]).tolist()
    assert read("k,y\n10,1\n9,2\n10,3\n", factors="k").feature_names == ["k=9", "k=10"]
    assert read(joined(rows=ROWS[1:]), "4").y.tolist() == Y
    (tmp_path / "w").write_text("1\n2\n3\n4\n")
    assert read(CSV, weight=f"@{tmp_path}/w").sample_weight.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("content", "keywords", "message"),
    [
        (CSV.replace("52", ""), {}, r"line 4 \(row 3\), column 'age': the value is missing"),
        ("Title\n\n" + joined(end="\n\n").replace("52", "NA"), {}, r"line 9 \(row 3\), column 'age'"),
        (CSV.replace("52", "inf"), {"drop_missing": True}, "line 4.*infinite"),
        (CSV.replace("52", "5x"), {}, "line 4.*'5x' is not a number"),
        (CSV.replace("52", '"1,052.5"'), {}, "line 4.*'1,052.5' is not a number"),
        ("a,y\n$1,1\n$2,2\n$1,3\n$2,4\n", {}, r"line 2.*'\$1' is not a number"),
        ("a;y\n1,234;1\n5,678;2\n", {}, "line 2.*decimal mark or could group thousands"),
        ("a;y\n1,5;1\n1.234;2\n", {}, "line 2.*'1,5' is not a number"),
        (CSV.replace("0.25", "0,25"), {}, "line 4: the table has 4 columns, but this row has 5"),
        (CSV.replace(",52", ""), {"drop_missing": True}, "line 4: the table has 4 columns, but this row has 3"),
        (CSV.replace("age", "size"), {}, "2 columns are named 'size'"),
        (CSV, {"target": "Y"}, "no column 'Y'. Did you mean 'y'.*size, town, age, y"),
        (CSV, {"target": None, "needs_target": True}, "--target.*size, town, age, y"),
        (CSV, {"drop": "size,town,age"}, "no column left"),
        (CSV.replace("age", "^a.*$"), {}, "rename the column"),
        ("a,y\n1,5,2\n7,25,3\n4,5,1\n", {}, "line 1: the header has 2 names.*decimal comma"),
        ("a;y\n" + "1,5;1\n" * 300 + "1.234;2\n", {}, "line 2.*'1,5' is not a number"),
        ("1,,\n2,3,4\n5,6,7\n", {"target": "1"}, "line 1.*missing"),
        ("a,y\n1,u\n2," + "v" * 501, {}, "line 3.*limited to 500"),
        ("a,y\n", {}, "no rows"),
        ("id,y\n" + "".join(f"u{k},1\n" for k in range(5000)), {}, "5,000 levels in 5,000 rows.*--drop"),
        (CSV.replace("Oslo", "Tromsø").encode("cp1252"), {}, "--encoding"),
        (CSV, {"separator": "ab"}, "one ASCII character"),
    ],
    ids=range(23),
)
def test_a_fault_is_named(read, content, keywords, message):
    with pytest.raises(pf.InputError, match=message):
        read(content, **keywords)


def test_options_settle_what_is_ambiguous(read):
    assert read("a;y\n1,234;1\n5,678;2\n", decimal=",").X.ravel().tolist() == [1.234, 5.678]
    assert read("a,b,c,d\n" + CSV, skip_rows=1).X.tolist() == X
    assert read("1,2\n3,4\n5,6\n", "2", header=True).feature_names == ["1"]
    assert read(CSV.replace("Oslo", "NA"), factors="town").feature_names[2] == "town=NA"
    assert read(CSV.replace("Oslo", "Tromsø").encode("cp1252"), encoding="cp1252").feature_names[2] == "town=Tromsø"


def test_missing_rows_are_dropped_with_a_count(read):
    with pytest.warns(pf.ProxframeWarning, match="dropped 1 of 4 rows"):
        data = read(CSV.replace("52", "?"), drop_missing=True)
    assert data.X.tolist() == [X[0], X[1], X[3]]
    assert read(CSV.replace("52", ""), drop="age").X.shape == (4, 3)


def test_a_late_decimal_or_word_is_not_lost(read):
    rows = "a,y\n" + "7,1\n" * 3000
    assert read(rows + "0.5,1\n").X[-1, 0] == 0.5
    with pytest.raises(pf.InputError, match=r"line 3002.*'seven'"):
        read(rows + "seven,1\n")


def test_levels_that_look_alike(read):
    accents = CSV.replace("Oslo", "Café", 1).replace("Oslo", "Cafe\u0301")
    assert read(accents).X.tolist() == X
    with pytest.warns(pf.ProxframeWarning, match="both 'OSLO' and 'Oslo'"):
        read(CSV.replace("Oslo", "OSLO", 1))


@pytest.mark.parametrize(
    "ending",
    [
        "Total,,10,27",
        ",TOTAL:,10,27",
        "All,,10,27",
        ",,10,27",
        "Total,,2.5,27",
        "Total,,,27.01",
        "Total,,10,27\n\nSource: a survey,,,\nAll rights reserved,,,",
    ],
)
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_row_of_totals_is_left_out(read, ending, separator):
    content = f"id,name,a,y\n1,p,1.0,5\n2,q,2.0,7\n3,r,3.0,6\n4,s,4.0,9\n{ending}\n"
    with pytest.warns(pf.ProxframeWarning, match="row 5 holds totals"):
        data = read(content if separator == "," else content.replace(",", ";").replace(".", ","), drop="id,name")
    assert (data.X.ravel().tolist(), data.y.tolist()) == ([1, 2, 3, 4], [5, 7, 6, 9])


def test_bare_sums_are_totals_only_under_many_rows(read):
    assert read("a,y\n1,2\n2,4\n3,6\n6,12\n").y.size == 4
    with pytest.warns(pf.ProxframeWarning, match="row 11 holds totals"):
        assert read("a,y\n" + "1,2\n2,3\n" * 5 + "15,25\n").y.size == 10
    assert read("a,y\n" + "1,1\n-1,-1\n" * 4 + "1,1\n1,1\n").y.size == 10
    assert read("a,y,note\n1,2,\n2,4,\n3,6,\n6,12,\n", drop="note").y.size == 4
    assert read("a,y\n" + "1,2\n2,3\n" * 5 + "15,2\n").y.size == 11


def test_a_total_that_is_a_level_or_no_sum_is_data(read):
    assert read("a,sex,y\n1,Total,2\n3,F,4\n4,Total,6\n").y.size == 3
    with pytest.warns(pf.ProxframeWarning, match="row 3 has the label 'Total', but holds no sums"):
        assert read("town,a,y\nOslo,1,2\nBergen,3,4\nTotal,2,3\n", drop="town").y.size == 3


@pytest.mark.parametrize(
    "content",
    ["a;y\n850;2\n1.200;3\n", "a\ty\n850\t2\n1.200\t3\n", "a;y\n" + "850;2\n" * 300 + "1.200;3\n"],
    ids=range(3),
)
def test_points_that_may_group_thousands_are_asked_about(read, content):
    with pytest.raises(pf.InputError, match=r"the point in '1\.200' could be a decimal mark or could group thousands"):
        read(content)
    assert read(content, decimal=".").X[-1, 0] == 1.2


@pytest.mark.parametrize("content", ["a,y\n850,2\n1.200,3\n", "a;y\n850;2.5\n1.200;3\n", "a\ty\n8.500\t2\n1.200\t3\n"])
def test_other_points_are_decimal_marks(read, content):
    assert read(content).X[-1, 0] == 1.2


def test_a_title_as_wide_as_the_table_is_skipped(read):
    data = read("Printed Monday, 3 March, at noon, by hand\n" + CSV)
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)


def test_a_target_given_by_number_makes_no_row_a_title(read):
    assert read("1,?,?,2\n3,?,?,4\n" + "5,6,7,8\n" * 9, target="4", drop="2,3").y.size == 11


def test_numbers_with_a_unit_are_no_factor(read):
    with pytest.raises(pf.InputError, match="'1 kg' is not a number"):
        read("a,y\n" + "1 kg,1\n2 kg,2\n5 kg,3\n" * 2)
    assert read("a,y\n" + "3G,1\n4G,2\n5G,3\n" * 2).X.shape == (6, 3)


def test_labels_that_differ_in_case_are_pointed_out(read):
    with pytest.warns(pf.ProxframeWarning, match="both 'NO' and 'no'"):
        read("a,y\n1,NO\n2,no\n3,yes\n")


def test_a_stray_quotation_mark_joins_no_rows(read):
    data = read("part,y\n" + '5" pipe,1\nbolt,2\n' * 3)
    assert (data.feature_names, data.y.tolist()) == (['part=5" pipe', "part=bolt"], [1, 2] * 3)


def test_fuzzed_tables_end_in_a_result_or_a_clear_error(read):
    rng, results = random.Random(0), 0
    texts = [text for text in SPELLINGS.values() if isinstance(text, str)]
    for _ in range(1200):
        text = list(rng.choice(texts))
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text[at : at + rng.choice([0, 1, 1, 9])] = rng.choice([*"01,;.\t \n\r\"'#e-:*\0é\ufeff", "NA", ""])
        try:
            with warnings.catch_warnings(action="ignore", category=pf.ProxframeWarning):
                data = read("".join(text), rng.choice(["y", None]), drop_missing=rng.random() < 0.3)
        except pf.InputError:
            continue
        assert np.isfinite(data.X).all()
        assert data.X.shape[1] == len(data.feature_names)
        results += 1
    assert results > 100


def test_new_rows_with_no_header(read):
    training = read("9,1,2\n8,3,4\n", "1")
    assert read("5,6\n", None, like=training).X.tolist() == read("0,5,6\n", None, like=training).X.tolist() == [[5, 6]]
    with pytest.warns(pf.ProxframeWarning, match="uses only column_2, column_3"):
        read("0,5,6,7\n", None, like=training)


@pytest.mark.parametrize("row", ["2020-01-01 12:30,{}", "1/2/2020 9:05;{}", "12:30,{}", "01.02.2020 12:30\t{}"])
def test_times_of_day_do_not_make_a_table_libsvm(read, row):
    data = read(f"when{row[-3]}y\n" + "\n".join(map(row.format, range(4))))
    assert data.y.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("values", [np.linspace(0, 1, 12).reshape(4, 3), np.ones((4, 9), int)])
def test_the_numbers_that_pandas_gives_to_columns_are_a_header(read, values):
    data = read(pd.DataFrame(values).to_csv(index=False), "2")
    assert data.y == pytest.approx(values[:, 2])


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_numpy_writes_its_header_as_a_comment(read, separator):
    data = read(f"# by NumPy\n# {separator.join('aby')}\n" + joined(separator, rows=["123", "456", "789"]))
    assert (data.feature_names, data.y.tolist()) == (["a", "b"], [3, 6, 9])


def test_a_comment_is_no_header_just_for_its_length(read):
    assert read("# my own data\n1 2 3\n4 5 6\n", "3").y.tolist() == [3, 6]


def test_a_column_in_another_case_is_suggested(read):
    with pytest.raises(pf.InputError, match="Did you mean 'Y'"):
        read(CSV.replace("y", "Y"))


@pytest.mark.parametrize("rest", ["3,1\n", "3,2+\n"])
def test_text_labels_stay_text_in_a_later_file(read, rest):
    first = read("a,y\n1,0\n2,1\n3,2+\n", factors="y")
    assert read("a,y\n1,0\n" + rest, None, like=first).y.tolist() == ["0", rest[2:-1]]


@pytest.mark.parametrize(("name", "step"), [("case", 1), ("id", 7), ("PassengerId", 7), ("Patient ID", -3)])
def test_a_first_column_of_identifiers_gets_a_warning(read, name, step):
    with pytest.warns(UserWarning, match="the rows, and is used as a feature"):
        read(f"{name},y\n" + "".join(f"{1000 + step * k},{k % 3}\n" for k in range(12)))


@pytest.mark.parametrize("title", ["", "Survey 2026\n\n"])
@pytest.mark.parametrize("order", ["acy", "cya"])
def test_a_lone_column_of_decimal_commas_does_not_make_the_comma_the_separator(read, title, order):
    rows = [{"a": f"{k},25", "c": ["red", "blue"][k % 2], "y": ["no", "yes"][k % 3 == 0]} for k in range(40)]
    lines = [";".join(order), *(";".join(row[name] for name in order) for row in rows)]
    data = read(title + "\n".join(lines), target="y")
    assert data.X[:, data.feature_names.index("a")].tolist() == [k + 0.25 for k in range(40)]


@pytest.mark.parametrize("first_gap", [0, 300])
@pytest.mark.parametrize(("separator", "mark", "word"), [(",", ".", "NA"), (";", ",", "NA"), (",", ".", "?")])
def test_a_word_for_a_gap_is_found_in_any_column_and_row(tmp_path, first_gap, separator, mark, word):
    cells = np.arange(1200).reshape(400, 3) + 0.25
    cells[first_gap, 1] = cells[350] = cells[360, 2] = cells[399, 0] = np.nan
    rows = [separator.join(map(str, row)).replace("nan", word).replace(".", mark) for row in cells.tolist()]
    (file := tmp_path / "gaps.csv").write_text("\n".join([separator.join("yab"), *rows]))
    with pytest.raises(pf.InputError, match=f"line {first_gap + 2} .*'a'.* drop 4 of 400 rows"):
        pf.read_data(file, "y")
    with pytest.warns(pf.ProxframeWarning, match="dropped 4 of 400"):
        X, y = pf.read_data(file, "y", drop_missing=True)
    np.testing.assert_array_equal(np.column_stack([y, X]), cells[~np.isnan(cells).any(axis=1)])


@pytest.mark.parametrize("end", [b"", b"\n", b"\r\n\r\n"])
def test_a_gzipped_table_is_read_whole_or_not_at_all(tmp_path, end, capfd):
    content = b"y,a\n" + b"\n".join(b"%d.5,%d.25" % (k, k) for k in range(30_000))
    (file := tmp_path / "table.gz").write_bytes(packed := gzip.compress(content + end))
    np.testing.assert_array_equal(pf.read_data(file, "y").y, np.arange(30_000) + 0.5)
    for damaged in (packed[:-4], packed[:-3000], packed[:-8] + bytes(8), gzip.compress(content + b'\n1,"')):
        file.write_bytes(damaged)
        with pytest.raises(pf.InputError):
            pf.read_data(file, "y")
    assert "panicked" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("given", "order"), [(["10", "9", "-1.5"], ("-1.5", "9", "10")), (["9_1", "10_1"], ("10_1", "9_1"))]
)
def test_levels_go_by_value_only_if_all_are_plain_numbers(given, order):
    assert sorted_levels(given) == order


def test_a_word_for_a_gap_is_a_level_of_new_data_only_if_it_was_one_in_training(read):
    content = CSV + "7,NA,20,1\n"
    with pytest.warns(pf.ProxframeWarning, match="dropped 1 of 5"):
        assert read(content, like=read(CSV), drop_missing=True).X.tolist() == X
    declared = read(content, factors="town")
    assert read(content, like=declared).X.tolist() == declared.X.tolist()


def test_a_gap_in_the_weights_does_not_stop_a_prediction(read):
    training = read(CSV, weight="age")
    new = read(CSV.replace("41", ""), target=None, like=training)
    assert (new.X.tolist(), new.y) == (training.X.tolist(), None)


def test_many_rows_may_start_with_a_hash(read, monkeypatch):
    monkeypatch.setattr("proxframe.io.source._HEAD_CHARACTERS", 500)
    data = read("order,a,y\n" + "".join(f"#{k},{k % 7},{k % 3}\n" for k in range(600)), drop="order")
    assert data.y.tolist() == [k % 3 for k in range(600)]


@pytest.mark.parametrize("content", ["2,25\n3,0\n-1,0\n0,5\n", "y\n2,25\n3\n-1\n0,5\n"])
def test_a_side_file_takes_the_decimal_mark_and_the_encoding(read, tmp_path, content):
    (tmp_path / "y.txt").write_text(content, encoding="utf-16")
    data = read(joined(";").replace(".", ",").encode("utf-16"), f"@{tmp_path}/y.txt", decimal=",", encoding="utf-16")
    assert data.y.tolist() == Y


def test_a_gap_in_a_side_file_must_be_filled(read, tmp_path):
    (tmp_path / "y.txt").write_text("1\nNA\n2\n3\n")
    with pytest.raises(pf.InputError, match=r"y.txt, line 2.*missing; fill it in$"):
        read(CSV, f"@{tmp_path}/y.txt", drop_missing=True)


def test_a_separator_that_is_no_text_is_refused(read):
    with pytest.raises(pf.InputError, match="separator must be"):
        read(CSV, separator=["a"])
