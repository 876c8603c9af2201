import numpy as np
import pandas as pd
import polars as pl
import pytest

import proxframe as pf
from proxframe.io.inputs import unwrap
from support import regression

X, Y = regression(features=2)
TOWNS = np.resize(["Oslo", "Bergen", "Bodø"], len(Y))
COLUMNS = {"a": X[:, 0], "town": TOWNS.tolist(), "b": X[:, 1]}
TARGET = Y + 3 * (TOWNS == "Oslo")


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame])
def frame(request):
    return request.param


def test_arrays_and_numeric_frames_are_not_copied():
    assert unwrap(X, Y).X is X
    data = unwrap(pd.DataFrame(X, columns=["a", "b"], copy=False), Y)
    assert np.shares_memory(data.X, X)
    assert data.feature_names == ["a", "b"]


def test_the_first_level_goes_only_with_an_intercept_and_no_penalty(frame):
    result = pf.solve(frame(COLUMNS), TARGET, tol=1e-12)
    assert result.feature_names == ["a", "town=Bodø", "town=Oslo", "b"]
    design = np.column_stack([X[:, 0], TOWNS == "Bodø", TOWNS == "Oslo", X[:, 1], np.ones(len(Y))])
    assert [*result.x, result.intercept] == pytest.approx(np.linalg.lstsq(design, TARGET)[0], abs=1e-5)
    for keywords in ({"intercept": False}, {"ridge": 0.1}, {"prox": "l1:0.1"}):
        assert "town=Bergen" in pf.solve(frame(COLUMNS), TARGET, **keywords).feature_names


def test_predict_matches_columns_by_name(frame):
    result = pf.solve(frame(COLUMNS | {"y": TARGET}), "y")
    expected = result.predict(frame(COLUMNS))
    shuffled = {"extra": ["?"], "b": X[:1, 1], "town": ["Oslo"], "a": X[:1, 0]}
    assert result.predict(frame(shuffled)) == pytest.approx(expected[:1])
    with pytest.raises(pf.InputError, match="lacks columns that the model needs: town"):
        result.predict(frame({"a": [1.0], "b": [1.0]}))
    with pytest.raises(pf.InputError, match="not seen the level 'Rome'"):
        result.predict(frame(shuffled | {"town": ["Rome"]}))


def test_a_dataset_read_on_its_own_is_recoded(tmp_path):
    result = pf.solve(pl.DataFrame(COLUMNS | {"shift": Y}), TARGET, offset="shift")
    new = pl.DataFrame(COLUMNS | {"shift": Y}).filter(pl.col("town") == "Oslo").select("shift", "town", "b", "a")
    new.write_csv(tmp_path / "new.csv")
    expected = X @ result.x[[0, 3]] + result.x[2] + result.intercept + Y
    assert result.predict(pf.read_data(tmp_path / "new.csv")) == pytest.approx(expected[TOWNS == "Oslo"])
    with pytest.raises(pf.InputError, match="offset 'shift'"):
        result.predict(new.drop("shift"))


def test_unpacked_data_keeps_its_index_base_and_its_coding(tmp_path):
    def read(content, *target):
        (tmp_path / "data").write_text(content)
        return tuple(pf.read_data(tmp_path / "data", *target))

    result = pf.solve(*read("1 0:1\n10 1:1\n100 2:1\n"), intercept=False)
    assert result.predict(read("0 1:1\n")[0]) == pytest.approx([10], rel=1e-3)
    result = pf.solve(*read("k,y\n" + "u,1\nv,10\n" * 2, "y"))
    assert result.feature_names == ["k=u", "k=v"]
    assert result.predict(read("k,y\nv,0\n", "y")[0]) == pytest.approx([10], rel=1e-3)


def test_missing_values_are_placed(frame):
    with pytest.raises(pf.InputError, match=r"row 1 .* column 'b': the value is missing"):
        unwrap(frame({"a": [1.0, 2.0], "b": [1.0, np.nan]}))
    with pytest.raises(pf.InputError, match=r"row 2 .* column 'c'"):
        unwrap(frame({"c": ["u", "u", None]}))


def test_pandas_types():
    size = pd.Categorical(["large", "small", "small"], categories=["small", "medium", "large"])
    data = unwrap(pd.DataFrame({0: pd.array([1, 2, 3], "Int64"), "size": size, "on": [True, False, True]}))
    assert data.feature_names == ["0", "size=small", "size=large", "on"]
    assert data.X.tolist() == [[1, 0, 1, 1], [2, 1, 0, 0], [3, 1, 0, 1]]


