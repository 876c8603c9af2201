import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numba import njit

import proxframe as pf
from proxframe.contracts import Array, Loss, Prox
from proxframe.io import model_format
from proxframe.registry import Catalogue, catalogue

FIXTURE = Path(__file__).parent / "fixtures" / "model_v1.json"
NEW = pl.DataFrame({"town": ["Oslo", "Bergen", "Tromsø"], "age": [2, 0, 4]})


@dataclass(frozen=True)
class Wrapping(Loss):
    name = "wrapping"
    inner: Loss
    others: tuple[Prox, ...]
    table: Array

    @njit
    def value(self, z, y):
        return self.inner.value(z, y)

    @njit
    def derivative(self, z, y):
        return self.inner.derivative(z, y)


def edited(tmp_path, **changes):
    file = tmp_path / "edited.json"
    file.write_text(json.dumps(json.loads(FIXTURE.read_text()) | changes))
    return file


def test_a_version_1_file_still_loads():
    model = pf.load_model(FIXTURE)
    assert model.feature_names == ["age", "town=Oslo", "town=Tromsø"]
    assert model.scores(NEW).tolist() == [2, -1, -2]
    assert model.predict(NEW).tolist() == ["yes", "no", "no"]
    assert (model.prox.weights.tolist(), model.prox.upper) == ([1, 0, 2], np.inf)


def test_a_round_trip_keeps_every_bit(tmp_path):
    x = np.random.default_rng(0).normal(size=(4, 3))
    model = pf.Model(x=x, intercept=x[0] / 7, loss=pf.plugin("multinomial"), classes=np.array([3, 5, 9]), parts={})
    model.save(tmp_path / "m.json")
    loaded = pf.load_model(tmp_path / "m.json")
    assert (loaded.x.tobytes(), loaded.intercept.tobytes()) == (x.tobytes(), model.intercept.tobytes())
    assert loaded.classes.dtype == model.classes.dtype
    assert np.array_equal(loaded.predict_proba(x.T @ x @ x.T), model.predict_proba(x.T @ x @ x.T))


def test_nested_plugins_and_array_parameters(tmp_path, monkeypatch):
    loss = Wrapping(pf.plugin("huber:2"), (pf.plugin("box", lower=[-np.inf, 0]),), np.eye(2))
    pf.Model(x=np.ones(2), intercept=0.0, loss=loss, parts={}).save(tmp_path / "m.json")
    with pytest.raises(pf.InputError, match=r"unknown loss 'wrapping'.*--plugin"):
        pf.load_model(tmp_path / "m.json")
    assert pf.load_model(tmp_path / "m.json", loss=loss).loss is loss

    installed = Catalogue()
    for known in (Wrapping, *(entry.plugin for kind in ("loss", "prox") for entry in catalogue().entries(kind))):
        installed.add(known, "test")
    monkeypatch.setattr(model_format, "catalogue", lambda: installed)
    loaded = pf.load_model(tmp_path / "m.json").loss
    assert loaded.inner == loss.inner
    assert (loaded.others[0].lower.tolist(), loaded.table.tolist()) == ([-np.inf, 0], [[1, 0], [0, 1]])


def test_a_prox_that_is_not_installed_does_not_stop_predictions(tmp_path):
    model = pf.load_model(edited(tmp_path, prox={"plugin": "os.system", "kind": "prox", "parameters": {}}))
    assert (model.prox, model.scores(NEW).tolist()) == (None, [2, -1, -2])


def test_loading_opens_no_other_file(tmp_path):
    (tmp_path / "w").write_text("1 2 3")
    named = f"@{tmp_path}/w"
    for name, parameters in (("l1", {"weights": named}), (f"l1:weights={named}", {})):
        assert (
            pf.load_model(edited(tmp_path, prox={"plugin": name, "kind": "prox", "parameters": parameters})).prox
            is None
        )
    with pytest.raises(pf.InputError, match="names no loss"):
        pf.load_model(edited(tmp_path, loss=f"huber:{named}"))
    NEW.write_csv(tmp_path / "new.csv")
    with pytest.raises(pf.InputError, match="give one with --offset"):
        pf.read_data(tmp_path / "new.csv", like=pf.load_model(edited(tmp_path, offset=named)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version 2.*upgrade"),
        ({"format": "other"}, "not a proxframe model"),
        ({"x": [1, 2]}, "columns do not match"),
        ({"x": [1, None, 2]}, "does not hold numbers"),
        ({"x": [1, float("nan"), 2]}, "not finite"),
        ({"classes": ["only"]}, "classes do not match"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, changes, message):
    with pytest.raises(pf.InputError, match=message):
        pf.load_model(edited(tmp_path, **changes))


def test_fuzzed_files_end_in_a_model_or_a_clear_error(tmp_path):
    rng, loaded = random.Random(0), 0
    oddities = [None, True, -1, 1e308, 10**400, "", "x", [], {}, [[]], [[1], [2], [3]], [1, "a"], {"array": [1]}]

    def damage(node):
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.7:
            damage(node[key])
        elif rng.random() < 0.2:
            del node[key]
        else:
            node[key] = rng.choice(oddities)

    for _ in range(1500):
        document = json.loads(FIXTURE.read_text())
        damage(document)
        (tmp_path / "m.json").write_text(json.dumps(document))
        try:
            model = pf.load_model(tmp_path / "m.json")
            assert len(model.predict(NEW)) == 3
            loaded += "non-zeros" in repr(model)
        except pf.InputError:
            continue
    assert loaded > 100
    (tmp_path / "m.json").write_text('{"a":' * 100_000)
    with pytest.raises(pf.InputError, match="damaged"):
        pf.load_model(tmp_path / "m.json")


def test_a_plugins_name_may_have_capitals(tmp_path):
    loss = {"plugin": "Logistic", "kind": "loss", "parameters": {}}
    assert pf.load_model(edited(tmp_path, loss=loss)).loss == pf.plugin("logistic")
