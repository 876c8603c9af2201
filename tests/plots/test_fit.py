from dataclasses import replace

import matplotlib
import numpy as np
import pytest

import proxframe as pf
from proxframe.io.schema import Column, Schema
from proxframe.plots.fit import plot_fit
from support import regression


@pytest.fixture
def drawn(tmp_path):
    def draw(result):
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            plot_fit(result, tmp_path / "fit.svg")
        return (tmp_path / "fit.svg").read_text()

    return draw


def test_names_are_drawn_as_they_stand(drawn):
    names = [r"$\frac$", "price in $", "<b>", "d", "名前"]
    result = replace(pf.solve(*regression()), schema=Schema(tuple(map(Column, names))))
    picture = drawn(result)
    for text in (r"$\frac$", "price in $", "&lt;b&gt;", "名前", "5 of 5 features"):
        assert text in picture


def test_no_coefficients_and_many_outputs(drawn):
    result = pf.solve(*regression(), prox="l1:100")
    assert "every coefficient is zero" in drawn(result)
    assert "output_9" in drawn(replace(result, x=np.arange(45.0).reshape(5, 9), intercept=np.ones(9)))