@pytest.mark.parametrize("base", [0, 1])
@pytest.mark.parametrize("read_like_the_model", [False, True])
def test_index_base_and_width_come_from_the_saved_model(tmp_path, base, read_like_the_model):
    def predict(line):
        (tmp_path / "test").write_text(line)
        return model.predict(pf.read_data(tmp_path / "test", like=model if read_like_the_model else None))

    (tmp_path / "train").write_text("".join(f"{10**j} {j + base}:1\n" for j in range(3)))
    pf.solve(pf.read_data(tmp_path / "train"), intercept=False).save(tmp_path / "m.json")
    model = pf.load_model(tmp_path / "m.json")
    assert predict(f"0 {1 + base}:1") == pytest.approx([10], rel=1e-3)
    with pytest.warns(pf.ProxframeWarning, match="ignored 1 value"):
        assert predict(f"0 {2 + base}:1 9:5") == pytest.approx([100], rel=1e-3)
    if base:
        with pytest.raises(pf.InputError, match="index 0"):
            predict("0 0:1")


@pytest.mark.parametrize("spelling", [("False", "True"), ("FALSE", "TRUE"), ("false", "true")])
def test_true_and_false_are_the_same_in_a_file_and_in_a_frame(frame, spelling, tmp_path):
    columns = {"a": X[:, 0], "flag": X[:, 1] > 0, "y": np.sin(50 * Y) > 0}
    words = {name: np.array(spelling)[columns[name].astype(int)] for name in ("flag", "y")}
    pl.DataFrame(columns | words).write_csv(tmp_path / "t.csv")
    from_file = pf.solve(pf.read_data(tmp_path / "t.csv", "y"), loss="logistic")
    from_frame = pf.solve(frame(columns), "y", "logistic")
    assert from_file.x == pytest.approx(from_frame.x)
    assert from_file.classes.tolist() == list(spelling)
    expected = from_frame.evaluate(frame(columns), "y")
    assert from_file.evaluate(frame(columns), columns["y"]) == pytest.approx(expected)
    assert from_frame.evaluate(pf.read_data(tmp_path / "t.csv", like=from_frame)) == pytest.approx(expected)


def test_rows_of_the_training_matrix_are_predicted_though_a_level_was_dropped():
    data = unwrap(pl.DataFrame(COLUMNS), TARGET)
    result = pf.solve(data)
    assert len(result.x) == data.X.shape[1] - 1
    assert result.predict(data.X[:3]) == pytest.approx(result.predict(data)[:3])


def test_a_row_may_be_a_series_or_a_dictionary():
    table = pd.DataFrame(COLUMNS)
    result = pf.solve(table, TARGET)
    expected = result.predict(table)
    for row in (table.iloc[1], table.iloc[1].to_dict(), table[1:2].to_dict("records"), table[1:2].to_dict("list")):
        assert result.predict(row) == pytest.approx(expected[1:2])
    with pytest.raises(pf.InputError, match="not a table"):
        result.predict({"a": [1, 2], "b": [1, 2, 3], "town": ["Oslo"] * 2})


def test_several_columns_are_named_as_the_target(frame):
    data = unwrap(frame(COLUMNS), ["b", "a"])
    assert np.array_equal(data.y, X[:, ::-1])


def test_an_unpacked_matrix_brings_its_weights_and_offsets(tmp_path):
    weights, offset = 1 + X[:, 1] ** 2, X[:, 1]
    pl.DataFrame({"a": X[:, 0], "w": weights, "o": offset, "y": Y}).write_csv(tmp_path / "t.csv")
    A, y = pf.read_data(tmp_path / "t.csv", "y", weight="w", offset="o")
    fit, (slope, intercept) = pf.solve(A, y), np.polyfit(X[:, 0], Y - offset, 1, w=np.sqrt(weights))
    np.testing.assert_allclose(fit.predict(A), slope * X[:, 0] + intercept + offset, atol=1e-6)
    unweighted = pf.solve(A, y, sample_weight=np.ones(len(y)))
    assert unweighted.x[0] == pytest.approx(np.polyfit(X[:, 0], Y - offset, 1)[0])
    plain = pf.solve(A.copy(), y)
    np.testing.assert_allclose(plain.predict(A), np.polyval(np.polyfit(X[:, 0], Y, 1), X[:, 0]), atol=1e-6)


def test_a_path_is_no_matrix():
    with pytest.raises(pf.InputError, match=r"read_data\('t.csv'\)"):
        pf.solve("t.csv", "y")


def test_a_category_of_numbers_stays_numbers_as_a_target():
    labels = pd.Categorical(np.where(Y > 0, 10, 9))
    assert unwrap(pd.DataFrame(COLUMNS | {"y": labels}), "y").y.tolist() == labels.tolist()


