"""Points of a path that compiled code solves and certifies."""

import numpy as np
import pytest

import proxframe as pf
from proxframe.engine.working_set.predictor import Predictor
from support import classification, regression


@pytest.mark.parametrize(
    ("loss", "prox", "shape"),
    [
        ("squared", "l1", (60, 8)),
        ("squared", "l1", (30, 600)),
        ("squared", "l2", (60, 8)),
        ("squared", "group-lasso:groups=4", (60, 8)),
        ("logistic", "l1", (200, 8)),
        ("logistic", "l1", (60, 600)),
    ],
)
def test_a_stride_certifies_as_the_driver_does(loss, prox, shape, monkeypatch):
    X, y = (regression if loss == "squared" else classification)(*shape)
    stride, strode = Predictor.stride, []
    monkeypatch.setattr(Predictor, "stride", lambda *given: (strode.append(one) or one for one in stride(*given)))
    path = pf.path(X, y, loss, prox, n_alphas=60, alpha_ratio=0.02)
    assert len(strode) > 40
    monkeypatch.setattr("proxframe.engine.working_set.predictor._SLICE_SECONDS", 0.0)
    np.testing.assert_array_equal(pf.path(X, y, loss, prox, n_alphas=60, alpha_ratio=0.02).x, path.x)
    monkeypatch.setattr(Predictor, "stride", lambda *_: ())
    tight = pf.path(X, y, loss, prox, alphas=path.alphas, tol=1e-11)
    errors = path.objectives / tight.objectives - 1
    assert (errors > -1e-10).all()
    assert (errors <= path.certificates + 1e-14).all()
    assert (path.certificates <= 1e-6).all()
    for result in path[::7]:
        assert result.evaluate(X, y)["loss"] + result.prox.value(result.x) == pytest.approx(result.objective, rel=1e-12)
    assert (np.diff([result.history["passes"][-1] for result in path[1:]]) > 0).all()
