import numpy as np
import pytest

import proxframe as pf
from proxframe.registry import catalogue


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("l1", "l1"),
        ("l1:1e-3", "l1:alpha=0.001"),
        (" L1 : alpha = 2 ", "l1:alpha=2"),
        ("elastic-net:0.1,l1-ratio=0.25", "elastic-net:alpha=0.1,l1_ratio=0.25"),
        ("bb:variant=long,guard=false", "bb:variant=long,guard=false"),
        ("restart/gradient:reset_step=TRUE", "gradient:reset_step=true"),
        ("fixed:0.5", "fixed:length=0.5"),
        ("polyak:-2", "polyak:optimum=-2"),
        ("heavy-ball:0.9", "heavy-ball:beta=0.9"),
        ("periodic:1e3", "periodic:period=1000"),
    ],
)
def test_a_spec_means_what_it_says(spec, expected):
    built = pf.plugin(spec)
    assert built.spec == expected
    assert pf.plugin(expected, built.kind) == built


def test_keywords_override_a_spec_an_instance_or_a_class():
    l1 = pf.plugin("l1:2")
    assert pf.plugin(l1) is l1
    assert [pf.plugin(spec, alpha=3).alpha for spec in ("l1:2", l1, type(l1))] == [3, 3, 3]


@pytest.mark.parametrize(
    ("spec", "kind", "message"),
    [
        ("logistc", "loss", "unknown loss 'logistc'. Did you mean 'logistic'"),
        ("logistc", None, "Did you mean 'logistic'"),
        ("elastic_net", "prox", "Did you mean 'elastic-net'"),
        ("lasso", "prox", "Did you mean 'l1'"),
        ("ridge", "prox", "Did you mean 'l2'"),
        ("svm", "loss", "Did you mean 'hinge'"),
        ("fista", "momentum", "Did you mean 'nesterov'"),
        ("l1=0.05", "prox", "Did you mean 'l1:0.05'"),
        ("zzzz", "momentum", "Choose from: .*nesterov"),
        ("l1", "loss", "'l1' is a prox"),
        ("prox/l1", "loss", "prox 'l1' cannot be used as the loss"),
        ("prx/l1", None, "Did you mean 'prox'"),
        ("gradient", None, "ambiguous: write .*restart/gradient"),
        ("l1:alpah=1", None, "no parameter 'alpah'. Did you mean 'alpha'"),
        ("l1:0,1", None, "decimals take a point"),
        ("l1:1,alpha=2", None, "gives alpha twice"),
        ("l1:big", None, "alpha must be a number"),
        ("l1:" + "9" * 400, None, "alpha must be a number"),
        ("squared:1", None, "takes no parameters"),
        ("group-lasso:members=1", None, "no parameter 'members'"),
        ("l1:weights=@no-such-file", None, "cannot read an array from no-such-file"),
        ("", "loss", "unknown loss ''"),
        (3, "loss", "given by its name or as a plugin instance"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_spec_is_explained(spec, kind, message):
    with pytest.raises(pf.SpecError, match=message):
        pf.plugin(spec, kind)


@pytest.mark.parametrize(
    "text", ["1 2 3", "1,2,3\n", "1\n2\n3\n", "\ufeff1, 2, 3\r\n", "weight\n1\n\n2\n3\n", "a;b;c\n1,0;2;3,0\n"]
)
def test_an_array_from_a_text_file(tmp_path, text):
    (tmp_path / "w=1.txt").write_text(text, encoding="utf-8")
    assert pf.plugin(f"l1:weights=@{tmp_path}/w=1.txt").weights.tolist() == [1, 2, 3]


@pytest.mark.parametrize("content", [b"", b"one two", b"1 2\n3\n", b"NA\n1\n", b"1O\n2\n", b"\xff\xfe"])
@pytest.mark.parametrize("name", ["w.txt", "w.npy"])
def test_a_file_that_holds_no_array(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(pf.SpecError, match="cannot read an array"):
        pf.plugin(f"l1:weights=@{tmp_path / name}")


def test_an_array_from_a_npy_file_is_never_unpickled(tmp_path):
    np.save(tmp_path / "numbers.npy", [1, 2])
    np.save(tmp_path / "objects.npy", np.array([1, None]))
    assert pf.plugin(f"l1:weights=@{tmp_path}/numbers.npy").weights.tolist() == [1, 2]
    with pytest.raises(pf.SpecError, match="cannot read an array"):
        pf.plugin(f"l1:weights=@{tmp_path}/objects.npy")


def test_every_default_names_a_plugin():
    assert catalogue().defaults
    for role, spec in catalogue().defaults.items():
        assert pf.plugin(spec, role.split()[-1]).name == spec


def test_an_array_below_a_title_with_decimal_commas_between_tabs(tmp_path):
    (tmp_path / "w.txt").write_text("Weights for 2024\n0,5\t1,5\n")
    assert pf.plugin(f"l1:weights=@{tmp_path}/w.txt").weights.tolist() == [0.5, 1.5]