def test_a_dictionary_is_a_frame():
    expected = pf.solve(pl.DataFrame(COLUMNS), TARGET).x
    columns = COLUMNS | {"y": TARGET}
    for table in (columns, pd.DataFrame(columns).to_dict("records"), pl.LazyFrame(columns)):
        assert pf.solve(table, "y").x == pytest.approx(expected)


def test_a_model_of_bare_arrays_warns_when_either_index_base_fits(tmp_path):
    model = pf.solve(np.eye(3), [1.0, 2.0, 3.0], intercept=False)
    (file := tmp_path / "new.txt").write_text("0 2:1\n")
    with pytest.warns(pf.ProxframeWarning, match="count from 0 or 1"):
        assert model.predict(pf.read_data(file, like=model)) == pytest.approx([2], rel=1e-3)
    assert model.predict(pf.read_data(file, like=model, index_base=0)) == pytest.approx([3], rel=1e-3)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_text_column_of_digits_is_a_factor(library):
    frame = pytest.importorskip(library).DataFrame({"zip": ["02139", "10001", "94110"] * 4})
    result = pf.solve(frame, np.arange(12) % 3 == 1, tol=1e-12)
    np.testing.assert_allclose(result.predict(frame[:3]), [0, 1, 0], atol=1e-6)


@pytest.mark.parametrize("labels", [Y > 0, np.where(Y > 0, 2**53 + 1, 2**53)])
def test_a_named_column_of_labels_keeps_its_type(frame, labels):
    named = pf.solve(frame(COLUMNS | {"y": labels}), "y", "logistic", "l2:0.01").predict(frame(COLUMNS))
    apart = pf.solve(frame(COLUMNS), labels, "logistic", "l2:0.01").predict(frame(COLUMNS))
    np.testing.assert_array_equal(named, apart, strict=True)


def test_numbers_in_a_column_of_objects_stay_numbers():
    plain = pd.DataFrame({"rooms": np.resize([2, 3, 5], len(Y)), "y": Y})
    data = unwrap(plain.astype(object), "y")
    assert (data.feature_names, data.X[:, 0].tolist(), data.y.tolist()) == (["rooms"], list(plain.rooms), list(Y))


@pytest.mark.parametrize("fitted_as", [bool, "category", str])
def test_true_and_false_predict_alike_however_they_are_stored(fitted_as):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=30), "b": rng.random(30) < 0.5})
    y = frame["a"] + 2 * frame["b"]
    model = pf.solve(frame.astype({"b": fitted_as}), y)
    shouted = frame["b"].astype(str).str.upper()
    for column in (frame["b"], frame["b"].astype("category"), shouted, shouted.astype("category")):
        np.testing.assert_allclose(model.predict(frame.assign(b=column)), y, atol=1e-6)
    with pytest.raises(pf.InputError, match="column 'b'"):
        model.predict(frame.assign(b=shouted.replace("TRUE", "maybe")))


def test_a_subclass_of_a_lazy_frame_is_collected():
    class Mine(pl.LazyFrame):
        pass

    result = pf.solve(Mine({"a": [0.0, 1, 2], "y": [1.0, 3, 5]}), "y")
    np.testing.assert_allclose([*result.x, result.intercept], [2, 1])


def test_a_penalty_can_speak_of_columns(frame):
    frame = frame(COLUMNS)
    roots = np.sqrt([1, 3, 1])
    blocked = pf.blocks(("group-lasso:0.3", range(4)), ("group-lasso:0.3", [4]))
    by_feature = pf.solve(frame, TARGET, prox=pf.plugin("group-lasso:0.3", groups=[0, 1, 1, 1, 2], weights=roots))
    for prox in (
        "group-lasso:0.3",
        pf.plugin("group-lasso:0.3", groups=[5, 3, 4], weights=roots[[1, 2, 0]]),
        pf.scale(blocked),
    ):
        np.testing.assert_allclose(pf.solve(frame, TARGET, prox=prox).x, by_feature.x, atol=1e-6)
    for prox in ("l21:0.3", pf.plugin("group-lasso:0.3", weights=np.ones(5))):
        assert pf.solve(frame, TARGET, prox=prox).objective == pytest.approx(
            pf.solve(frame, TARGET, prox="l1:0.3").objective
        )
    spread, each = (pf.solve(frame, TARGET, prox=pf.plugin("l1:0.3", weights=w)) for w in ([0, 2, 1], [0, 2, 2, 2, 1]))
    np.testing.assert_array_equal(spread.x, each.x)
